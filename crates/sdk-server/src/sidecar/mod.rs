//! The one handle on the machine, shared by every transport and store.

mod driver;
mod journalling;
mod serving;

pub use serving::EXITING;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use jiff::Timestamp;
use outrigger_gameserver::{GameServer, Machine, Mode, Notice, Now, Policy};
use outrigger_k8s::EventSender;
use tokio::sync::{Notify, SetOnce};

use crate::journal::Journal;
use crate::metrics::{self, CallCounts};
use crate::report;
use crate::transcript::{Mismatch, Transcript};
use crate::view::View;
use crate::watchers::Watchers;

#[derive(Clone)]
pub struct Sidecar(Arc<Shared>);

struct Shared {
    policy: Policy,
    state: Mutex<State>,
    /// The machine may have a request to send, or an earlier deadline.
    work: Notify,
    /// Something that a call waits for may have happened: the first object, a write, the exit.
    progress: Notify,
    exit: SetOnce<()>,
}

#[derive(Default)]
struct State {
    /// Absent until the first object has arrived.
    running: Option<Running>,
    probed_early: bool,
    stopped_early: bool,
    /// The deadline that the driver is asleep until.
    alarm: Option<Instant>,
    counts: CallCounts,
    transcript: Option<Transcript>,
    events: Option<EventSender>,
    /// In local mode only.
    journal: Option<Box<Journal>>,
}

struct Running {
    machine: Machine,
    watchers: Watchers,
}

fn now() -> Now {
    Now { instant: Instant::now(), wall: Timestamp::now() }
}

impl Sidecar {
    pub fn new(policy: Policy, transcript: Option<Transcript>) -> Self {
        let journal = (policy.mode == Mode::Local).then(Box::default);
        Self(Arc::new(Shared {
            policy,
            state: Mutex::new(State { transcript, journal, ..State::default() }),
            work: Notify::new(),
            progress: Notify::new(),
            exit: SetOnce::new(),
        }))
    }

    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    pub fn send_events_to(&self, events: EventSender) {
        self.lock().events = Some(events);
    }

    /// Starts the machine on the first object.
    pub fn start(&self, object: GameServer) {
        let (metadata, state) = (&object.metadata, &object.status.state);
        tracing::info!(
            "serving GameServer {}/{}, which is {state}",
            metadata.namespace,
            metadata.name
        );
        self.with_journal(|journal| journal.stored(&object, now()));
        let machine = Machine::new(self.policy().clone(), object, now(), fastrand::u64(..));
        let watchers = Watchers::new(View::new(Arc::clone(machine.stored()), self.policy()));
        let mut state = self.lock();
        state.running = Some(Running { machine, watchers });
        let probed_early = state.probed_early;
        drop(state);
        self.update(|machine, now| probed_early && machine.probe(now));
    }

    pub fn has_started(&self) -> bool {
        self.lock().running.is_some()
    }

    /// Gives the machine an input and acts on what follows. `None` before the first object.
    pub fn update<T>(&self, input: impl FnOnce(&mut Machine, Now) -> T) -> Option<T> {
        let now = now();
        let mut state = self.lock();
        let output = input(&mut state.running.as_mut()?.machine, now);
        self.follow_up(state, now);
        Some(output)
    }

    fn follow_up(&self, mut state: MutexGuard<State>, now: Now) {
        let State { running: Some(Running { machine, watchers }), journal, alarm, .. } =
            &mut *state
        else {
            return;
        };
        machine.advance(now);
        let mut notices = Vec::new();
        while let Some(notice) = machine.next_notice() {
            if let Some(journal) = journal {
                journal.notice(&notice, self.policy(), now);
            }
            match notice {
                Notice::Stored(object) => watchers.publish(View::new(object, self.policy())),
                other => notices.push(other),
            }
        }
        let is_due_sooner =
            machine.deadline().is_some_and(|due| alarm.is_none_or(|alarm| due < alarm));
        if is_due_sooner || machine.has_request_due(now) || machine.is_finished() {
            self.0.work.notify_one();
        }
        self.0.progress.notify_waiters();
        if !notices.is_empty() {
            let (object, events) = (Arc::clone(machine.stored()), state.events.clone());
            drop(state);
            for notice in notices {
                report::notice(notice, &object, self.policy(), events.as_ref());
            }
        }
    }

    /// The kubelet's probe: whether the game is healthy.
    pub fn probe(&self) -> bool {
        self.lock().probed_early = true;
        self.update(Machine::probe).unwrap_or(true)
    }

    pub fn metrics(&self) -> String {
        let state = self.lock();
        let running = state.running.as_ref();
        let watchers = running.map_or(0, |running| running.watchers.count());
        metrics::render(&state.counts, running.map(|running| &running.machine), watchers)
    }

    /// In test mode, whether the client made the expected calls.
    pub fn verdict(&self) -> Result<(), Mismatch> {
        let transcript = self.lock().transcript.take();
        transcript.map_or(Ok(()), Transcript::verdict)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
