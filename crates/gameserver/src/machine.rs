//! The machine's state and its clock. Its rules are in the other modules, by topic.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use crate::health::HealthCheck;
use crate::loss::LossLog;
use crate::store::{Changes, Outbox, Revision};
use crate::termination::Phase;
use crate::{GameServer, Notice, Now, Policy, Stats};

/// One game server's sidecar.
///
/// After any input, a driver calls [`advance`](Self::advance), runs what
/// [`next_request`](Self::next_request) gives, drains [`next_notice`](Self::next_notice), and does
/// the same again at [`deadline`](Self::deadline).
#[derive(Debug)]
pub struct Machine {
    pub(crate) policy: Policy,
    /// The newest object seen in the store.
    pub(crate) stored: Arc<GameServer>,
    pub(crate) revision: Revision,
    /// Whether the store no longer has the object.
    pub(crate) removed: bool,
    /// `stored` with every acknowledged call applied.
    pub(crate) desired: GameServer,
    /// No less than the weight of the text in `desired`, if known.
    pub(crate) weight_bound: Option<usize>,
    /// The fields of `desired` that calls wrote and that are not known to be stored.
    pub(crate) changes: Changes,
    pub(crate) outbox: Outbox,
    pub(crate) reserve_ends: Option<Instant>,
    /// When the stand-in for the Agones controller next acts.
    pub(crate) controller_acts: Option<Instant>,
    pub(crate) health: HealthCheck,
    pub(crate) phase: Phase,
    pub(crate) state_called: bool,
    pub(crate) shutdown_called: bool,
    pub(crate) warned_of_unlimited_counter: bool,
    pub(crate) losses: LossLog,
    pub(crate) notices: VecDeque<Notice>,
    pub(crate) stats: Stats,
}

impl Machine {
    /// `seed` must differ from one run to the next, since write ids come from it.
    pub fn new(policy: Policy, object: GameServer, now: Now, seed: u64) -> Self {
        let mut machine = Self {
            outbox: Outbox::new(policy.first_retry, seed),
            health: HealthCheck::new(policy.mode, object.spec.health, now.instant),
            policy,
            stored: Arc::new(object.clone()),
            revision: Revision::default(),
            removed: false,
            desired: object,
            weight_bound: None,
            changes: Changes::default(),
            reserve_ends: None,
            controller_acts: None,
            phase: Phase::Serving,
            state_called: false,
            shutdown_called: false,
            warned_of_unlimited_counter: false,
            losses: LossLog::default(),
            notices: VecDeque::new(),
            stats: Stats::default(),
        };
        machine.resume_stored_reservation(now);
        machine.warn_of_unlimited_counter();
        machine
    }

    /// The object as stored, which is what GetGameServer shows.
    pub fn stored(&self) -> &Arc<GameServer> {
        &self.stored
    }

    /// The object with every acknowledged call applied.
    pub fn desired(&self) -> &GameServer {
        &self.desired
    }

    /// How many fields wait to be stored.
    pub fn pending_changes(&self) -> usize {
        self.changes.len()
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Does whatever is due. In local mode that includes storing changes.
    pub fn advance(&mut self, now: Now) {
        self.end_reservation_if_due(now);
        self.check_health(now);
        self.advance_outbox(now);
        self.store_locally(now);
        self.play_controller(now);
        self.advance_termination(now);
    }

    /// When something is next due, unless an input comes first.
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.reserve_ends,
            self.controller_acts,
            self.health_deadline(),
            self.outbox_deadline(),
            self.phase.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }
}
