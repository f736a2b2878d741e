//! Carries out one job: the provider's calls and the writes for one Service.

use std::sync::Arc;

use jiff::Timestamp;
use outrigger_load_balancer::{Backends, Error, ErrorKind, ServiceId, Spec};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::api::{self, ApiError};
use crate::app::Controller;
use crate::events::{Events, Reason};
use crate::plan::{Applied, Call, Problem, is_refusal};
use crate::schedule::{Finished, Job, Next};
use crate::service::{Service, Wish, status};

pub async fn reconcile(
    controller: &Controller,
    events: &Events,
    backends: &watch::Sender<Backends>,
    job: Job,
) -> Finished {
    let mut work = Work { controller, events, backends, job, frees: false };
    let next = match work.job.service.clone() {
        Some(service) if service.wish != Wish::Nothing => work.serve(&service).await,
        _ => work.remove().await,
    };
    let next = next.unwrap_or_else(|error| work.write_failed(&error));
    Finished { job: work.job, next, frees: work.frees }
}

struct Work<'a> {
    controller: &'a Controller,
    events: &'a Events,
    backends: &'a watch::Sender<Backends>,
    job: Job,
    frees: bool,
}

impl Work<'_> {
    async fn serve(&mut self, service: &Service) -> Result<Next, ApiError> {
        if !service.has_finalizer {
            self.write(Some(service.patch_to_add_finalizer(&self.controller.scope))).await?;
        }
        let (backends, is_sweep) = (self.backends(), self.job.is_sweep);
        let problem = match &service.wish {
            Wish::Invalid(message) => Some(Problem::invalid(message)),
            Wish::Balancer(spec) => match self.job.record.call(spec, &backends, is_sweep) {
                Some(Call::Update(spec)) => match self.update(&spec).await {
                    Ok(()) => None,
                    Err(error) => return Ok(self.fall_short(Problem::of(error))),
                },
                Some(Call::Ensure(spec)) => {
                    let is_news = self.announce(service);
                    let was_failing = self.job.record.problem.is_some();
                    self.ensure(&spec, is_news || was_failing).await.err().map(Problem::of)
                }
                None => None,
            },
            Wish::Nothing => None,
        };

        let mut next = Next::Rest;
        self.job.record.problem = None;
        if let Some(problem) = problem {
            self.warn(Reason::SyncFailed, &problem.error);
            if problem.is_refusal() {
                // A failure is tried again with the Service's next retry.
                let _ = self.keep_what_there_is(&service.id).await;
            }
            next = self.fall_short(problem);
        }
        self.write_status().await?;
        // After a call that stopped halfway, the status may show an address that was given up.
        if self.job.record.applied.is_some() && !self.job.record.is_in_doubt {
            self.frees = self.controller.provider.published(&self.job.uid);
        }
        if next == Next::Rest {
            self.job.record.warned = None;
        }
        Ok(next)
    }

    /// Returns whether the wish is news: not a retry, a sweep, or a new leader's first look.
    fn announce(&mut self, service: &Service) -> bool {
        let is_news = match self.job.record.attempted.replace(service.wish.clone()) {
            Some(attempted) => attempted != service.wish,
            None => !status::shows_ready(service),
        };
        if is_news {
            self.tell(Reason::Ensuring, "Setting up the load balancer");
            self.warn_of_no_backends();
        }
        is_news
    }

    async fn ensure(&mut self, spec: &Arc<Spec>, is_news: bool) -> Result<(), Error> {
        let Controller { provider, metrics, .. } = self.controller;
        metrics.syncs.inc();
        let backends = self.backends();
        let call = provider.ensure(spec, &backends);
        let outcome = self.controller.call("ensure", call).await.and_then(|ensured| {
            let nowhere = || Error::failed("the provider gave the load balancer no address");
            (!ensured.ingress.is_empty()).then_some(ensured).ok_or_else(nowhere)
        });
        let ensured =
            outcome.inspect_err(|error| self.job.record.is_in_doubt |= !is_refusal(error))?;
        if is_news || ensured.changed {
            let places: Vec<_> = ensured.ingress.iter().map(ToString::to_string).collect();
            let name = provider.name(&self.job.uid);
            self.tell(
                Reason::Ensured,
                &format!("Load balancer {name} is at {}", places.join(", ")),
            );
        }
        let (spec, backends) = (Some(Arc::clone(spec)), Some(backends));
        self.job.record.applied = Some(Applied { spec, backends, ingress: ensured.ingress });
        self.job.record.is_in_doubt = false;
        Ok(())
    }

    async fn update(&mut self, spec: &Spec) -> Result<(), Error> {
        let backends = self.backends();
        let call = self.controller.provider.update(spec, &backends);
        self.set_backends(&backends, call)
            .await
            .inspect_err(|_| self.job.record.is_in_doubt = true)?;
        self.tell(Reason::Updated, &format!("Nodes as backends: {}", backends.len()));
        self.warn_of_no_backends();
        Ok(())
    }

    async fn set_backends(
        &mut self,
        backends: &Backends,
        call: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let (metrics, start) = (&self.controller.metrics, Instant::now());
        metrics.syncs.inc();
        let outcome = self.controller.call("update", call).await;
        metrics.update_latency.observe(start.elapsed().as_secs_f64());
        if let Err(error) = &outcome {
            metrics.node_sync_errors.inc();
            self.warn(Reason::UpdateFailed, error);
        } else if let Some(applied) = &mut self.job.record.applied {
            applied.backends = Some(Arc::clone(backends));
        }
        outcome
    }

    /// After a refusal, an existing balancer goes on as it was.
    async fn keep_what_there_is(&mut self, id: &ServiceId) -> Result<(), Error> {
        let is_sweep = self.job.is_sweep;
        match self.job.record.upkeep(&self.backends(), is_sweep) {
            Some(Call::Update(spec)) => return self.update(&spec).await,
            Some(Call::Ensure(spec)) => match self.ensure(&spec, false).await {
                // There is no way back to the last good spec.
                Err(error) if is_refusal(&error) => {}
                outcome => return outcome,
            },
            None if self.job.record.must_find(&self.backends(), is_sweep) => {}
            None => return Ok(()),
        }
        let provider = &self.controller.provider;
        let ingress = self.controller.call("get", provider.get(&id.uid)).await?.unwrap_or_default();
        let (exists, backends) = (!ingress.is_empty(), self.backends());
        self.job.record.applied = Some(Applied { spec: None, backends: None, ingress });
        self.job.record.is_in_doubt = false;
        if exists {
            self.set_backends(&backends, provider.update_kept(id, &backends)).await?;
        }
        Ok(())
    }

    async fn remove(&mut self) -> Result<Next, ApiError> {
        let Controller { provider, scope, .. } = self.controller;
        if self.job.record.attempted.replace(Wish::Nothing) != Some(Wish::Nothing) {
            self.tell(Reason::Deleting, "Removing the load balancer");
        }
        self.job.record.applied = None;
        let call = provider.ensure_deleted(&self.job.uid);
        if let Err(error) = self.controller.call("delete", call).await {
            self.warn(Reason::DeleteFailed, &error);
            let next = self.fall_short(Problem { reason: "Deleting", error });
            return self.write_status().await.map(|()| next);
        }
        let patch = self.job.service.as_ref().and_then(|service| service.patch_to_let_go(scope));
        match self.write(patch).await {
            Ok(()) | Err(ApiError::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        self.tell(
            Reason::Deleted,
            &format!("Load balancer {} is gone", provider.name(&self.job.uid)),
        );
        self.frees = provider.published(&self.job.uid);
        Ok(Next::Forget)
    }

    /// Read for each call, so that none gets an older list than a call before it.
    fn backends(&self) -> Backends {
        self.backends.borrow().clone()
    }

    fn fall_short(&mut self, problem: Problem) -> Next {
        let kind = problem.error.kind();
        self.job.record.problem = Some(problem);
        match kind {
            ErrorKind::Pending(pause) => Next::After(pause),
            ErrorKind::Blocked => Next::WhenFreed,
            _ => Next::BackOff,
        }
    }

    async fn write_status(&mut self) -> Result<(), ApiError> {
        let Some(service) = &self.job.service else { return Ok(()) };
        self.write(self.job.record.status_patch(service, Timestamp::now())).await
    }

    async fn write(&mut self, patch: Option<Value>) -> Result<(), ApiError> {
        let (Some(service), Some(patch)) = (&self.job.service, patch) else { return Ok(()) };
        let Controller { client, scope, metrics, .. } = self.controller;
        let outcome = api::patch(client, service, patch).await;
        metrics.count_write(&outcome);
        self.job.wrote(Service::read(outcome?, scope));
        Ok(())
    }

    fn write_failed(&mut self, error: &ApiError) -> Next {
        let ApiError::Other(cause) = error else { return Next::WhenChanged };
        self.warn(Reason::SyncFailed, &Error::failed(format!("cannot write the Service: {cause}")));
        Next::BackOff
    }

    fn warn(&mut self, reason: Reason, error: &Error) {
        let message = error.to_string();
        let is_pending = matches!(error.kind(), ErrorKind::Pending(_));
        if !is_pending && self.job.record.warned.as_ref() != Some(&message) {
            self.tell(reason, &message);
            self.job.record.warned = Some(message);
        }
    }

    fn warn_of_no_backends(&self) {
        if self.backends().is_empty() {
            self.tell(Reason::Unavailable, "No Node can be a backend");
        }
    }

    fn tell(&self, reason: Reason, message: &str) {
        let service = self.job.service.as_deref().map(|service| &service.id);
        self.events.send(&self.job.uid, service, reason, message);
    }
}
