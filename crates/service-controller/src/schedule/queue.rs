//! Services waiting for a turn, each at most once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use outrigger_load_balancer::Uid;
use tokio::time::Instant;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Change,
    Backends,
    Retry,
    Sweep,
}

type Place = (Priority, u64);

#[derive(Default)]
pub struct Queue {
    concurrency: usize,
    waiting: BTreeMap<Place, Uid>,
    places: HashMap<Uid, Place>,
    tickets: u64,
    running: HashMap<Uid, Priority>,
    /// Running, and wanted again afterwards.
    again: HashMap<Uid, Priority>,
    timers: BTreeSet<(Instant, Uid)>,
    retry_times: HashMap<Uid, Instant>,
}

impl Queue {
    pub(super) fn new(concurrency: usize) -> Self {
        Self { concurrency, ..Self::default() }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// How many await a retry.
    pub fn retrying(&self) -> usize {
        self.timers.len()
    }

    pub fn has_waiting(&self, priority: Priority) -> bool {
        self.waiting.range((priority, 0)..=(priority, u64::MAX)).next().is_some()
    }

    /// Whether any work of this priority is waiting or under way.
    pub fn has_unfinished(&self, priority: Priority) -> bool {
        let mut under_way = self.running.values().chain(self.again.values());
        self.has_waiting(priority) || under_way.any(|other| *other == priority)
    }

    pub(super) fn push(&mut self, uid: &Uid, priority: Priority) {
        if self.running.contains_key(uid) {
            let again = self.again.entry(uid.clone()).or_insert(priority);
            *again = priority.min(*again);
        } else if self.places.get(uid).is_none_or(|(queued, _)| priority < *queued) {
            self.cancel(uid);
            self.tickets += 1;
            self.places.insert(uid.clone(), (priority, self.tickets));
            self.waiting.insert((priority, self.tickets), uid.clone());
        }
    }

    pub(super) fn cancel(&mut self, uid: &Uid) {
        if let Some(place) = self.places.remove(uid) {
            self.waiting.remove(&place);
        }
    }

    pub(super) fn retry_at(&mut self, uid: &Uid, time: Instant) {
        self.retry_times.insert(uid.clone(), time);
        self.timers.insert((time, uid.clone()));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub(super) fn start(&mut self, now: Instant) -> Option<Uid> {
        while let Some((_, uid)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.clear_timer(&uid);
            self.push(&uid, Priority::Retry);
        }
        let (&(priority, _), uid) = self.waiting.first_key_value()?;
        // A quarter of the slots is kept for changes, so that they wait behind no slow sweep.
        let background = self.running.values().filter(|other| **other != Priority::Change).count();
        let background_slots = (self.concurrency - self.concurrency.div_ceil(4)).max(1);
        let is_held_back = priority != Priority::Change && background >= background_slots;
        if self.running.len() >= self.concurrency || is_held_back {
            return None;
        }
        let uid = uid.clone();
        self.cancel(&uid);
        self.clear_timer(&uid);
        self.running.insert(uid.clone(), priority);
        Some(uid)
    }

    pub(super) fn finish(&mut self, uid: &Uid) {
        self.running.remove(uid);
        if let Some(priority) = self.again.remove(uid) {
            self.push(uid, priority);
        }
    }

    fn clear_timer(&mut self, uid: &Uid) {
        if let Some(time) = self.retry_times.remove(uid) {
            self.timers.remove(&(time, uid.clone()));
        }
    }
}
