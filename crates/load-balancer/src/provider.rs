//! What the controller asks of a cloud.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{Backends, Ensured, Ingress, Result, ServiceId, Spec, Uid};

/// Manages the balancers of one [`Owner`](crate::Owner).
///
/// The controller promises:
/// - Calls for one Service never overlap. Calls for different Services do.
/// - It gets, ensures, updates, deletes and lists only between `start` and `stop`, as the leader.
/// - No call gets an older list of backends than a call that began before it.
/// - A Service has the finalizer before its first `ensure`, and keeps it until `ensure_deleted`
///   succeeds.
///
/// It assumes:
/// - A call can be dropped at any `await`, at its deadline or when leadership ends, and the process
///   can be killed. A later `ensure` or `ensure_deleted` finishes or removes what was left.
/// - No call blocks the thread.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What the balancer is called in the cloud. By default `a` and the UID without hyphens, cut to
    /// 32 characters, as in Kubernetes.
    fn name(&self, uid: &Uid) -> String {
        let symbols = uid.as_str().chars().filter(char::is_ascii_alphanumeric);
        std::iter::once('a').chain(symbols).take(32).collect()
    }

    /// Where the Service's balancer is reached, if it has one. Changes nothing.
    async fn get(&self, uid: &Uid) -> Result<Option<Vec<Ingress>>>;

    /// Creates the balancer, or makes it match. Each sweep calls this too, so it compares with what
    /// is really there, and changes nothing if that is right.
    async fn ensure(&self, spec: &Spec, backends: &Backends) -> Result<Ensured>;

    /// Changes only the backends. `spec` is that of the last `ensure` that succeeded. It never
    /// creates a balancer; if it fails, `ensure` is called next.
    async fn update(&self, spec: &Spec, backends: &Backends) -> Result<()>;

    /// Like `update`, for a balancer whose spec is not known: its Service has been refused ever
    /// since this process became the leader. By default that balancer keeps its old backends.
    async fn update_kept(&self, service: &ServiceId, backends: &Backends) -> Result<()> {
        let _ = (service, backends);
        Ok(())
    }

    /// Succeeds once no part of the balancer is left, also if there never was one. It gets no spec,
    /// since the Service may have changed or be gone.
    async fn ensure_deleted(&self, uid: &Uid) -> Result<()>;

    /// Each Service of which this owner has any part of a balancer, once.
    async fn list(&self) -> Result<Vec<Uid>>;

    /// This process has become the leader, perhaps not for the first time. `existing` is a fresh
    /// list of its Services, oldest first. If this fails, the process exits.
    async fn start(&self, existing: &[Existing]) -> Result<()> {
        let _ = existing;
        Ok(())
    }

    /// This process is exiting, or could not renew its Lease. No other need have taken over: the
    /// API server may be away. Balancers must go on carrying traffic.
    async fn stop(&self) {}

    /// Another process holds the Lease, and has been seen to take or renew it. This also comes to a
    /// process that has never led.
    async fn stand_by(&self) {}

    /// The Service now shows the outcome of the last `ensure` or `ensure_deleted`, or is gone, so an
    /// address that it gave up can go to another. Returns whether that, or the call before it, may
    /// help a Service that was [blocked](crate::ErrorKind::Blocked).
    fn published(&self, uid: &Uid) -> bool {
        let _ = uid;
        false
    }
}

/// A Service as a new leader finds it, for providers that keep no records of their own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Existing {
    pub service: ServiceId,
    /// `None` if the Service is invalid, or its balancer is to be deleted.
    pub spec: Option<Arc<Spec>>,
    /// The addresses that this owner last published for it.
    pub recorded: Vec<IpAddr>,
    /// The addresses in its status, which someone else may have written.
    pub shown: Vec<IpAddr>,
}

impl Existing {
    /// A Service with no addresses.
    pub fn new(service: ServiceId, spec: Option<Arc<Spec>>) -> Self {
        Self { service, spec, recorded: Vec::new(), shown: Vec::new() }
    }
}
