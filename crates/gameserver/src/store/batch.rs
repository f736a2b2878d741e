//! The pending changes as one patch.

use serde_json::json;

use super::Field;
use super::search::Search;
use crate::calls::{MAX_ANNOTATION_BYTES, annotation_bytes};
use crate::{GameServer, Machine, WRITE_ID};

#[derive(Clone, Debug)]
pub(crate) struct Batch {
    pub number: u64,
    /// The fields that it settles, including those that already have their value.
    pub fields: Vec<Field>,
    /// The last call before it was made.
    pub through: u64,
    /// How many calls it can be split into.
    pub calls: usize,
    /// Whether it holds only the first few of the changes to its one list's values.
    pub is_partial: bool,
    /// The object as this batch would leave it.
    pub result: GameServer,
}

impl Machine {
    pub(crate) fn new_batch(&mut self) -> Batch {
        let search = self.outbox.search.as_ref();
        let fields = self.changes.oldest(search.map_or(usize::MAX, Search::calls));
        let mut result = GameServer::clone(&self.stored);
        for field in &fields {
            field.copy(&self.desired, &mut result);
        }
        let is_partial =
            search.is_some_and(|search| search.cut_list(&fields, &self.stored, &mut result));
        let (number, write_id) = self.outbox.next_write_id();
        if self.policy.mode.needs_write_ids() {
            let mut annotations = result.metadata.annotations.clone();
            annotations.insert(WRITE_ID.into(), write_id);
            // If other writers have used up the room, the id must not block the write itself.
            if annotation_bytes(&annotations) <= MAX_ANNOTATION_BYTES {
                result.metadata.annotations = annotations;
            }
        }
        let calls = self.changes.count_calls(&fields);
        Batch { number, fields, through: self.changes.last_call(), calls, is_partial, result }
    }
}

impl Batch {
    /// A JSON merge patch. With the version in it, a stale one is a 409 and never a 422.
    pub fn to_patch(&self, stored: &GameServer) -> String {
        let mut patch = json!({"metadata": {"resourceVersion": stored.metadata.resource_version}});
        let write_id = Field::Annotation(WRITE_ID.into());
        for field in self.fields.iter().chain([&write_id]) {
            if field.differs(stored, &self.result) {
                field.write(&self.result, &mut patch);
            }
        }
        patch.to_string()
    }

    pub fn changes_nothing(&self, stored: &GameServer) -> bool {
        !self.fields.iter().any(|field| field.differs(stored, &self.result))
    }

    /// Whether `newer` descends from this batch applied to `stored`.
    pub fn landed_in(&self, newer: &GameServer, stored: &GameServer) -> bool {
        let write_id = Field::Annotation(WRITE_ID.into());
        let kept = |field: &Field| !field.differs(&self.result, newer);
        // With no room for an id, the values are the only evidence.
        kept(&write_id) && (write_id.differs(stored, &self.result) || self.fields.iter().all(kept))
    }
}
