//! Lists.

use super::room::{total_weight, weight};
use crate::object::without_repeats;
use crate::refusal::Quoted;
use crate::store::Field;
use crate::{List, Machine, Refusal};

/// The parts of a list to replace.
#[derive(Clone, Debug, Default)]
pub struct ListUpdate {
    pub capacity: Option<i64>,
    /// Repeats are left out, and so are values beyond the capacity.
    pub values: Option<Vec<String>>,
}

impl Machine {
    pub fn list(&self, name: &str) -> Result<&List, Refusal> {
        self.check_counts_and_lists()?;
        self.desired.status.lists.get(name).ok_or_else(|| {
            Refusal::NotFound(format!("the GameServer declares no list {}", Quoted(name)))
        })
    }

    pub fn update_list(&mut self, name: &str, update: ListUpdate) -> Result<&List, Refusal> {
        let before = self.list(name)?;
        self.check_writable()?;
        let most = self.policy.max_list_items;
        if let Some(capacity) = update.capacity.filter(|capacity| !(0..=most).contains(capacity)) {
            let cause =
                format!("list {} takes a capacity of 0 to {most}, not {capacity}", Quoted(name));
            return Err(Refusal::OutOfRange(cause));
        }
        let mut after = List {
            capacity: update.capacity.unwrap_or(before.capacity),
            values: without_repeats(update.values.as_ref().unwrap_or(&before.values)),
        };
        let truncated = !after.truncate().is_empty();
        self.take_room(total_weight(&before.values), total_weight(&after.values))?;

        self.changes.begin_call();
        if update.capacity.is_some() {
            self.changes.touch(Field::ListCapacity(name.into()));
        }
        if update.values.is_some() || truncated {
            self.changes.touch(Field::Values(name.into()));
        }
        self.desired.status.lists.insert(name.into(), after);
        self.list(name)
    }

    pub fn add_list_value(&mut self, name: &str, value: String) -> Result<&List, Refusal> {
        let list = self.list(name)?;
        self.check_writable()?;
        if list.values.len() as i64 >= list.capacity {
            let cause = format!("list {} is already at capacity ({})", Quoted(name), list.capacity);
            return Err(Refusal::OutOfRange(cause));
        }
        if list.values.contains(&value) {
            let cause = format!("list {} holds the value {}", Quoted(name), Quoted(&value));
            return Err(Refusal::AlreadyExists(cause));
        }
        self.take_room(0, weight(&value))?;
        self.edit_values(name).push(value);
        self.list(name)
    }

    pub fn remove_list_value(&mut self, name: &str, value: &str) -> Result<&List, Refusal> {
        let list = self.list(name)?;
        self.check_writable()?;
        let position = list.values.iter().position(|held| held == value).ok_or_else(|| {
            Refusal::NotFound(format!("list {} has no value {}", Quoted(name), Quoted(value)))
        })?;
        self.edit_values(name).remove(position);
        self.list(name)
    }

    fn edit_values(&mut self, name: &str) -> &mut Vec<String> {
        self.changes.begin_call().touch(Field::Values(name.into()));
        &mut self.desired.status.lists.entry(name.into()).or_default().values
    }
}
