//! The provider's side of each call: change what is wanted, then wait for the kernel to have it.

mod flows;
mod health;
mod host;
mod kernel;
mod plan;
mod preflight;
mod rules;
mod table;
mod wanted;
mod worker;

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use outrigger_load_balancer::{
    Backends, Ensured, Error, Existing, Ingress, IpMode, Owner, Provider, Result, ServiceId, Spec,
    Uid, async_trait,
};
use outrigger_provider_pool::{AddressRange, Allocator};

use crate::Options;
use plan::Balancer;
use worker::Worker;

/// This crate's targets of `cargo xtask fuzz`.
#[cfg(fuzzer)]
pub mod fuzz {
    pub use super::kernel::fuzz::netlink;
    pub use super::rules::fuzz::rules;
}

pub struct Gateway {
    allocator: Mutex<Allocator>,
    worker: Worker,
}

impl Gateway {
    pub fn new(options: &Options, pool: &[AddressRange], owner: &Owner) -> io::Result<Self> {
        let host = preflight::open(options, pool, owner)?;
        let worker = Worker::spawn(host, options)?;
        Ok(Self { allocator: Mutex::new(Allocator::new(pool)), worker })
    }

    fn balancers(&self, spec: &Spec, addresses: &[IpAddr]) -> Vec<Balancer> {
        let name = self.name(&spec.service.uid);
        addresses.iter().map(|address| Balancer::new(&name, *address, spec)).collect()
    }
}

#[async_trait]
impl Provider for Gateway {
    async fn get(&self, uid: &Uid) -> Result<Option<Vec<Ingress>>> {
        Ok(lock(&self.allocator).addresses(uid).map(ingress))
    }

    async fn ensure(&self, spec: &Spec, backends: &Backends) -> Result<Ensured> {
        let name = self.name(&spec.service.uid);
        self.worker.wanted().set_backends(backends);
        plan::check_supported(spec)?;
        let addresses = lock(&self.allocator).assign(spec)?.addresses;
        let changed = self.worker.wanted().replace(&name, self.balancers(spec, &addresses));
        self.worker.settled().await?;

        let mut wanted = self.worker.wanted();
        if let Some(obstacle) = addresses.iter().find_map(|address| wanted.obstacle(*address)) {
            return Err(Error::failed(obstacle));
        }
        let repaired = wanted.take_repaired(&addresses);
        Ok(Ensured::new(ingress(&addresses), changed || repaired))
    }

    async fn update(&self, spec: &Spec, backends: &Backends) -> Result<()> {
        self.update_kept(&spec.service, backends).await
    }

    /// All Services share their lists of Nodes, so the first call does the work for all.
    async fn update_kept(&self, _: &ServiceId, backends: &Backends) -> Result<()> {
        self.worker.wanted().set_backends(backends);
        self.worker.settled().await
    }

    async fn ensure_deleted(&self, uid: &Uid) -> Result<()> {
        self.worker.wanted().replace(&self.name(uid), Vec::new());
        self.worker.settled().await?;
        lock(&self.allocator).withdraw(uid);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Uid>> {
        Ok(lock(&self.allocator).services().cloned().collect())
    }

    async fn start(&self, existing: &[Existing]) -> Result<()> {
        lock(&self.allocator).restore(existing);
        let (mut balancers, mut unusable) = (Vec::new(), HashMap::new());
        for found in existing.iter().filter(|found| !found.recorded.is_empty()) {
            let held = lock(&self.allocator).addresses(&found.service.uid).map(Vec::from);
            let Some(held) = held else { continue };
            match found.spec.as_deref().filter(|spec| plan::check_supported(spec).is_ok()) {
                Some(spec) => balancers.extend(self.balancers(spec, &held)),
                None => _ = unusable.insert(self.name(&found.service.uid), held),
            }
        }
        self.worker.wanted().lead(balancers, unusable);
        self.worker.settled().await
    }

    // The worker logs a failure of these two, and goes on trying.
    async fn stop(&self) {
        self.worker.wanted().hold();
        let _ = self.worker.settled().await;
    }

    async fn stand_by(&self) {
        self.worker.wanted().stand_by();
        let _ = self.worker.settled().await;
    }

    fn published(&self, uid: &Uid) -> bool {
        lock(&self.allocator).published(uid)
    }
}

fn ingress(addresses: &[IpAddr]) -> Vec<Ingress> {
    addresses.iter().map(|address| Ingress::Ip(*address, IpMode::Proxy)).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Prefixes an error with what was being done.
fn failed_to<E: Into<io::Error>>(action: impl std::fmt::Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {action}: {error}"))
    }
}
