//! Local mode's allocator, and its other outside writers.

use outrigger_gameserver::*;
use serde_json::{Value, json};

use crate::world::*;

fn local(like_cluster: bool, overrides: Value) -> World {
    World::with(overrides, |policy| {
        (policy.mode, policy.like_cluster) = (Mode::Local, like_cluster)
    })
}

fn allocate(world: &mut World, spec: Value) -> Result<Vec<String>, AllocationError> {
    world.machine.allocate_from_outside(&serde_json::from_value(spec).unwrap(), world.now)
}

fn events(world: &mut World) -> usize {
    world.notices().iter().filter(|notice| matches!(notice, Notice::Stored(_))).count()
}

#[test]
fn every_part_of_an_allocation_is_one_event() {
    let mut world = local(false, json!({}));
    let spec = json!({
        "scheduling": "Packed",
        "metadata": {"labels": {"example.com/mode": "ctf"}, "annotations": {"map": "dust II"}},
        "counters": {"rooms": {"action": "Increment", "amount": 11, "capacity": 20}},
        "lists": {"seats": {"addValues": ["b", "c", "c"], "deleteValues": ["a"], "capacity": 3}},
    });
    assert_eq!(allocate(&mut world, spec), Ok(vec![]));
    assert_eq!(events(&mut world), 1);
    let GameServer { metadata, status, .. } = &**world.machine.stored();
    assert_eq!(status.state, State::Allocated);
    assert_eq!(metadata.labels["example.com/mode"], "ctf");
    assert_eq!(metadata.annotations["map"], "dust II");
    assert_eq!(metadata.annotations[LAST_ALLOCATED], "2030-01-01T00:00:00.25Z");
    assert_eq!(status.counters["rooms"], Counter { count: 12, capacity: 20 });
    assert_eq!(status.lists["seats"], List { capacity: 3, values: strings(&["b", "c"]) });
}

#[test]
fn an_action_that_does_not_fit_warns_and_the_allocation_stands() {
    let by = |action, amount: i64| json!({"action": action, "amount": amount});
    for (spec, warning, count, seats) in [
        (json!({"counters": {"rooms": by("Increment", i64::MAX)}}), "to 10", 10, "ab"),
        (json!({"counters": {"rooms": by("Decrement", 2)}}), "from -1 to 0", 0, "ab"),
        (json!({"counters": {"room": by("Increment", 1)}}), "no counter \"room\"", 1, "ab"),
        (json!({"lists": {"seat": {"capacity": 1}}}), "no list \"seat\"", 1, "ab"),
        (json!({"lists": {"seats": {"capacity": 1001}}}), "kept its capacity", 1, "ab"),
        (json!({"lists": {"seats": {"capacity": 1}}}), "lost 1 from \"b\"", 1, "a"),
        // Adding comes first, so a deletion makes no room for it.
        (
            json!({"lists": {"seats": {"addValues": ["c", "d", "e"], "deleteValues": ["a"]}}}),
            "lost 1 from \"e\"",
            1,
            "bcd",
        ),
    ] {
        let mut world = local(true, json!({}));
        let warnings = allocate(&mut world, spec).unwrap().join("\n");
        assert!(warnings.contains(warning), "{warnings}");
        let status = &world.machine.stored().status;
        assert_eq!(status.state, State::Allocated);
        assert_eq!(status.counters["rooms"].count, count);
        assert_eq!(status.lists["seats"].values.concat(), seats);
    }
}

#[test]
fn an_invalid_allocation_names_its_fault_and_changes_nothing() {
    let select = |selector| json!({"selectors": [selector]});
    for (spec, cause) in [
        (json!({"metadata": {"labels": {"a b": "c"}}}), "label key \"a b\""),
        (json!({"metadata": {"labels": {"Example.com/a": "c"}}}), "label key"),
        (json!({"metadata": {"labels": {"a": "b c"}}}), "label value \"b c\""),
        (json!({"metadata": {"annotations": {"a/b/c": ""}}}), "annotation key"),
        (json!({"metadata": {"annotations": {"a": "x".repeat(300_000)}}}), "256 KiB"),
        (json!({"lists": {"seats": {"addValues": ["x".repeat(2 << 20)]}}}), "limit"),
        (json!({"counters": {"rooms": {"amount": 1}}}), "both action and amount"),
        (json!({"counters": {"rooms": {"capacity": -1}}}), "negative"),
        (json!({"lists": {"seats": {"capacity": -1}}}), "negative"),
        (select(json!({"counters": {"rooms": {"minCount": 3, "maxCount": 2}}})), "below its"),
        (select(json!({"matchExpressions": [{"key": "a", "operator": "In"}]})), "must have values"),
    ] {
        let mut world = local(false, json!({}));
        let error = allocate(&mut world, spec).unwrap_err();
        assert!(matches!(error, AllocationError::Invalid(_)));
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(events(&mut world), 0);
    }
}

