//! One run of the game: stopping it, and telling the log and the console.

use std::time::Duration;

use outrigger_gameserver::Quoted;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::system::{self, Process};
use crate::journal::{Actor, Entry, GameStatus};
use crate::local::Stage;

pub struct Run<'s> {
    pub stage: &'s Stage,
    pub process: Process,
    pub was_asked_to_stop: bool,
    pub is_stopping: bool,
    pub killed_at: Option<Instant>,
    /// Who waits for the next run. With nobody, this one is the last.
    pub restarts: Vec<oneshot::Sender<()>>,
}

impl<'s> Run<'s> {
    pub fn begin(stage: &'s Stage, process: Process, program: String) -> Self {
        let (pid, restarts) = (process.id(), Vec::new());
        let started = format!("started the game {}, process {pid}", Quoted(&program));
        stage.sidecar.with_journal(|journal| {
            journal.habits.started = Some(Instant::now().into_std());
            journal.game = Some(GameStatus { program, pid, killed_at: None, exit_code: None });
        });
        let run = Self {
            stage,
            process,
            was_asked_to_stop: false,
            is_stopping: false,
            killed_at: None,
            restarts,
        };
        run.note(started);
        run
    }

    /// The wait for a game that only a signal can tell to stop.
    pub fn patience(&self) -> Duration {
        if system::HAS_SIGTERM { self.stage.grace_period() } else { Duration::ZERO }
    }

    pub fn stop(&mut self, reason: &str, grace: Duration) {
        if std::mem::replace(&mut self.is_stopping, true) {
            return;
        }
        let signals = system::HAS_SIGTERM && !self.was_asked_to_stop;
        if signals {
            self.process.terminate();
        }
        self.killed_at = Instant::now().checked_add(grace);
        self.update(|status| status.killed_at = self.killed_at.map(Instant::into_std));
        let told = if signals { "got SIGTERM, and " } else { "" };
        self.note(format!("{reason}: the game {told}has {grace:?} to exit"));
    }

    pub fn kill(&mut self, reason: &str) {
        self.killed_at = None;
        self.process.kill();
        let text = format!("killed the game: {reason}");
        tracing::warn!("{text}");
        let entry = Entry::new(Actor::Sidecar, "Process", text).warning();
        self.stage.sidecar.with_journal(|journal| journal.add(entry));
    }

    pub fn end(&self, code: u8) {
        self.update(|status| (status.killed_at, status.exit_code) = (None, Some(code)));
        self.note(format!("the game exited with code {code}"));
    }

    fn note(&self, text: String) {
        tracing::info!("{text}");
        let entry = Entry::new(Actor::Sidecar, "Process", text);
        self.stage.sidecar.with_journal(|journal| journal.add(entry));
    }

    fn update(&self, change: impl FnOnce(&mut GameStatus)) {
        self.stage.sidecar.with_journal(|journal| journal.game.as_mut().map_or((), change));
    }
}
