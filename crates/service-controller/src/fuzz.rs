//! This crate's targets of `cargo xtask fuzz`. Each takes any bytes, and panics if a parser does or
//! if a promise is broken.
#![allow(clippy::unwrap_used)]

use clap::Parser;
use jiff::Timestamp;
use outrigger_load_balancer::{Family, Ingress, IpMode};
use outrigger_provider_pool::{AddressRange, Allocator};
use serde_json::{Value, json};

use crate::Options;
use crate::nodes::Node;
use crate::scope::Scope;
use crate::service::status::{self, Outcome};
use crate::service::{Service, Wish};

type Target = (&'static str, fn(&[u8]));

pub const TARGETS: &[Target] = &[("controller-flags", flags), ("service", service)];

#[derive(Parser)]
struct Flags {
    #[arg(long, value_delimiter = ',')]
    address_pool: Vec<AddressRange>,
    #[command(flatten)]
    controller: Options,
    #[command(flatten)]
    gateway: outrigger_provider_gateway::Options,
}

/// An argument on each line. Any accepted pool has an address to give, and any class valid names.
fn flags(input: &[u8]) {
    let arguments = String::from_utf8_lossy(input);
    let arguments = ["service-controller"].into_iter().chain(arguments.lines());
    let Ok(Flags { address_pool, controller, .. }) = Flags::try_parse_from(arguments) else {
        return;
    };
    let Scope { finalizer, lease, .. } = Scope::new(controller.load_balancer_class.as_deref());
    assert!(finalizer.split_once('/').unwrap().1.len() <= 63, "{finalizer}");
    assert!(lease.chars().all(|symbol| matches!(symbol, 'a'..='z' | '0'..='9' | '-')), "{lease}");
    for family in address_pool.iter().map(AddressRange::family) {
        let name = if family == Family::V4 { "IPv4" } else { "IPv6" };
        let ports = json!([{"protocol": "UDP", "port": 7777}]);
        let object =
            json!({"spec": {"type": "LoadBalancer", "ipFamilies": [name], "ports": ports}});
        let spec = read(&object).unwrap().as_existing().spec.unwrap();
        let given = Allocator::new(&address_pool).assign(&spec).unwrap().addresses[0];
        assert!(address_pool.iter().any(|range| range.contains(given)), "{given}");
    }
}

/// A Service, or a Node. One status patch brings a Service to rest, with its addresses on record.
fn service(input: &[u8]) {
    let Ok(mut object @ Value::Object(_)) = serde_json::from_slice(input) else { return };
    drop(serde_json::from_value(object.clone()).map(Node::read));
    let Some(service) = read(&object) else { return };
    let mut pool = Allocator::new(&["192.0.2.0/29", "2001:db8::/125"].map(|r| r.parse().unwrap()));
    pool.restore(&[service.as_existing()]);
    let assigned = match &service.wish {
        Wish::Balancer(spec) => pool.assign(spec).map_err(|error| error.to_string()),
        Wish::Invalid(message) => Err(message.clone()),
        Wish::Nothing => return,
    };
    let addresses = assigned.as_ref().map(|it| it.addresses.clone()).unwrap_or_default();
    let ingress: Vec<_> = addresses.iter().map(|at| Ingress::Ip(*at, IpMode::Vip)).collect();
    let problem = assigned.as_ref().err().map(|message| ("Invalid", message.as_str()));
    let outcome = Outcome { ingress: Some(&ingress), problem };

    let patch = status::patch(&service, &outcome, Timestamp::UNIX_EPOCH).unwrap_or_default();
    for (field, value) in patch["status"].as_object().into_iter().flatten() {
        object["status"][field] = value.clone();
    }
    let patched = read(&object).unwrap();
    assert_eq!(status::patch(&patched, &outcome, Timestamp::MAX), None);
    assert_eq!(status::recorded_addresses(&patched), addresses);
}

fn read(object: &Value) -> Option<Service> {
    // serde takes an array for a struct too, but the API server sends none.
    let object = Some(object).filter(|object| !object["status"].is_array())?;
    Some(Service::read(serde_json::from_value(object.clone()).ok()?, &Scope::new(None)))
}

#[test]
fn every_saved_input_passes() -> anyhow::Result<()> {
    outrigger_testbed::replay_fuzz_inputs(env!("CARGO_MANIFEST_DIR"), TARGETS)
}
