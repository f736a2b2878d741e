//! Leader election on a Lease.

mod rules;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::PostParams;
use tokio::time::{Instant, sleep, timeout_at};

use crate::api::{ApiError, within};
use crate::app::Controller;
use rules::{Observer, Verdict};

pub struct Elector<'a> {
    controller: &'a Controller,
    api: Api<Lease>,
    identity: String,
    observer: Observer,
    /// The Lease as we last wrote it, which spares a renewal its read.
    held: Option<Lease>,
}

enum Attempt {
    /// We may act until then.
    Won(Instant),
    Lost {
        is_alive: bool,
    },
}

impl<'a> Elector<'a> {
    pub fn new(controller: &'a Controller) -> Self {
        let options = &controller.options;
        let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname"));
        let identity = format!("{}_{:016x}", host.unwrap_or_default().trim(), fastrand::u64(..));
        let api =
            Api::namespaced(controller.client.clone(), &options.leader_elect_resource_namespace);
        let observer = Observer::new(&identity, options.leader_elect_lease_duration);
        Self { controller, api, identity, observer, held: None }
    }

    /// Waits for the Lease, and gives the time until which we may act.
    pub async fn acquire(&mut self) -> Instant {
        let Controller { options, provider, probe, scope, .. } = self.controller;
        tracing::info!(lease = scope.lease, identity = self.identity, "waiting for the Lease");
        loop {
            match self.attempt().await {
                Ok(Attempt::Won(until)) => return until,
                Ok(Attempt::Lost { is_alive }) => {
                    probe.set_ready(true);
                    if is_alive {
                        self.controller.notify("stand_by", provider.stand_by()).await;
                    }
                }
                Err(ApiError::Conflict) => {}
                Err(error) => {
                    probe.set_ready(false);
                    tracing::warn!(lease = scope.lease, "cannot take the Lease: {error}");
                }
            }
            sleep(options.leader_elect_retry_period).await;
        }
    }

    /// Runs `work` while the Lease is renewed in time. `None` if it was lost.
    pub async fn hold<T>(&mut self, until: Instant, work: impl Future<Output = T>) -> Option<T> {
        let until = Mutex::new(until);
        let mut work = pin!(work);
        // A process that was frozen must not take one more step before its timers fire.
        let fenced = poll_fn(|context| match Instant::now() < *lock(&until) {
            true => work.as_mut().poll(context).map(Some),
            false => Poll::Ready(None),
        });
        tokio::select! {
            biased;
            () = self.renew(&until) => None,
            outcome = fenced => outcome,
        }
    }

    /// Lets a standby take over without waiting. Nothing may act any more.
    pub async fn release(&mut self) {
        let released = async {
            // A renewal may have been dropped after it was stored.
            let Some(mut lease) = self.read().await? else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take_if(|holder| *holder == self.identity).is_some() {
                self.store(&lease).await?;
                tracing::info!("released the Lease");
            }
            Ok::<(), ApiError>(())
        };
        if let Err(error) = released.await {
            tracing::warn!("cannot release the Lease: {error}");
        }
    }

    /// Returns when another holds the Lease, or our time is up.
    async fn renew(&mut self, until: &Mutex<Instant>) {
        let period = self.controller.options.leader_elect_retry_period;
        loop {
            let deadline = *lock(until);
            let attempt = async {
                sleep(period).await;
                self.attempt().await
            };
            match timeout_at(deadline, attempt).await {
                Ok(Ok(Attempt::Won(renewed))) => *lock(until) = renewed,
                Ok(Err(error)) => tracing::warn!("cannot renew the Lease: {error}"),
                Ok(Ok(Attempt::Lost { .. })) | Err(_) => return,
            }
        }
    }

    async fn attempt(&mut self) -> Result<Attempt, ApiError> {
        if let Some(held) = self.held.take() {
            match self.take(held).await {
                Err(ApiError::Conflict | ApiError::NotFound(_)) => {}
                outcome => return outcome,
            }
        }
        let lease = self.read().await?;
        let spec = lease.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        match self.observer.judge(spec.as_ref(), Instant::now()) {
            Verdict::Take => self.take(lease.unwrap_or_default()).await,
            Verdict::Wait { is_alive } => Ok(Attempt::Lost { is_alive }),
        }
    }

    async fn take(&mut self, mut lease: Lease) -> Result<Attempt, ApiError> {
        let Controller { options, scope, .. } = self.controller;
        let now = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(scope.lease.clone());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.lease_duration_seconds =
            Some(options.leader_elect_lease_duration.as_secs_f64().ceil() as i32);
        spec.renew_time = now;
        // Counted from before the write, since others may count from the moment that it is stored.
        let until = Instant::now() + options.leader_elect_renew_deadline;
        let stored = self.store(&lease).await?;
        self.observer.judge(stored.spec.as_ref(), Instant::now());
        self.held = Some(stored);
        Ok(Attempt::Won(until))
    }

    async fn read(&self) -> Result<Option<Lease>, ApiError> {
        within(self.patience(), self.api.get_opt(&self.controller.scope.lease)).await
    }

    async fn store(&self, lease: &Lease) -> Result<Lease, ApiError> {
        let (name, params) = (&self.controller.scope.lease, PostParams::default());
        match lease.metadata.resource_version {
            Some(_) => within(self.patience(), self.api.replace(name, &params, lease)).await,
            None => within(self.patience(), self.api.create(&params, lease)).await,
        }
    }

    /// Short enough for a second try after a request that vanished.
    fn patience(&self) -> Duration {
        self.controller.options.leader_elect_renew_deadline / 3
    }
}

fn lock(until: &Mutex<Instant>) -> std::sync::MutexGuard<'_, Instant> {
    until.lock().unwrap_or_else(PoisonError::into_inner)
}
