//! What local mode's console and game runner need of the handle.

use std::sync::Arc;

use outrigger_gameserver::Machine;

use super::{Running, Sidecar};
use crate::journal::Journal;
use crate::view::View;

impl Sidecar {
    /// Does nothing in cluster mode.
    pub fn with_journal(&self, write: impl FnOnce(&mut Journal)) {
        if let Some(journal) = &mut self.lock().journal {
            write(journal);
        }
    }

    /// One consistent look at everything. `None` in cluster mode.
    pub fn inspect<T>(&self, look: impl FnOnce(&Journal, &Machine, Arc<View>) -> T) -> Option<T> {
        let state = self.lock();
        let Running { machine, watchers } = state.running.as_ref()?;
        Some(look(state.journal.as_ref()?, machine, watchers.latest()))
    }

    /// Completes once the server is being deleted, or the sidecar exits.
    pub async fn deleted(&self) {
        let _ = self.wait_for(|running| running.machine.stored().metadata.deletion_timestamp).await;
    }
}
