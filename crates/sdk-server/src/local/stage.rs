//! The sidecar together with what it started from, for those who start it over.

use std::time::Duration;

use outrigger_gameserver::GameServer;
use tokio::sync::watch;

use crate::journal::Journal;
use crate::sidecar::Sidecar;

/// Kubernetes's, for a pod that names none.
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_secs(30);

/// What the manifest says now.
#[derive(Clone)]
pub(super) struct Template {
    pub object: GameServer,
    pub grace_period: Option<Duration>,
}

#[derive(Clone)]
pub struct Stage {
    pub sidecar: Sidecar,
    pub(super) template: watch::Sender<Template>,
}

impl Stage {
    pub fn reset(&self) {
        let object = self.template.borrow().object.clone();
        self.sidecar.with_journal(Journal::start_over);
        self.sidecar.update(|machine, now| machine.reset(object, now));
    }

    pub fn grace_period(&self) -> Duration {
        self.template.borrow().grace_period.unwrap_or(DEFAULT_GRACE_PERIOD)
    }
}
