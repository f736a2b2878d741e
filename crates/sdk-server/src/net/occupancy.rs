//! How many connections a port holds, and which one goes when it is full.
//!
//! No timer closes an idle connection: the close could cross a write that the game is sending, and
//! an idle sidecar would have to wake up for it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::task::{AbortHandle, yield_now};
use tokio::time::{Instant, sleep};

const RECHECK: Duration = Duration::from_millis(5);

/// What one port admits. All ports together stay under the usual limit of 1,024 open files, so that
/// some are left for reaching the API server.
pub struct Admission {
    pub connections: usize,
    /// How long a connection must have been idle before a new one may take its place.
    pub grace: Duration,
    /// What a connection gets to read when there is no place for it, given the cause.
    pub refusal: fn(&str) -> Vec<u8>,
}

/// One connection's place on its port, which it has for as long as any copy of this lives.
#[derive(Clone)]
pub struct Place(Arc<Mutex<Activity>>);

struct Activity {
    uses: usize,
    last_used: Instant,
    is_crowded: bool,
}

/// While this lives, the connection is not closed to make room.
pub struct InUse(Place);

impl Place {
    pub fn new(is_crowded: bool) -> Self {
        Self(Arc::new(Mutex::new(Activity { uses: 0, last_used: Instant::now(), is_crowded })))
    }

    pub fn in_use(&self) -> InUse {
        self.activity().uses += 1;
        InUse(self.clone())
    }

    /// Whether over half of the places were taken when the connection came.
    pub fn is_crowded(&self) -> bool {
        self.activity().is_crowded
    }

    fn idle_since(&self) -> Option<Instant> {
        let activity = self.activity();
        (activity.uses == 0).then_some(activity.last_used)
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut activity = self.0.activity();
        activity.uses -= 1;
        activity.last_used = Instant::now();
    }
}

pub struct Occupancy {
    admission: &'static Admission,
    open: Vec<(Weak<Mutex<Activity>>, AbortHandle)>,
}

impl Occupancy {
    pub fn new(admission: &'static Admission) -> Self {
        Self { admission, open: Vec::new() }
    }

    pub fn is_full(&mut self) -> bool {
        self.open.retain(|(place, _)| place.strong_count() > 0);
        self.open.len() >= self.admission.connections
    }

    /// `start` spawns the task that serves the connection.
    pub fn add(&mut self, start: impl FnOnce(Place) -> AbortHandle) {
        let place = Place::new(self.open.len() >= self.admission.connections / 2);
        self.open.push((Arc::downgrade(&place.0), start(place)));
    }

    /// Waits for a connection to end, or to have been idle for long enough to close it. False at
    /// once if all are in use.
    pub async fn make_room(&mut self) -> bool {
        loop {
            // A connection with a request waiting gets to read it first.
            yield_now().await;
            let mut longest_idle: Option<(Instant, usize)> = None;
            for (index, (place, _)) in self.open.iter().enumerate() {
                let Some(place) = place.upgrade().map(Place) else {
                    self.open.swap_remove(index);
                    return true;
                };
                let idle = place.idle_since().map(|since| (since, index));
                longest_idle = longest_idle.into_iter().chain(idle).min();
            }
            let Some((since, index)) = longest_idle else { return false };
            if since.elapsed() >= self.admission.grace {
                self.open.swap_remove(index).1.abort();
                // The socket closes when its task next runs.
                yield_now().await;
                return true;
            }
            sleep(RECHECK).await;
        }
    }
}
