//! `sdk-server`: the sidecar that a game tells its state, health, metadata, counters and lists.
//!
//! The rules are in `outrigger-gameserver`. This crate connects them to sockets, a clock and a
//! store, all on one thread.
#![cfg_attr(fuzzer, no_main, allow(dead_code))]

mod app;
mod calls;
mod cluster;
mod config;
mod console;
#[cfg(any(test, fuzzer))]
mod fuzz;
mod game;
mod grpc;
mod journal;
mod local;
mod metrics;
mod net;
mod probe;
mod remote;
mod report;
mod rest;
mod sidecar;
mod status;
mod transcript;
mod view;
mod watchers;

use std::process::ExitCode;

/// A gRPC call makes dozens of small allocations, at which musl's own allocator is slow.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> ExitCode {
    let config = config::Config::from_args();
    outrigger_k8s::logging::init(env!("CARGO_CRATE_NAME"), config.log_level.as_deref());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // Only name lookups and kubeconfig credential plugins block.
        .max_blocking_threads(2)
        .build();
    let result = runtime.map_err(app::Error::Setup).and_then(|runtime| {
        let result = match &config.command {
            Some(command) => Ok(runtime.block_on(Box::pin(remote::run(command)))),
            None => runtime.block_on(app::run(config)),
        };
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        tracing::error!("{}", outrigger_k8s::describe(&error));
        error.exit_code()
    })
}
