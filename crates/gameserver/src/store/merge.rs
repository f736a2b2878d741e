//! Applying pending changes on top of what another writer stored.

use std::collections::HashSet;

use super::Field;
use crate::object::without_repeats;
use crate::refusal::Quoted;
use crate::{GameServer, LossReason, Machine};

impl Machine {
    /// Rebuilds `desired` on `stored`. The pending calls are what it has beyond `ancestor`.
    pub(super) fn merge_changes(&mut self, ancestor: &GameServer) {
        let ours = std::mem::replace(&mut self.desired, GameServer::clone(&self.stored));
        self.weight_bound = None;
        for field in self.changes.fields() {
            if !field.exists_in(&self.stored) {
                self.changes.remove(&field);
                let cause = format!("the change to {field} was dropped: it is no longer declared");
                self.lose(&field, LossReason::Removed, cause);
            } else if self.merge_delta(&field, ancestor, &ours).is_none() {
                field.copy(&ours, &mut self.desired);
            }
        }
        for field in self.changes.fields() {
            match &field {
                Field::CounterCapacity(name) | Field::Count(name) => self.fit_count(name, &field),
                Field::ListCapacity(name) | Field::Values(name) => self.fit_values(name, &field),
                _ => {}
            }
        }
    }

    /// `None` for a field whose value simply replaces theirs.
    fn merge_delta(
        &mut self,
        field: &Field,
        ancestor: &GameServer,
        ours: &GameServer,
    ) -> Option<()> {
        match field {
            Field::Count(name) if !self.changes.is_overwritten(field) => {
                let count = |object: &GameServer| Some(object.status.counters.get(name)?.count);
                let diff = count(ours)?.saturating_sub(count(ancestor)?);
                let counter = self.desired.status.counters.get_mut(name)?;
                let sum = counter.count.checked_add(diff);
                counter.count = counter.count.saturating_add(diff);
                if sum.is_none() {
                    self.lose(
                        field,
                        LossReason::Clamped,
                        format!("{field} was clamped: it overflowed"),
                    );
                }
            }
            Field::Values(_) | Field::PlayerIds => {
                let merged = merge_values(
                    field.values(ancestor)?,
                    field.values(ours)?,
                    field.values(&self.desired)?,
                );
                field.set_values(&mut self.desired, merged);
            }
            _ => return None,
        }
        Some(())
    }

    fn fit_count(&mut self, name: &str, cause: &Field) {
        let Some(counter) = self.desired.status.counters.get_mut(name) else { return };
        let wanted = counter.count;
        let count = wanted.clamp(0, self.policy.count_limit(counter.capacity));
        if count != wanted {
            counter.count = count;
            self.clamp(Field::Count(name.into()), cause, format!("from {wanted} to {count}"));
        }
    }

    fn fit_values(&mut self, name: &str, cause: &Field) {
        let Some(list) = self.desired.status.lists.get_mut(name) else { return };
        let cut = list.truncate();
        if let Some(first) = cut.first() {
            let how =
                format!("to {}, losing {} from {} on", list.capacity, cut.len(), Quoted(first));
            self.clamp(Field::Values(name.into()), cause, how);
        }
    }

    fn clamp(&mut self, field: Field, cause: &Field, how: String) {
        let message = format!("{field} was clamped {how}: it did not fit the stored object");
        self.lose(&field, LossReason::Clamped, message);
        self.changes.follow(field, cause);
    }
}

/// Applies to `theirs` the removals and appends that turned `ancestor` into `ours`.
pub(crate) fn merge_values(ancestor: &[String], ours: &[String], theirs: &[String]) -> Vec<String> {
    let (kept, appended) = split_kept(ancestor, ours);
    let mut removed: HashSet<&String> = ancestor.iter().collect();
    for value in kept {
        removed.remove(value);
    }
    let surviving = theirs.iter().filter(|value| !removed.contains(value));
    without_repeats(surviving.chain(appended))
}

/// What still has its old order was kept. All after that was appended, or moved to the end.
pub(super) fn split_kept<'v>(old: &[String], new: &'v [String]) -> (&'v [String], &'v [String]) {
    let mut remaining = old.iter();
    new.split_at(new.iter().take_while(|value| remaining.any(|old| old == *value)).count())
}
