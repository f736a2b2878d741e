//! Local mode's stand-ins for the rest of a cluster. This file is the store and the Agones
//! controller; the others are the writers that a game meets there.

mod allocation;
mod edit;
mod metadata;
mod selector;

use std::time::Duration;

pub use allocation::{Allocation, AllocationError};
pub use metadata::MetadataEdit;

use crate::health::HealthCheck;
use crate::{GameServer, LossReason, Machine, Mode, Now, State};

/// Long enough to show up a game that takes the reply to Ready for the state Ready.
const CONTROLLER_DELAY: Duration = Duration::from_millis(200);

impl Machine {
    /// Starts the deletion. The object stays, as it does for as long as its pod runs.
    pub fn delete(&mut self, now: Now) {
        let mut object = GameServer::clone(&self.stored);
        object.metadata.deletion_timestamp.get_or_insert(now.wall);
        self.write_from_outside(object, now);
    }

    /// Starts over from `object`, whatever the state.
    pub fn reset(&mut self, object: GameServer, now: Now) {
        self.drop_changes(self.changes.fields(), LossReason::Removed, "the server was reset", now);
        self.reserve_ends = None;
        self.controller_acts = None;
        self.health = HealthCheck::new(self.policy.mode, object.spec.health, now.instant);
        self.write_from_outside(object, now);
        self.resume_stored_reservation(now);
    }

    /// One write and one watch event. The game's pending changes go on top, as in a cluster.
    fn write_from_outside(&mut self, object: GameServer, now: Now) {
        if object != *self.stored {
            self.adopt(self.as_stored(object), None, now);
        }
    }

    pub(crate) fn store_locally(&mut self, now: Now) {
        let is_due = match self.policy.mode {
            Mode::Cluster => false,
            Mode::Local if self.policy.like_cluster => self.has_request_due(now),
            Mode::Local => !self.changes.is_empty(),
        };
        if is_due {
            let batch = self.new_batch();
            self.outbox.note_batch(now.instant);
            self.adopt(self.as_stored(batch.result.clone()), Some(batch), now);
        }
    }

    /// Plain local mode has no controller to wait for.
    fn as_stored(&self, mut object: GameServer) -> GameServer {
        if !self.policy.like_cluster && object.status.state == State::RequestReady {
            object.status.state = State::Ready;
        }
        object
    }

    /// Confirms a RequestReady and deletes a Shutdown server, each a moment after it was stored.
    pub(crate) fn play_controller(&mut self, now: Now) {
        let has_work = self.policy.mode == Mode::Local
            && self.policy.like_cluster
            && self.stored.metadata.deletion_timestamp.is_none()
            && matches!(self.stored.status.state, State::RequestReady | State::Shutdown);
        let due = self.controller_acts.take();
        if !has_work {
            return;
        }
        match due.unwrap_or(now.instant + CONTROLLER_DELAY) {
            due if now.instant < due => self.controller_acts = Some(due),
            _ if self.stored.status.state == State::Shutdown => self.delete(now),
            _ => {
                let mut object = GameServer::clone(&self.stored);
                object.status.state = State::Ready;
                self.write_from_outside(object, now);
            }
        }
    }
}
