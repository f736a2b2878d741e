//! Builds the simulations optimised, and runs them.

use std::num::NonZeroU64;

use clap::ValueEnum;
use xshell::{Cmd, Shell, cmd};

#[derive(clap::Args)]
pub struct Args {
    /// Every subject if none is named
    subject: Option<Subject>,
    /// How many schedules to run for each subject; 1 also prints the steps
    #[arg(long, default_value = "100000")]
    schedules: NonZeroU64,
    /// The first schedule's seed; each later one has the next number
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Subject {
    /// The sidecar's state machine
    Sidecar,
}

impl Subject {
    /// What selects its binary.
    fn cargo_args(self) -> &'static [&'static str] {
        match self {
            Self::Sidecar => &["--package=outrigger-simulation", "--bin=simulate-sidecar"],
        }
    }
}

pub fn run(sh: &Shell, args: &Args) -> anyhow::Result<()> {
    let subjects = args.subject.as_ref().map_or(Subject::value_variants(), std::slice::from_ref);
    for &subject in subjects {
        simulation(sh, subject, args).run()?;
    }
    Ok(())
}

fn simulation<'a>(sh: &'a Shell, subject: Subject, args: &Args) -> Cmd<'a> {
    let flags = [format!("--schedules={}", args.schedules), format!("--seed={}", args.seed)];
    let binary = subject.cargo_args();
    cmd!(sh, "cargo run --locked --profile=simulation {binary...} -- {flags...}")
}
