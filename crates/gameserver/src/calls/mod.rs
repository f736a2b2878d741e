//! The game's calls. Each checks everything first, then changes `desired` and notes the fields.

mod counters;
mod lists;
mod metadata;
mod players;
mod room;
mod state;

pub use counters::CounterUpdate;
pub use lists::ListUpdate;
pub use metadata::MetadataUpdate;
pub(crate) use metadata::{
    MAX_ANNOTATION_BYTES, MAX_NAME_LENGTH, annotation_bytes, check_label_value, is_name_tail,
};

use crate::{Machine, Refusal};

impl Machine {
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

    fn check_counts_and_lists(&self) -> Result<(), Refusal> {
        self.policy.counts_and_lists.then_some(()).ok_or(Refusal::NotEnabled("CountsAndLists"))
    }
}
