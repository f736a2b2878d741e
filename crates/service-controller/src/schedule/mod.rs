//! Which Service is worked on when. There is no I/O here, and time is an argument.

mod job;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use outrigger_load_balancer::Uid;
use tokio::time::Instant;

use crate::api::Change;
use crate::plan::Record;
use crate::service::{Service, Wish, status};
pub use job::{Finished, Job, Next};
pub use queue::Priority;
use queue::Queue;

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// Beyond this many, repairs of a Service wait for the next sweep: another controller is writing
/// it too, and the two must not race.
const REPAIRS_PER_SWEEP: u32 = 3;

pub struct Schedule {
    /// Ordered, so that the same events always give the same jobs.
    entries: BTreeMap<Uid, Entry>,
    queue: Queue,
    blocked: BTreeSet<Uid>,
    /// Counts the times that something was freed.
    epoch: u64,
}

#[derive(Default)]
struct Entry {
    /// `None` once it is gone.
    service: Option<Arc<Service>>,
    /// `None` while a job has it, so two jobs for one Service cannot exist.
    record: Option<Record>,
    /// Versions that our own writes replaced, which the watch may yet deliver.
    replaced: Vec<String>,
    /// What the last job left to do.
    next: Next,
    is_sweep_due: bool,
    failures: u32,
    repairs: u32,
}

impl Schedule {
    pub fn new(concurrency: usize) -> Self {
        Self {
            entries: BTreeMap::new(),
            queue: Queue::new(concurrency),
            blocked: BTreeSet::new(),
            epoch: 0,
        }
    }

    pub fn observe(&mut self, change: Change<Service>) {
        match change {
            Change::Applied(service) => self.apply(service.into()),
            Change::Deleted(service) => self.lose(&service.id.uid),
            Change::Listed(services) => {
                let listed: HashSet<_> = services.iter().map(|service| &service.id.uid).collect();
                let gone = self.entries.keys().filter(|uid| !listed.contains(uid));
                gone.cloned().collect::<Vec<_>>().iter().for_each(|uid| self.lose(uid));
                services.into_iter().for_each(|service| self.apply(service.into()));
            }
        }
    }

    /// Deletes a balancer whose Service a fresh read did not find, unless it has appeared since.
    pub fn adopt_orphan(&mut self, uid: Uid) -> bool {
        let is_unknown = !self.entries.contains_key(&uid);
        if is_unknown {
            self.entries
                .insert(uid.clone(), Entry { record: Some(Record::default()), ..Entry::default() });
            self.queue.push(&uid, Priority::Retry);
        }
        is_unknown
    }

    pub fn backends_changed(&mut self) {
        for (uid, entry) in &self.entries {
            if entry.record.as_ref().is_none_or(Record::is_serving) {
                self.queue.push(uid, Priority::Backends);
            }
        }
    }

    pub fn sweep(&mut self) {
        for (uid, entry) in &mut self.entries {
            (entry.is_sweep_due, entry.repairs) = (true, 0);
            if entry.record.as_ref().is_some_and(Record::is_serving) {
                self.queue.push(uid, Priority::Sweep);
            }
        }
    }

    /// The next job that may start now.
    pub fn start(&mut self, now: Instant) -> Option<Job> {
        let uid = self.queue.start(now)?;
        self.blocked.remove(&uid);
        let entry = self.entries.entry(uid.clone()).or_default();
        Some(Job {
            uid,
            service: entry.service.clone(),
            record: entry.record.take().unwrap_or_default(),
            is_sweep: std::mem::take(&mut entry.is_sweep_due),
            replaced: Vec::new(),
            epoch: self.epoch,
        })
    }

    pub fn finish(&mut self, Finished { job, next, frees }: Finished, now: Instant) {
        let Job { uid, service: written, record, replaced, epoch, .. } = job;
        self.queue.finish(&uid);
        let entry = self.entries.entry(uid.clone()).or_default();
        entry.replaced.extend(replaced);
        let seen = entry.service.as_ref().map(|service| &service.version);
        let is_overtaken = seen != written.as_ref().map(|service| &service.version)
            && !seen.is_some_and(|seen| entry.replaced.contains(seen));
        let newer = std::mem::replace(&mut entry.service, written);
        entry.next = next;
        // Such as an ensure that failed, after the Nodes changed: its retry will see them.
        if !record.is_serving() {
            self.queue.cancel(&uid);
        }
        entry.record = Some(record);

        match next {
            Next::Rest | Next::Forget => entry.failures = 0,
            Next::After(pause) => self
                .queue
                .retry_at(&uid, now + pause.clamp(Duration::from_millis(10), LONGEST_RETRY)),
            Next::WhenChanged => self.queue.retry_at(&uid, now + FIRST_RETRY),
            Next::BackOff | Next::WhenFreed => {
                let pause = FIRST_RETRY.saturating_mul(2u32.saturating_pow(entry.failures));
                entry.failures = entry.failures.saturating_add(1);
                self.queue.retry_at(&uid, now + pause.min(LONGEST_RETRY));
            }
        }
        match next {
            Next::WhenFreed if epoch != self.epoch => self.queue.push(&uid, Priority::Retry),
            Next::WhenFreed => drop(self.blocked.insert(uid.clone())),
            Next::Forget => drop(self.entries.remove(&uid)),
            _ => {}
        }
        match newer {
            Some(service) if is_overtaken => self.apply(service),
            None if is_overtaken => self.lose(&uid),
            _ => {}
        }
        if frees {
            self.epoch += 1;
            let blocked = std::mem::take(&mut self.blocked);
            blocked.iter().for_each(|uid| self.queue.push(uid, Priority::Retry));
        }
    }

    /// When [`Self::start`] next has something new to give.
    pub fn deadline(&self) -> Option<Instant> {
        self.queue.deadline()
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn known(&self) -> impl ExactSizeIterator<Item = &Uid> {
        self.entries.keys()
    }

    fn apply(&mut self, service: Arc<Service>) {
        let uid = service.id.uid.clone();
        let Some(entry) = self.entries.get_mut(&uid) else {
            if service.is_ours {
                // One that a past leader served only needs checking.
                let is_served = service.wish != Wish::Nothing && status::shows_ready(&service);
                self.queue.push(&uid, if is_served { Priority::Sweep } else { Priority::Change });
                let record = Some(Record::default());
                self.entries
                    .insert(uid, Entry { service: Some(service), record, ..Entry::default() });
            }
            return;
        };
        if entry.replaced.contains(&service.version) {
            return;
        }
        let old = entry.service.replace(Arc::clone(&service));
        // During a job, `finish` tells its own writes from others'.
        let Some(record) = &entry.record else { return };
        entry.replaced = Vec::new();
        if old.as_ref().is_some_and(|old| old.version == service.version) {
            return;
        }
        if old.is_none_or(|old| old.wish != service.wish) {
            entry.failures = 0;
            self.queue.push(&uid, Priority::Change);
        } else if entry.next != Next::WhenChanged && record.has_drifted(&service) {
            entry.repairs = entry.repairs.saturating_add(1);
            if entry.repairs <= REPAIRS_PER_SWEEP {
                self.queue.push(&uid, Priority::Change);
            }
        } else if entry.next != Next::Rest {
            self.queue.push(&uid, Priority::Change);
        }
    }

    fn lose(&mut self, uid: &Uid) {
        if let Some(entry) = self.entries.get_mut(uid)
            && entry.service.take().is_some()
            && entry.record.is_some()
        {
            self.queue.push(uid, Priority::Change);
        }
    }
}
