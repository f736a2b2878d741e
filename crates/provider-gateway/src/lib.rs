//! The `gateway` provider: this host takes each Service's addresses, and its kernel forwards their
//! traffic to the Nodes' node ports.
//!
//! Calls and health checks only change what is wanted (`wanted`). One thread (`worker`) makes the
//! kernel match it (`host`), so changes that arrive together share a transaction. Nothing is undone
//! when the process ends, and the next one reads back what it finds (`rules`).

#[cfg(target_os = "linux")]
mod linux;
mod options;

use outrigger_load_balancer::{Error, Owner, Provider, Result};
use outrigger_provider_pool::AddressRange;

#[cfg(all(fuzzer, target_os = "linux"))]
pub use linux::fuzz;
pub use options::Options;

/// Checks that this host can be a gateway, and gives a provider for the calling thread's network
/// namespace. It changes nothing until it leads or stands by.
pub fn new(
    options: &Options,
    pool: &[AddressRange],
    owner: &Owner,
) -> Result<impl Provider + use<>> {
    #[cfg(target_os = "linux")]
    return linux::Gateway::new(options, pool, owner).map_err(Error::from);

    #[cfg(not(target_os = "linux"))]
    {
        let _ = (options, pool, owner);
        Err::<outrigger_provider_pool::Pool, _>(Error::failed("the gateway provider needs Linux"))
    }
}
