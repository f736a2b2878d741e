use std::time::Duration;

use outrigger_gameserver::*;
use serde_json::{Value, json};

use crate::world::*;

fn like_cluster(overrides: Value) -> World {
    World::with(overrides, |policy| (policy.mode, policy.like_cluster) = (Mode::Local, true))
}

fn unchecked() -> World {
    like_cluster(json!({"spec": {"health": {"disabled": true}}, "status": {"state": "Scheduled"}}))
}

/// Each watch event as its state, its count, and a `!` once it is being deleted.
fn events(world: &mut World) -> Vec<String> {
    let describe = |notice: &Notice| {
        let Notice::Stored(object) = notice else { return None };
        let mark = if object.metadata.deletion_timestamp.is_some() { "!" } else { "" };
        Some(format!("{} {}{mark}", object.status.state, object.status.counters["rooms"].count))
    };
    world.notices().iter().filter_map(describe).collect()
}

#[test]
fn ready_passes_through_request_ready() {
    let mut world = unchecked();
    world.machine.ready().unwrap();
    world.run(seconds(0));
    assert_eq!(events(&mut world), ["RequestReady 1"]);
    world.run(seconds(60));
    assert_eq!(events(&mut world), ["RequestReady 1", "Ready 1"]);
    assert_eq!(world.machine.deadline(), None);
    assert!(world.commits.is_empty(), "nothing goes to an API server");
}

#[test]
fn a_later_state_call_wins_over_the_controller() {
    let mut world = unchecked();
    world.machine.ready().unwrap();
    world.run(seconds(0));
    world.machine.allocate(world.now).unwrap();
    world.run(seconds(60));
    assert_eq!(events(&mut world), ["RequestReady 1", "Allocated 1"]);
}

#[test]
fn writes_are_batched_but_reads_and_flush_do_not_wait() {
    let mut world = unchecked();
    for count in 2..=6 {
        world.machine.update_counter("rooms", add(1)).unwrap();
        world.run(Duration::from_millis(100));
        assert_eq!(world.machine.counter("rooms").unwrap().count, count);
    }
    assert_eq!(events(&mut world), ["Scheduled 2"]);
    world.run(Duration::from_millis(500));
    assert_eq!(events(&mut world), ["Scheduled 2", "Scheduled 6"]);

    world.machine.update_counter("rooms", add(1)).unwrap();
    let point = world.machine.begin_flush();
    world.run(seconds(0));
    assert_eq!(world.machine.finish_flush(point), Some(FlushReport::default()));
    assert_eq!(events(&mut world).last().unwrap(), "Scheduled 7");
}

#[test]
fn missed_pings_make_it_unhealthy_for_good() {
    let mut world = like_cluster(json!({}));
    world.run(seconds(19));
    assert_eq!(events(&mut world), [""; 0]);
    world.run(seconds(1));
    world.machine.ping(world.now.instant);
    world.machine.ready().unwrap();
    world.run(seconds(60));
    assert_eq!(events(&mut world), ["Unhealthy 1"]);
    assert_eq!(world.losses(), ["state: final_state"]);
}

#[test]
fn a_shutdown_server_is_deleted_and_stays_shutdown() {
    let mut world = unchecked();
    world.machine.shutdown().unwrap();
    world.run(seconds(1));
    world.machine.ready().unwrap();
    world.run(seconds(60));
    assert_eq!(events(&mut world), ["Shutdown 1", "Shutdown 1!"]);
    assert_eq!(world.losses(), ["state: final_state"]);
}

#[test]
fn deletion_ends_a_reservation_and_every_state_change() {
    let mut world = unchecked();
    world.machine.reserve(5, world.now).unwrap();
    world.run(seconds(1));
    world.machine.delete(world.now);
    world.run(seconds(60));
    world.machine.delete(world.now);
    world.machine.allocate(world.now).unwrap();
    world.run(seconds(1));
    assert_eq!(events(&mut world), ["Reserved 1", "Reserved 1!"]);
}

#[test]
fn a_reset_starts_over_and_reports_what_it_drops() {
    let mut world = like_cluster(json!({"status": {"state": "Scheduled"}}));
    world.run(seconds(20));
    world.machine.update_counter("rooms", add(3)).unwrap();
    world.machine.reset(parse(&world.store), world.now);
    assert_eq!(world.losses().len(), 1);
    world.machine.ready().unwrap();
    world.run(seconds(19));
    assert_eq!(events(&mut world), ["Unhealthy 1", "Scheduled 1", "RequestReady 1", "Ready 1"]);
}
