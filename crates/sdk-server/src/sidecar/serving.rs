//! The calls of the API, as every transport makes them.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::Stream;
use outrigger_gameserver::{FlushReport, Mode, Refusal};
use outrigger_proto::Rpc;

use super::{Running, Sidecar, State, now};
use crate::calls::{Call, Payload, flush_reply};
use crate::journal::Summary;
use crate::view::View;

pub const EXITING: Refusal = Refusal::Unavailable("the sidecar is exiting");

impl Sidecar {
    /// Any call but the two streams. The reply has the format of the request.
    pub async fn call(&self, rpc: Rpc, payload: Payload) -> Result<Bytes, Refusal> {
        let format = payload.format();
        let reply = match rpc {
            Rpc::GetGameServer => {
                let view = self.read(rpc, |running| running.watchers.latest()).await;
                view.map(|view| view.encoded(format))
            }
            Rpc::Flush => {
                // It may wait for as long as an outage lasts.
                drop(payload);
                self.flush().await.map(|report| format.encode(&flush_reply(report)))
            }
            _ => match self.started().await {
                Ok(()) => return self.apply(rpc, payload),
                Err(refusal) => Err(refusal),
            },
        };
        self.count(rpc, reply.as_ref().err());
        reply
    }

    /// Waits for the first object.
    pub async fn started(&self) -> Result<(), Refusal> {
        self.wait_for(|_| Some(())).await
    }

    fn apply(&self, rpc: Rpc, payload: Payload) -> Result<Bytes, Refusal> {
        let (mut state, now) = (self.lock(), now());
        let State { running, transcript, journal, .. } = &mut *state;
        let machine = &mut running.as_mut().ok_or(EXITING)?.machine;
        let (transcript, mut noted) = (transcript.as_mut(), Summary::default());
        let summary = journal.is_some().then_some(&mut noted);
        let reply = Call { rpc, payload, machine, transcript, summary }.answer(now);
        drop(state);
        // The call goes on record before what it causes.
        self.record(rpc, noted, reply.as_ref().err());
        self.follow_up(self.lock(), now);
        reply
    }

    pub async fn watch(&self) -> Result<impl Stream<Item = Arc<View>> + Send + use<>, Refusal> {
        let views = self.read(Rpc::WatchGameServer, |running| running.watchers.subscribe()).await;
        let views = views.flatten();
        self.count(Rpc::WatchGameServer, views.as_ref().err());
        views
    }

    async fn read<T>(&self, rpc: Rpc, read: impl Fn(&Running) -> T) -> Result<T, Refusal> {
        let found = self.wait_for(|running| Some(read(running))).await;
        self.transcribe(rpc);
        found
    }

    /// Runs a Health call, which the exit cuts short, and counts it.
    pub async fn health(
        &self,
        read_pings: impl Future<Output = Result<(), Refusal>>,
    ) -> Result<(), Refusal> {
        let result = tokio::select! {
            biased;
            result = read_pings => result,
            () = self.exiting() => Err(EXITING),
        };
        self.count(Rpc::Health, result.as_ref().err());
        result
    }

    /// One message of a Health call.
    pub fn ping(&self) {
        tracing::debug!("received a health ping");
        self.lock().counts.pings += 1;
        self.transcribe(Rpc::Health);
        self.with_journal(|journal| journal.ping(Instant::now()));
        self.update(|machine, now| machine.ping(now.instant));
    }

    async fn flush(&self) -> Result<FlushReport, Refusal> {
        self.read(Rpc::Flush, |_| ()).await?;
        let point = self.update(|machine, _| machine.begin_flush()).ok_or(EXITING)?;
        self.wait_for(|running| running.machine.finish_flush(point)).await
    }

    /// Counts and logs a call that has ended.
    pub fn count(&self, rpc: Rpc, refusal: Option<&Refusal>) {
        self.record(rpc, Summary::default(), refusal);
    }

    fn record(&self, rpc: Rpc, summary: Summary, refusal: Option<&Refusal>) {
        self.lock().counts.add(rpc, refusal);
        self.with_journal(|journal| journal.call(rpc, summary, refusal, Instant::now()));
        let route = rpc.route();
        // On a laptop the log is how a developer sees what the game does.
        let is_local = self.policy().mode == Mode::Local;
        match refusal {
            Some(refusal) if is_local => tracing::warn!("{} was refused: {refusal}", route.name),
            Some(refusal) => tracing::debug!("{} was refused: {refusal}", route.name),
            None if is_local && route.verb != "GET" && rpc != Rpc::Health => {
                tracing::info!("received {}", route.name);
            }
            None => tracing::debug!("received {}", route.name),
        }
    }

    /// Records, in test mode, a call whose request says nothing.
    fn transcribe(&self, rpc: Rpc) {
        let state = &mut *self.lock();
        if let (Some(transcript), Some(running)) = (&mut state.transcript, &state.running) {
            transcript.record(rpc, &(), running.machine.stored());
        }
    }

    /// Waits for the first object, and then until `check` gives something.
    pub(super) async fn wait_for<T>(
        &self,
        check: impl Fn(&mut Running) -> Option<T>,
    ) -> Result<T, Refusal> {
        loop {
            let progress = self.0.progress.notified();
            if let Some(found) = self.lock().running.as_mut().and_then(&check) {
                return Ok(found);
            }
            if self.0.exit.initialized() {
                return Err(EXITING);
            }
            progress.await;
        }
    }
}
