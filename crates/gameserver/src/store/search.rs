//! Finding, by halves, the one change that makes the store refuse a patch, and dropping only that.

use super::Field;
use super::batch::Batch;
use super::merge::{merge_values, split_kept};
use crate::{GameServer, LossReason, Machine, Now, Quoted};

#[derive(Debug)]
pub(crate) struct Search {
    /// The last call that the refused batch held. The search is over once none up to it is pending.
    pub through: u64,
    limit: Limit,
}

/// The most that the next batches may hold.
#[derive(Debug)]
enum Limit {
    Calls(usize),
    /// Steps of this list: its new capacity and all its removals are the first, and each appended
    /// value is another.
    Steps(Field, usize),
}

impl Search {
    pub fn calls(&self) -> usize {
        match self.limit {
            Limit::Calls(calls) => calls,
            Limit::Steps(..) => 1,
        }
    }

    /// Takes the later steps out of `result`, if `fields` are the list at fault. True if there were
    /// any.
    pub fn cut_list(&self, fields: &[Field], stored: &GameServer, result: &mut GameServer) -> bool {
        let Limit::Steps(suspect, most) = &self.limit else { return false };
        let edit = ListEdit::of(fields, stored, result).filter(|edit| edit.field == suspect);
        let Some(edit) = edit else { return false };
        let excess = edit.steps().saturating_sub(*most);
        let values = [edit.kept, &edit.appended[..edit.appended.len() - excess]].concat();
        edit.field.set_values(result, values);
        excess > 0
    }
}

struct ListEdit<'f, 'v> {
    field: &'f Field,
    resizes: bool,
    before: &'v [String],
    kept: &'v [String],
    appended: &'v [String],
}

impl<'f, 'v> ListEdit<'f, 'v> {
    fn of(fields: &'f [Field], stored: &'v GameServer, result: &'v GameServer) -> Option<Self> {
        let (field, resizes) = match fields {
            [field] => (field, false),
            [capacity @ Field::ListCapacity(_), field] => (field, capacity.differs(stored, result)),
            _ => return None,
        };
        let before = field.values(stored)?;
        let (kept, appended) = split_kept(before, field.values(result)?);
        Some(Self { field, resizes, before, kept, appended })
    }

    fn steps(&self) -> usize {
        usize::from(self.resizes || self.kept.len() < self.before.len()) + self.appended.len()
    }

    /// `values` without this edit of one step, and what that step was.
    fn undo(&self, values: &[String]) -> (Vec<String>, String) {
        match self.appended {
            [] => (merge_values(&[], values, self.before), "removing from".into()),
            [value, ..] => {
                (merge_values(self.appended, &[], values), format!("adding {} to", Quoted(value)))
            }
        }
    }
}

impl Machine {
    pub(super) fn narrow_down(&mut self, refused: Batch, cause: &str, now: Now) {
        self.stats.failures += 1;
        self.outbox.hurry = true;
        let cause = format!("the API server refused it: {cause}");
        let edit = ListEdit::of(&refused.fields, &self.stored, &refused.result);
        // A refused capacity takes its whole call along, since the values may depend on it.
        let limit = match edit.filter(|edit| edit.steps() > usize::from(edit.resizes)) {
            _ if refused.calls > 1 => Some(Limit::Calls(refused.calls / 2)),
            Some(edit) if edit.steps() > 1 => {
                Some(Limit::Steps(edit.field.clone(), edit.steps() / 2))
            }
            Some(edit) => {
                let (field, values) =
                    (edit.field, edit.field.values(&self.desired).unwrap_or_default());
                let (undone, step) = edit.undo(values);
                if undone != values {
                    field.set_values(&mut self.desired, undone);
                    self.lose(
                        field,
                        LossReason::Refused,
                        format!("{step} {field} was dropped: {cause}"),
                    );
                }
                None
            }
            // A later call has replaced the refused value, and gets its own chance.
            None if self.changes.written_after(refused.through, &refused.fields) => {
                Some(Limit::Calls(1))
            }
            None => {
                self.drop_changes(refused.fields, LossReason::Refused, &cause, now);
                None
            }
        };
        self.outbox.search = limit.map(|limit| Search { through: refused.through, limit });
    }
}
