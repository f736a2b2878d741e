//! `service-controller`: the controller with the providers that we ship.
#![cfg_attr(fuzzer, no_main, allow(dead_code))]

#[cfg(fuzzer)]
mod fuzzer;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, ValueEnum};
use outrigger_provider_pool::{AddressRange, Pool};
use outrigger_service_controller::{BoxError, Options, Provider, load_balancer::Owner};

/// Gives Kubernetes Services of type LoadBalancer a load balancer, and removes it again
#[derive(Parser)]
#[command(name = "service-controller", version)]
#[command(mut_arg("interface", |arg| arg.required_if_eq("provider", "gateway")))]
struct Cli {
    /// What provides the balancers
    #[arg(long, value_name = "NAME")]
    provider: ProviderName,

    /// Addresses to give out: a CIDR or FIRST-LAST. Repeat it, or put commas between
    #[arg(long, value_name = "RANGE", value_delimiter = ',')]
    #[arg(required_if_eq_any([("provider", "pool"), ("provider", "gateway")]))]
    address_pool: Vec<AddressRange>,

    #[command(flatten)]
    controller: Options,

    #[command(flatten)]
    gateway: outrigger_provider_gateway::Options,

    #[cfg(feature = "aws")]
    #[command(flatten)]
    aws: outrigger_provider_aws::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ProviderName {
    /// Assign addresses from a range that the network routes to the Nodes
    Pool,
    /// Take addresses on this Linux host, and forward their traffic with nftables
    Gateway,
    /// Create AWS Network Load Balancers
    Aws,
}

fn main() -> ExitCode {
    let is_aws_flag = |arg: std::ffi::OsString| arg.as_encoded_bytes().starts_with(b"--aws-");
    if !cfg!(feature = "aws") && std::env::args_os().any(is_aws_flag) {
        exit_without_aws();
    }
    let cli = Cli::parse();
    match cli.provider {
        ProviderName::Pool => serve(cli.controller, async |_| Ok(Pool::new(&cli.address_pool))),
        ProviderName::Gateway => serve(cli.controller, async |owner| {
            Ok(outrigger_provider_gateway::new(&cli.gateway, &cli.address_pool, &owner)?)
        }),
        #[cfg(feature = "aws")]
        ProviderName::Aws => serve(cli.controller, async |owner| {
            Ok(outrigger_provider_aws::Aws::new(&cli.aws, &owner).await?)
        }),
        #[cfg(not(feature = "aws"))]
        ProviderName::Aws => exit_without_aws(),
    }
}

fn exit_without_aws() -> ! {
    let message = "this build has no aws provider: use a release, or build with `--features aws`";
    Cli::command().error(clap::error::ErrorKind::InvalidValue, message).exit()
}

fn serve<P: Provider + 'static>(
    options: Options,
    provider: impl AsyncFnOnce(Owner) -> Result<P, BoxError>,
) -> ExitCode {
    outrigger_service_controller::main(env!("CARGO_CRATE_NAME"), options, provider)
}
