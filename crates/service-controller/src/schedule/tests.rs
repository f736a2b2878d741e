//! The schedule on a simulated clock.

use outrigger_load_balancer::{Error, Ingress, IpMode};
use serde_json::{Value, json};

use super::*;
use crate::plan::{Applied, Problem};

struct World {
    schedule: Schedule,
    now: Instant,
}

/// A Service as it is once served.
fn served(uid: &str, version: u32) -> Service {
    let condition = |r#type: &str, reason: &str, message: &str| json!({"type": format!("outrigger.dev/{type}"), "status": "True", "reason": reason, "message": message, "lastTransitionTime": "then"});
    let conditions = [
        condition("LoadBalancerReady", "Ready", ""),
        condition("AddressesAssigned", "Assigned", "10.0.0.1"),
    ];
    Service::example(
        uid,
        version,
        json!({
            "metadata": {"finalizers": ["service.kubernetes.io/load-balancer-cleanup"]},
            "status": {"conditions": conditions, "loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}},
        }),
    )
}

impl World {
    fn new(concurrency: usize) -> Self {
        Self { schedule: Schedule::new(concurrency), now: Instant::now() }
    }

    fn apply(&mut self, uid: &str, version: u32, changes: Value) {
        self.schedule.observe(Change::Applied(Service::example(uid, version, changes)));
    }

    fn start(&mut self) -> Option<Job> {
        self.schedule.start(self.now)
    }

    fn finish(&mut self, job: Job, next: Next) {
        self.schedule.finish(Finished { job, next, frees: next == Next::Forget }, self.now);
    }

    fn succeed(&mut self, mut job: Job) {
        let Wish::Balancer(spec) = job.service.as_ref().unwrap().wish.clone() else { panic!() };
        let ingress = vec![Ingress::Ip([10, 0, 0, 1].into(), IpMode::Vip)];
        job.record.applied = Some(Applied { spec: Some(spec), backends: Some([].into()), ingress });
        self.finish(job, Next::Rest);
    }

    fn serve(&mut self, uid: &str) {
        self.schedule.observe(Change::Applied(served(uid, 1)));
        let job = self.start().unwrap();
        self.succeed(job);
    }

    /// Fails the next job, and gives the seconds until its retry.
    fn fail(&mut self) -> u64 {
        let mut job = self.start().unwrap();
        job.record.problem = Some(Problem::of(Error::failed("no")));
        self.finish(job, Next::BackOff);
        (self.schedule.deadline().unwrap() - self.now).as_secs()
    }
}

#[test]
fn retries_back_off_from_5_to_300_seconds_and_a_change_starts_again() {
    let mut world = World::new(1);
    world.apply("a", 1, json!({}));
    let pauses = [(); 40].map(|()| {
        let pause = world.fail();
        world.schedule.sweep();
        world.schedule.backends_changed();
        assert!(world.start().is_none());
        world.now += Duration::from_secs(pause);
        pause
    });
    assert_eq!(pauses[..8], [5, 10, 20, 40, 80, 160, 300, 300]);
    assert_eq!(world.fail(), 300);
    world.apply("a", 2, json!({"spec": {"sessionAffinity": "ClientIP"}}));
    assert_eq!(world.fail(), 5);
}

#[test]
fn a_change_during_a_job_waits_for_it() {
    let mut world = World::new(4);
    world.apply("a", 1, json!({}));
    let job = world.start().unwrap();
    world.apply("a", 2, json!({"spec": {"sessionAffinity": "ClientIP"}}));
    world.schedule.backends_changed();
    assert!(world.start().is_none());
    world.finish(job, Next::WhenChanged);
    assert_eq!(world.start().unwrap().service.unwrap().version, "2");
    assert!(world.start().is_none());
}

#[test]
fn the_echo_of_our_own_writes_causes_no_work_whenever_it_comes() {
    for echoes_in_time in 0..=2 {
        let mut world = World::new(1);
        world.apply("a", 1, json!({}));
        let mut job = world.start().unwrap();
        let writes = || [Service::example("a", 2, json!({})), served("a", 3)];
        writes().into_iter().for_each(|written| job.wrote(written));
        let mut echoes = writes().into_iter().map(Change::Applied);
        echoes.by_ref().take(echoes_in_time).for_each(|echo| world.schedule.observe(echo));
        world.succeed(job);
        echoes.for_each(|echo| world.schedule.observe(echo));
        assert!(world.start().is_none(), "with {echoes_in_time} in time");
    }
}

#[test]
fn a_new_service_finds_a_slot_during_a_sweep() {
    let mut world = World::new(16);
    (0..100).for_each(|index| world.serve(&index.to_string()));
    world.schedule.sweep();
    let sweeping: Vec<_> = std::iter::from_fn(|| world.start()).collect();
    assert_eq!(sweeping.iter().filter(|job| job.is_sweep).count(), 12);
    world.apply("new", 1, json!({}));
    assert_eq!(world.start().unwrap().uid.as_str(), "new");
}

#[test]
fn a_blocked_service_wakes_when_anything_is_freed_even_during_its_job() {
    for is_freed_first in [false, true] {
        let mut world = World::new(4);
        world.serve("holder");
        world.apply("waiter", 1, json!({}));
        let waiter = world.start().unwrap();
        world.schedule.observe(Change::Deleted(served("holder", 2)));
        let mut jobs = [(waiter, Next::WhenFreed), (world.start().unwrap(), Next::Forget)];
        if is_freed_first {
            jobs.reverse();
        }
        jobs.into_iter().for_each(|(job, next)| world.finish(job, next));
        assert_eq!(world.start().unwrap().uid.as_str(), "waiter");
    }
}

#[test]
fn a_fight_over_a_status_slows_to_a_few_writes_a_sweep() {
    let mut world = World::new(1);
    world.serve("a");
    let mut fight = |versions: std::ops::Range<u32>| {
        let repaired = versions.filter(|version| {
            world.apply("a", *version, json!({}));
            world.start().map(|job| world.succeed(job)).is_some()
        });
        let repairs = repaired.count();
        world.schedule.sweep();
        repairs
    };
    assert_eq!([fight(2..50), fight(50..99)], [3, 3]);
}

#[test]
fn a_service_missing_from_a_new_list_is_cleaned_up_but_a_known_one_is_no_orphan() {
    let mut world = World::new(4);
    world.serve("stays");
    world.serve("goes");
    assert!(!world.schedule.adopt_orphan(Uid::new("stays")));
    world.schedule.observe(Change::Listed(vec![served("stays", 1)]));
    let job = world.start().unwrap();
    assert_eq!((job.uid.as_str(), job.service.is_none()), ("goes", true));
    world.finish(job, Next::Forget);
    assert!(world.start().is_none());
    assert_eq!(world.schedule.known().collect::<Vec<_>>(), [&Uid::new("stays")]);
}
