//! One term as the leader: watches in, jobs out. Dropping it stops all of its work at once.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{FusedFuture, join};
use futures_util::stream::{BoxStream, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};
use outrigger_load_balancer::{Error, Uid};
use tokio::time::{Instant, sleep_until, timeout};

use crate::api::{Change, watch};
use crate::app::{Controller, Shutdown};
use crate::events::Events;
use crate::nodes::{Node, Nodes};
use crate::reconcile::reconcile;
use crate::schedule::{Priority, Schedule};
use crate::service::Service;
use crate::sweep::find_orphans;

/// At shutdown, running jobs get this long, and then events do. The standby waits for both.
const JOB_DRAIN: Duration = Duration::from_secs(3);
const EVENT_DRAIN: Duration = Duration::from_millis(500);

/// Returns after `shutdown`, or if the provider cannot start.
pub async fn lead(controller: &Controller, shutdown: &Shutdown) -> Result<(), Error> {
    let term = tokio::select! {
        biased;
        () = shutdown.clone() => return Ok(()),
        term = Term::begin(controller) => term?,
    };
    controller.probe.set_ready(true);
    let (events, recording) =
        Events::new(controller.client.clone(), Arc::clone(&controller.metrics));
    let mut recording = pin!(recording);
    tokio::select! {
        biased;
        () = term.run(&events, shutdown) => {}
        () = &mut recording => return Ok(()),
    }
    drop(events);
    let _ = timeout(EVENT_DRAIN, recording).await;
    Ok(())
}

struct Term<'a> {
    controller: &'a Controller,
    service_changes: BoxStream<'a, Change<Service>>,
    node_changes: BoxStream<'a, Change<Node>>,
    schedule: Schedule,
    nodes: Nodes,
    next_sweep: Instant,
    /// When the Nodes changed, until every balancer has had its update.
    node_sync_start: Option<Instant>,
}

impl<'a> Term<'a> {
    /// Lists afresh, since the last leader may have written up to a moment ago.
    async fn begin(controller: &'a Controller) -> Result<Self, Error> {
        let Controller { client, scope, options, provider, .. } = controller;
        let mut service_changes = watch(client, |object| Service::read(object, scope));
        let mut node_changes = watch(client, Node::read);
        let (mut services, nodes) =
            join(listed(&mut service_changes), listed(&mut node_changes)).await;
        services.retain(|service| service.is_ours);
        services.sort_by(|a, b| a.created.cmp(&b.created));
        let existing: Vec<_> = services.iter().map(Service::as_existing).collect();
        controller.call("start", provider.start(&existing)).await?;

        let nodes = Nodes::new(nodes);
        tracing::info!(services = services.len(), backends = nodes.backends().len(), "serving");
        let mut schedule = Schedule::new(options.concurrent_service_syncs.get().into());
        schedule.observe(Change::Listed(services));
        let next_sweep = Instant::now() + options.resync_period;
        Ok(Self {
            controller,
            service_changes,
            node_changes,
            schedule,
            nodes,
            next_sweep,
            node_sync_start: None,
        })
    }

    async fn run(mut self, events: &Events, shutdown: &Shutdown) {
        let controller = self.controller;
        let search = |schedule: &Schedule| {
            find_orphans(controller, schedule.known().cloned().collect()).fuse()
        };
        let mut orphans = pin!(search(&self.schedule));
        let backends = tokio::sync::watch::Sender::new(Arc::clone(self.nodes.backends()));
        let mut jobs = FuturesUnordered::new();
        let mut shutdown = shutdown.clone();
        loop {
            let now = Instant::now();
            if self.nodes.publish(now) {
                backends.send_replace(Arc::clone(self.nodes.backends()));
                self.schedule.backends_changed();
                self.node_sync_start.get_or_insert(now);
            }
            if self.next_sweep <= now {
                self.next_sweep = now + controller.options.resync_period;
                self.schedule.sweep();
                if orphans.is_terminated() {
                    orphans.set(search(&self.schedule));
                }
            }
            while let Some(job) = self.schedule.start(now) {
                jobs.push(reconcile(controller, events, &backends, job));
            }
            events.set_busy(self.schedule.queue().has_waiting(Priority::Change));
            self.measure();

            let deadlines = [self.schedule.deadline(), self.nodes.deadline()];
            let deadline = deadlines.into_iter().flatten().fold(self.next_sweep, Instant::min);
            // A provider that never waits must not starve the Lease's renewal.
            tokio::task::coop::consume_budget().await;
            // The watches cannot starve the jobs: each runs dry at the end of what it has received.
            tokio::select! {
                biased;
                () = &mut shutdown => break,
                Some(change) = self.node_changes.next() => self.nodes.observe(change, Instant::now()),
                Some(change) = self.service_changes.next() => self.schedule.observe(change),
                found = &mut orphans => self.adopt(found),
                Some(finished) = jobs.next() => self.schedule.finish(finished, Instant::now()),
                () = sleep_until(deadline) => {}
            }
        }
        let _ = timeout(JOB_DRAIN, jobs.count()).await;
    }

    fn adopt(&mut self, found: Result<Vec<Uid>, String>) {
        let metrics = &self.controller.metrics;
        metrics.count_sweep(found.is_ok());
        match found {
            Ok(orphans) => {
                let adopted =
                    orphans.into_iter().filter(|uid| self.schedule.adopt_orphan(uid.clone()));
                metrics.orphans.inc_by(adopted.count() as u64);
            }
            Err(cause) => tracing::warn!("this sweep deletes nothing: {cause}"),
        }
    }

    fn measure(&mut self) {
        let (metrics, queue) = (&self.controller.metrics, self.schedule.queue());
        metrics.services.set(self.schedule.known().len() as i64);
        metrics.backends.set(self.nodes.backends().len() as i64);
        metrics.waiting.set(queue.waiting() as i64);
        metrics.retrying.set(queue.retrying() as i64);
        if let Some(start) =
            self.node_sync_start.take_if(|_| !queue.has_unfinished(Priority::Backends))
        {
            metrics.node_sync_latency.observe(start.elapsed().as_secs_f64());
        }
    }
}

/// A watch starts with a list.
async fn listed<T>(changes: &mut BoxStream<'_, Change<T>>) -> Vec<T> {
    loop {
        if let Some(Change::Listed(all)) = changes.next().await {
            return all;
        }
    }
}
