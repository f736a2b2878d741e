//! Builds the sidecar as a libFuzzer program, and runs its targets for a time.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

use crate::tools;

/// One folder of inputs for each target. `cargo test` runs them all.
const INPUTS: &str = "crates/sdk-server/fuzz";
/// What cargo-fuzz passes, less the sanitizer: that needs a nightly compiler, and we have no unsafe code.
const RUSTFLAGS: &str = "--cfg=fuzzer -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Args {
    /// How long to run each target
    #[arg(long, default_value = "60")]
    seconds: std::num::NonZeroU32,
    /// Any of the folders in crates/sdk-server/fuzz; all if none is named
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
}

pub fn run(sh: &Shell, args: &Args) -> anyhow::Result<()> {
    let folders = sh.read_dir(INPUTS)?;
    let known: Vec<_> = folders.iter().filter_map(|path| path.file_name()?.to_str()).collect();
    for target in &args.targets {
        ensure!(known.contains(&&**target), "{target} is not one of {}", known.join(", "));
    }
    tools::find(sh, "c++").context("libFuzzer is built from source: install a C++ compiler")?;
    // With a target named, build scripts and macros are not instrumented.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    cmd!(sh, "cargo build --locked --profile fuzz --target {host} --package outrigger-sdk-server")
        .env("RUSTFLAGS", RUSTFLAGS)
        .run()?;
    let fuzzer = crate::target_dir().join(host).join("fuzz/sdk-server");

    let is_chosen =
        |name: &&str| args.targets.is_empty() || args.targets.iter().any(|one| one == name);
    let mut failed = Vec::new();
    for target in known.into_iter().filter(is_chosen) {
        let corpus = sh.create_dir(crate::target_dir().join("fuzz-corpus").join(target))?;
        let seconds = args.seconds.to_string();
        // A finding is saved among the inputs, where it is a failing test until it is fixed.
        let run =
            cmd!(sh, "{fuzzer} {corpus} {INPUTS}/{target} -artifact_prefix={INPUTS}/{target}/")
                .arg(format!("-max_total_time={seconds}"))
                .args([
                    "-timeout=10",
                    "-rss_limit_mb=1024",
                    "-verbosity=0",
                    "-print_final_stats=1",
                ]);
        if run.env("FUZZ_TARGET", target).run().is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "see the new inputs in {INPUTS} for {}", failed.join(", "));
    Ok(())
}
