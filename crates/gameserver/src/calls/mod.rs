//! The game's calls. Each checks everything first, then changes `desired` and notes the fields.

mod counters;
mod lists;
mod metadata;
mod players;
mod state;

pub use counters::CounterUpdate;
pub use lists::ListUpdate;
pub use metadata::MetadataUpdate;
pub(crate) use metadata::{
    MAX_ANNOTATION_BYTES, MAX_NAME_LENGTH, annotation_bytes, check_label_value, is_name_tail,
};

use crate::{GameServer, Machine, Refusal};

/// Keeps the object well under etcd's 1.5 MiB, and memory bounded during an outage.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// What a string adds to the object, with its JSON punctuation.
fn weight(text: &str) -> usize {
    text.len() + 3
}

fn total_weight<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| weight(text)).sum()
}

fn object_weight(GameServer { metadata, status, .. }: &GameServer) -> usize {
    let entries = metadata.labels.iter().chain(&metadata.annotations);
    total_weight(entries.flat_map(|(key, value)| [key, value]))
        + total_weight(status.lists.values().flat_map(|list| &list.values))
        + total_weight(status.players.iter().flat_map(|players| &players.ids))
}

impl Machine {
    /// Checks that `object` may replace the stored one.
    pub(crate) fn check_room_for(&self, object: &GameServer) -> Result<(), Refusal> {
        self.check_room(object_weight(&self.stored), object_weight(object))
    }

    fn check_serving(&self) -> Result<(), Refusal> {
        match self.phase.takes_writes() {
            true => Ok(()),
            false => Err(Refusal::Unavailable("the sidecar is exiting")),
        }
    }

    fn check_writable(&self) -> Result<(), Refusal> {
        if self.removed {
            return Err(Refusal::NotFound("the GameServer has been deleted".into()));
        }
        self.check_serving()
    }

    /// Checks that text weighing `old` may be replaced by text weighing `new`.
    fn check_room(&self, old: usize, new: usize) -> Result<(), Refusal> {
        if new <= old {
            return Ok(());
        }
        let total = object_weight(&self.desired) + (new - old);
        if total > MAX_TEXT_BYTES {
            return Err(Refusal::InvalidArgument(format!(
                "labels, annotations, list values and player ids would take {total} bytes, \
                 and the limit is {MAX_TEXT_BYTES}"
            )));
        }
        Ok(())
    }

    fn check_counts_and_lists(&self) -> Result<(), Refusal> {
        self.policy.counts_and_lists.then_some(()).ok_or(Refusal::NotEnabled("CountsAndLists"))
    }
}