#[test]
fn only_ready_and_allocated_can_be_allocated_but_plain_local_mode_just_warns() {
    for state in
        ["Scheduled", "RequestReady", "Ready", "Reserved", "Allocated", "Unhealthy", "Shutdown"]
    {
        let is_allocatable = matches!(state, "Ready" | "Allocated");
        let object = json!({"status": {"state": state}});
        let strict = allocate(&mut local(true, object.clone()), json!({}));
        assert_eq!(strict.is_ok(), is_allocatable, "{state}");
        let warnings = allocate(&mut local(false, object), json!({})).unwrap();
        assert_eq!(warnings.is_empty(), is_allocatable, "{state}");
    }
    let mut world = local(true, json!({}));
    world.machine.delete(world.now);
    let deleted = AllocationError::UnAllocated("the server is being deleted".into());
    assert_eq!(allocate(&mut world, json!({})), Err(deleted));
}

#[test]
fn a_selector_says_what_the_server_fails_on() {
    let test = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "mode", "operator": operator, "values": values}]});
    let (rooms, seats) =
        (|of| json!({"counters": {"rooms": of}}), |of| json!({"lists": {"seats": of}}));
    for (selector, mismatch) in [
        (json!({"matchLabels": {"mode": "ctf"}}), None),
        (json!({"matchLabels": {"mode": "duel"}}), Some("is \"ctf\", not \"duel\"")),
        (test("In", &["ctf"]), None),
        (test("NotIn", &["ctf"]), Some("fails NotIn")),
        (test("Exists", &[]), None),
        (test("DoesNotExist", &[]), Some("fails DoesNotExist")),
        (json!({"gameServerState": "Allocated"}), Some("gameServerState is Allocated")),
        (rooms(json!({"minCount": 1, "maxCount": 1, "minAvailable": 9})), None),
        (rooms(json!({"minCount": 2})), Some("a count of 1, below 2")),
        (rooms(json!({"maxAvailable": 8})), Some("room for 9, above 8")),
        (seats(json!({"containsValue": "a", "minAvailable": 2})), None),
        (seats(json!({"containsValue": "z"})), Some("no value \"z\"")),
        (seats(json!({"minAvailable": 3})), Some("room for 2, below 3")),
        (json!({"players": {"minAvailable": 2}}), None),
        (json!({"players": {"minAvailable": 3}}), Some("players have room for 2")),
        (json!({"lists": {"other": {}}}), Some("no list \"other\"")),
    ] {
        let never = json!({"matchLabels": {"absent": ""}});
        for spec in [
            json!({"selectors": [never, selector]}),
            json!({"preferred": [selector], "required": never}),
        ] {
            let mut world = local(true, json!({"metadata": {"labels": {"mode": "ctf"}}}));
            let error = allocate(&mut world, spec).err().map(|error| error.to_string());
            assert_eq!(error.is_some(), mismatch.is_some(), "{selector}: {error:?}");
            assert!(error.zip(mismatch).is_none_or(|(error, text)| error.contains(text)));
        }
    }
}

#[test]
fn the_games_batched_writes_land_on_top_of_an_allocation() {
    let mut world = local(true, json!({}));
    for _ in 0..2 {
        world.machine.update_counter("rooms", add(1)).unwrap();
        world.run(seconds(0));
    }
    assert_eq!(world.machine.pending_changes(), 1);
    allocate(&mut world, json!({"counters": {"rooms": {"action": "Increment", "amount": 4}}}))
        .unwrap();
    assert_eq!(world.machine.stored().status.counters["rooms"].count, 6);
    world.run(seconds(1));
    assert_eq!(world.machine.stored().status.counters["rooms"].count, 7);
}

#[test]
fn metadata_is_edited_all_or_nothing() {
    let mut world = local(false, json!({"metadata": {"labels": {"old": "1"}}}));
    let mut edit = |edit| {
        let edit: MetadataEdit = serde_json::from_value(edit).unwrap();
        world.machine.edit_metadata(&edit, world.now)
    };
    assert!(edit(json!({"labels": {"good": "1", "-bad": "1"}})).is_err());
    edit(json!({"labels": {"old": null, "new": ""}, "annotations": {"A.b/c": "d e"}})).unwrap();
    assert_eq!(events(&mut world), 1);
    let metadata = &world.machine.stored().metadata;
    assert_eq!(metadata.labels.keys().collect::<Vec<_>>(), ["new"]);
    assert_eq!(metadata.annotations["A.b/c"], "d e");
}
