//! The targets of `cargo xtask fuzz`, which builds this binary with libFuzzer in place of `main`.
//! Each takes any bytes, and panics if a parser does or if a promise is broken.
#![allow(clippy::unwrap_used)]

mod files;
mod requests;

use clap::Parser;
use outrigger_gameserver::{GameServer, Machine};

use crate::calls::Format;
use crate::config::Config;
use crate::sidecar::Sidecar;
use crate::view::View;

type Target = fn(&[u8]);

/// Each has a folder of inputs in `fuzz/`: some to start from, and every finding.
const TARGETS: [(&str, Target); 7] = [
    ("allocation", files::allocation),
    ("flags", files::flags),
    ("grpc", requests::grpc),
    ("json", requests::json),
    ("manifest", files::manifest),
    ("rest", requests::rest),
    ("watch", files::watch),
];

#[cfg(fuzzer)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static CHOSEN: std::sync::LazyLock<Target> = std::sync::LazyLock::new(|| {
        let chosen = std::env::var("FUZZ_TARGET").unwrap();
        TARGETS.iter().find(|(name, _)| *name == chosen).unwrap().1
    });
    CHOSEN(input);
});

thread_local! {
    static CONFIG: Config =
        Config::parse_from(["sdk-server", "--local", "--feature-gates=PlayerTracking=true"]);
}

fn built_in() -> GameServer {
    use crate::local::objects::{Identity, built_in};
    CONFIG.with(|config| built_in(&Identity::new(config)))
}

fn serving(object: GameServer) -> Sidecar {
    let sidecar = Sidecar::new(CONFIG.with(Config::policy), None);
    sidecar.start(object);
    sidecar
}

fn desired(sidecar: &Sidecar) -> GameServer {
    sidecar.update(|machine, _| machine.desired().clone()).unwrap()
}

/// Whatever object the sidecar has come to hold, it can show it, check its health and reserve it.
fn exercise(sidecar: &Sidecar) {
    let view = View::new(desired(sidecar).into(), sidecar.policy());
    serde_json::from_slice::<serde_json::Value>(&view.event_line()).unwrap();
    let decoded: outrigger_proto::sdk::GameServer =
        prost::Message::decode(view.encoded(Format::Protobuf)).unwrap();
    assert_eq!(decoded, view.message());
    sidecar.probe();
    sidecar.ping();
    sidecar.update(|machine, now| machine.reserve(1, now).map(|()| machine.next_request(now)));
    sidecar.update(Machine::terminate);
    sidecar.metrics();
}

#[test]
fn every_saved_input_passes() -> anyhow::Result<()> {
    outrigger_testbed::replay_fuzz_inputs(env!("CARGO_MANIFEST_DIR"), &TARGETS)
}
