use outrigger_load_balancer::{Existing, Family, Protocol, Spec};
use outrigger_provider_pool::Allocator;

use crate::{allocator, spec};

/// The addresses, or the error with its kind.
fn assign(allocator: &mut Allocator, spec: &Spec) -> String {
    match allocator.assign(spec) {
        Ok(assigned) => format!("{:?}", assigned.addresses),
        Err(error) => format!("{:?}: {error}", error.kind()),
    }
}

fn requesting(id: &str, address: &str) -> Spec {
    let mut spec = spec(id, 1);
    spec.requested_addresses = vec![address.parse().unwrap()];
    spec
}

fn sharing(id: &str, port: u16) -> Spec {
    let mut spec = spec(id, port);
    spec.sharing_key = Some("key".into());
    spec
}

fn found(spec: &Spec, recorded: &str, shown: &str) -> Existing {
    let mut found = Existing::new(spec.service.clone(), Some(spec.clone().into()));
    found.recorded = recorded.parse().into_iter().collect();
    found.shown = shown.parse().into_iter().collect();
    found
}

#[test]
fn an_address_is_free_only_once_its_service_no_longer_shows_it() {
    let (mut pool, a, b) = (allocator("10.0.0.1"), spec("a", 1), spec("b", 1));
    assert_eq!(assign(&mut pool, &a), "[10.0.0.1]");
    assert!(!pool.published(&a.service.uid));
    pool.withdraw(&a.service.uid);
    assert!(assign(&mut pool, &b).starts_with("Blocked: the address pool is exhausted"));
    assert!(pool.published(&a.service.uid));
    assert_eq!(assign(&mut pool, &b), "[10.0.0.1]");
}

#[test]
fn a_freed_address_is_the_last_to_be_given_again() {
    let (mut pool, a) = (allocator("10.0.0.1-10.0.0.2"), spec("a", 1));
    assign(&mut pool, &a);
    pool.withdraw(&a.service.uid);
    pool.published(&a.service.uid);
    assert_eq!(assign(&mut pool, &spec("b", 1)), "[10.0.0.2]");
    assert_eq!(assign(&mut pool, &spec("c", 1)), "[10.0.0.1]");
}

#[test]
fn a_request_is_honoured_or_changes_nothing() {
    let mut pool = allocator("10.0.0.0/24");
    assert_eq!(assign(&mut pool, &requesting("a", "10.0.0.7")), "[10.0.0.7]");
    assert_eq!(assign(&mut pool, &spec("b", 1)), "[10.0.0.1]");
    for (id, address, outcome) in [
        ("b", "10.0.0.7", "Blocked: 10.0.0.7 is taken by the Service a"),
        ("other/c", "10.0.0.7", "Blocked: 10.0.0.7 is taken by a Service of another namespace"),
        ("b", "10.9.9.9", "Refused: 10.9.9.9 is not in the address pool"),
    ] {
        assert_eq!(assign(&mut pool, &requesting(id, address)), outcome);
    }
    assert_eq!(assign(&mut pool, &spec("b", 1)), "[10.0.0.1]");
}

#[test]
fn a_missing_family_is_refused_unless_it_is_only_preferred() {
    let mut dual = spec("a", 1);
    dual.families = vec![Family::V6, Family::V4];
    assert_eq!(assign(&mut allocator("10.0.0.1,fd00::/64"), &dual), "[fd00::1, 10.0.0.1]");
    let mut pool = allocator("10.0.0.1");
    assert_eq!(assign(&mut pool, &dual), "Refused: the address pool has no IPv6 range");
    dual.one_family_suffices = true;
    assert_eq!(assign(&mut pool, &dual), "[10.0.0.1]");
}

#[test]
fn sharing_needs_one_key_one_namespace_and_distinct_ports() {
    let mut pool = allocator("10.0.0.0/24");
    assert_eq!(assign(&mut pool, &sharing("a", 1)), "[10.0.0.1]");
    assert_eq!(assign(&mut pool, &sharing("b", 2)), "[10.0.0.1]");
    assert_eq!(assign(&mut pool, &sharing("other/c", 3)), "[10.0.0.2]");
    let clash = "Blocked: UDP 1 on 10.0.0.1 is taken by the Service a";
    assert_eq!(assign(&mut pool, &sharing("d", 1)), clash);
    assert_eq!(assign(&mut pool, &sharing("b", 1)), clash);
    let mut tcp = sharing("d", 1);
    tcp.ports[0].protocol = Protocol::Tcp;
    assert_eq!(assign(&mut pool, &tcp), "[10.0.0.1]");

    // The one that leaves the group moves.
    assert_eq!(assign(&mut pool, &spec("a", 1)), "[10.0.0.3]");
    assert_eq!(assign(&mut pool, &sharing("b", 2)), "[10.0.0.1]");
}

#[test]
fn a_restart_trusts_our_record_before_a_status() {
    let [thief, owner, migrated, foreign, shrunk] = ["a", "b", "c", "d", "e"].map(|id| spec(id, 1));
    let (mut pool, waiting) = (allocator("10.0.0.0/24"), requesting("f", "10.0.0.1"));
    pool.restore(&[
        found(&thief, "", "10.0.0.7"),
        found(&owner, "10.0.0.7", ""),
        found(&migrated, "", "10.0.0.8"),
        found(&foreign, "", "10.9.9.9"),
        found(&shrunk, "10.5.5.5", "10.5.5.5"),
        found(&waiting, "", ""),
    ]);
    let given = [thief, owner, migrated, foreign, shrunk, waiting].map(|it| assign(&mut pool, &it));
    assert_eq!(given.concat(), "[10.0.0.2][10.0.0.7][10.0.0.8][10.0.0.3][10.5.5.5][10.0.0.1]");
}

#[test]
fn an_old_record_does_not_take_an_address_from_the_service_that_shows_it() {
    let specs = [spec("returned", 1), sharing("wiped", 1), sharing("holder", 2)];
    let mut pool = allocator("10.0.0.0/24");
    pool.restore(&[
        found(&specs[0], "10.0.0.7", ""),
        found(&specs[1], "10.0.0.7", ""),
        found(&specs[2], "10.0.0.7", "10.0.0.7"),
    ]);
    assert_eq!(pool.addresses(&specs[0].service.uid), None);
    let given = specs.map(|spec| assign(&mut pool, &spec));
    assert_eq!(given, ["[10.0.0.1]", "[10.0.0.7]", "[10.0.0.7]"]);
}

#[test]
fn a_group_that_broke_up_while_no_controller_ran_is_sorted_out() {
    let specs = [spec("left", 1), sharing("stayed", 2), sharing("clashes", 2)];
    let mut pool = allocator("10.0.0.0/24");
    pool.restore(&specs.each_ref().map(|spec| found(spec, "10.0.0.7", "10.0.0.7")));
    assert_eq!(
        specs.map(|spec| assign(&mut pool, &spec)),
        ["[10.0.0.1]", "[10.0.0.7]", "Blocked: UDP 2 on 10.0.0.7 is taken by the Service stayed"]
    );
}
