//! The entry point of `cargo xtask fuzz`, for the targets of the controller and its providers.
#![allow(clippy::unwrap_used)]

use std::sync::LazyLock;

static CHOSEN: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap().as_str() {
        "aws" => outrigger_provider_aws::fuzz::annotations,
        #[cfg(target_os = "linux")]
        "netlink" => outrigger_provider_gateway::fuzz::netlink,
        #[cfg(target_os = "linux")]
        "rules" => outrigger_provider_gateway::fuzz::rules,
        other => {
            let targets = outrigger_service_controller::fuzz::TARGETS;
            targets.iter().find(|(name, _)| *name == other).unwrap().1
        }
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
