//! Schemathesis, which makes requests from the OpenAPI file and checks a local sidecar's replies.

use std::path::PathBuf;

use xshell::{Shell, cmd};

use crate::tools;

const FOLDER: &str = "crates/sdk-server/tests/schemathesis";

#[derive(clap::Args)]
pub struct Args {
    /// How many random requests to make for each operation
    #[arg(long, default_value = "500")]
    examples: u32,
    /// The same seed gives the same requests
    #[arg(long, default_value = "1")]
    seed: u64,
}

/// What `cargo xtask test` runs.
pub const SHORT: Args = Args { examples: 5, seed: 1 };

pub fn prepare(sh: &Shell) -> anyhow::Result<PathBuf> {
    tools::venv(sh, "schemathesis", format!("{FOLDER}/requirements.txt").as_ref())
}

pub fn run(sh: &Shell, args: &Args) -> anyhow::Result<()> {
    let (bin, root) = (prepare(sh)?, crate::root());
    // These flags select the features that the tests use, so no dependency is built twice.
    cmd!(sh, "cargo build --workspace --examples --bin=sdk-server").run()?;
    let sidecar = crate::target_dir().join("debug/sdk-server");
    // Schemathesis leaves files where it runs.
    let scratch = sh.create_temp_dir()?;
    let _in_scratch = sh.push_dir(scratch.path());
    let sidecar = cmd!(sh, "{sidecar} --local --grpc-port=0 --http-port=0 --log-level=Error")
        .args(["--address=127.0.0.1", "--feature-gates=PlayerTracking=true"])
        .env("no_proxy", "127.0.0.1");
    // The sidecar runs it as it would a game: it gets the port, and gives the exit code.
    let run = sidecar
        .arg("--")
        .arg(bin.join("schemathesis"))
        .arg("--config-file")
        .arg(root.join(FOLDER).join("schemathesis.toml"))
        .arg("run")
        .arg(root.join("sdks/openapi/sdk.openapi.json"))
        .args([format!("--max-examples={}", args.examples), format!("--seed={}", args.seed)]);
    Ok(run.run()?)
}
