//! Taking in objects from the store, in whatever order they arrive.

use std::sync::Arc;

use super::Field;
use super::batch::Batch;
use crate::{GameServer, LAST_ALLOCATED, LossReason, Machine, Notice, Now, State, Ticket};

/// Counts the objects that a machine has taken in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision(u64);

impl Machine {
    /// To note before a read, for [`observe_read`](Self::observe_read).
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Takes a watch event, unless something newer has come already.
    pub fn observe(&mut self, object: GameServer, now: Now) {
        if is_later_version(
            &object.metadata.resource_version,
            &self.stored.metadata.resource_version,
        ) {
            self.replace_stored(object, None, now);
        }
    }

    /// Takes a consistent read that began at revision `since`. If nothing came in meanwhile it is
    /// believed even with a lower version, as after a restore of etcd.
    pub fn observe_read(&mut self, since: Revision, found: Option<GameServer>, now: Now) {
        let is_latest = since == self.revision;
        match found {
            Some(object) if is_latest && (self.removed || object != *self.stored) => {
                self.replace_stored(object, None, now);
            }
            Some(object) => self.observe(object, now),
            None if is_latest => self.forget_object(now),
            None => {}
        }
    }

    /// Takes the watch event that carries a deleted object.
    pub fn observe_removal(&mut self, last: GameServer, now: Now) {
        let uid = last.metadata.uid.clone();
        self.observe(last, now);
        if uid == self.stored.metadata.uid {
            self.forget_object(now);
        }
    }

    pub(super) fn observe_reply(&mut self, object: GameServer, ticket: Ticket, now: Now) {
        if ticket.revision == self.revision {
            self.replace_stored(object, ticket.batch, now);
        } else {
            self.observe(object, now);
        }
    }

    fn forget_object(&mut self, now: Now) {
        self.removed = true;
        self.revision.0 += 1;
        self.outbox.close_version();
        self.reserve_ends = None;
        self.drop_changes(
            self.changes.fields(),
            LossReason::Removed,
            "the GameServer was deleted",
            now,
        );
    }

    /// `answered` is the batch whose reply this object is.
    fn replace_stored(&mut self, object: GameServer, answered: Option<u64>, now: Now) {
        if object.metadata.uid != self.stored.metadata.uid {
            self.forget_object(now);
        }
        self.removed = false;
        let in_doubt = self.outbox.close_version();
        let was_writing = !in_doubt.is_empty();
        let landed = in_doubt.into_iter().rfind(|batch| match answered {
            Some(number) => batch.number == number,
            None => batch.landed_in(&object, &self.stored),
        });
        if landed.is_some() {
            self.outbox.note_success();
        } else if was_writing {
            self.stats.conflicts += 1;
            self.outbox.retry_at_once();
        }
        self.adopt(object, landed, now);
    }

    /// Makes `object` the stored one. `landed` is the batch of ours that it descends from.
    pub(crate) fn adopt(&mut self, object: GameServer, landed: Option<Batch>, now: Now) {
        let previous = std::mem::replace(&mut self.stored, Arc::new(object));
        self.revision.0 += 1;
        self.notices.push_back(Notice::Stored(Arc::clone(&self.stored)));
        if let Some(batch) = &landed {
            self.stats.writes += 1;
            self.changes.settle(batch);
            if batch.fields.contains(&Field::State) {
                let status = &batch.result.status;
                let (state, reserved_until) = (status.state.clone(), status.reserved_until);
                self.notices.push_back(Notice::StateStored { state, reserved_until });
            }
        }
        let ancestor = landed.as_ref().map_or(&*previous, |batch| &batch.result);
        let state_is_unexpected = Field::State.differs(&self.desired, &self.stored)
            || self.stored.metadata.deletion_timestamp != ancestor.metadata.deletion_timestamp;
        self.drop_overtaken_state(ancestor);
        self.merge_changes(ancestor);
        if state_is_unexpected && !self.changes.has_state() {
            self.resume_stored_reservation(now);
        }
        self.warn_of_unlimited_counter();
    }

    /// Drops a pending state or a reserve timer that another writer has made wrong.
    fn drop_overtaken_state(&mut self, ancestor: &GameServer) {
        let allocated = was_allocated(ancestor, &self.stored);
        let state = self.desired.status.state.clone();
        if !self.changes.has_state() {
            if allocated && self.reserve_ends.take().is_some() {
                let cause = "the reserve timer was cancelled: the server has been allocated";
                self.lose(&Field::State, LossReason::Allocated, cause.into());
            }
            return;
        }
        let (reason, cause) = match self.policy.why_state_is_final(&self.stored) {
            Some(cause) => (LossReason::FinalState, cause),
            None if allocated && matches!(state, State::RequestReady | State::Reserved) => {
                (LossReason::Allocated, "the server has been allocated since the call")
            }
            None => return,
        };
        self.changes.remove(&Field::State);
        self.changes.remove(&Field::Annotation(LAST_ALLOCATED.into()));
        // Unhealthy is the sidecar's own verdict, not a call that it acknowledged.
        if state != self.stored.status.state && state != State::Unhealthy {
            self.lose(&Field::State, reason, format!("{state} was dropped: {cause}"));
        }
    }

    pub(crate) fn drop_changes(
        &mut self,
        fields: Vec<Field>,
        reason: LossReason,
        cause: &str,
        now: Now,
    ) {
        let had_state = self.changes.has_state();
        let wanted_ready = self.desired.status.state == State::RequestReady;
        for field in fields {
            if self.changes.remove(&field) {
                let what = match field {
                    Field::State => self.desired.status.state.to_string(),
                    _ => format!("the change to {field}"),
                };
                self.lose(&field, reason, format!("{what} was dropped: {cause}"));
            }
        }
        self.merge_changes(&Arc::clone(&self.stored));
        if had_state && !self.changes.has_state() {
            self.resume_stored_reservation(now);
            // A timer that is already due would ask for the same again, at once and without end.
            self.reserve_ends.take_if(|end| wanted_ready && *end <= now.instant);
        }
    }
}

/// Orders two `resourceVersion`s. Kubernetes's are numbers; if not, a different one is later.
pub fn is_later_version(new: &str, old: &str) -> bool {
    match (new.parse::<u128>(), old.parse::<u128>()) {
        (Ok(new), Ok(old)) => new > old,
        _ => !new.is_empty() && new != old,
    }
}

fn was_allocated(before: &GameServer, after: &GameServer) -> bool {
    let is_allocated = |object: &GameServer| object.status.state == State::Allocated;
    let stamp = after.metadata.annotations.get(LAST_ALLOCATED);
    (is_allocated(after) && !is_allocated(before))
        || (stamp.is_some() && stamp != before.metadata.annotations.get(LAST_ALLOCATED))
}
