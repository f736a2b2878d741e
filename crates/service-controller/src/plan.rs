//! What one Service needs next, decided without any I/O.

use std::sync::Arc;

use jiff::Timestamp;
use outrigger_load_balancer::{Backends, Error, ErrorKind, Ingress, Spec};
use serde_json::Value;

use crate::service::status::{self, Outcome};
use crate::service::{Service, Wish};

/// What this leader remembers of its work on one Service.
#[derive(Debug, Default)]
pub struct Record {
    /// What the provider last confirmed.
    pub applied: Option<Applied>,
    /// A call has failed since then, perhaps halfway.
    pub is_in_doubt: bool,
    /// Why the last attempt fell short.
    pub problem: Option<Problem>,
    /// The wish of the last attempt, so that a retry is not announced again.
    pub attempted: Option<Wish>,
    /// The last warning, so that it is not repeated.
    pub warned: Option<String>,
}

#[derive(Debug)]
pub struct Applied {
    /// `None` if this leader only found the balancer, for a Service that is refused.
    pub spec: Option<Arc<Spec>>,
    /// `None` until those of a found balancer have been set.
    pub backends: Option<Backends>,
    /// Empty if it was found that there is none.
    pub ingress: Vec<Ingress>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    /// For the Service's condition.
    pub reason: &'static str,
    pub error: Error,
}

impl Problem {
    pub fn invalid(message: &str) -> Self {
        Self { reason: "Invalid", error: Error::refused(message) }
    }

    pub fn of(error: Error) -> Self {
        let reason = match error.kind() {
            ErrorKind::Pending(_) => "Pending",
            ErrorKind::Refused => "Unsupported",
            ErrorKind::Blocked => "AddressUnavailable",
            _ => "Failed",
        };
        Self { reason, error }
    }

    pub fn is_refusal(&self) -> bool {
        is_refusal(&self.error)
    }
}

/// Whether the call left the balancer, if there is one, as it was.
pub fn is_refusal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Refused | ErrorKind::Blocked)
}

/// The provider call that brings a balancer in line.
#[derive(Debug)]
pub enum Call {
    Ensure(Arc<Spec>),
    Update(Arc<Spec>),
}

impl Record {
    /// For a Service that asks for `spec`. A sweep asks the provider even if all seems well.
    pub fn call(&self, spec: &Arc<Spec>, backends: &Backends, is_sweep: bool) -> Option<Call> {
        if self.spec() == Some(spec) && self.problem.is_none() {
            self.upkeep(backends, is_sweep)
        } else {
            Some(Call::Ensure(Arc::clone(spec)))
        }
    }

    /// Keeps the balancer as last applied, also for a Service whose newer spec was refused.
    pub fn upkeep(&self, backends: &Backends, is_sweep: bool) -> Option<Call> {
        let spec = Arc::clone(self.spec()?);
        if is_sweep || self.is_in_doubt {
            return Some(Call::Ensure(spec));
        }
        (!self.has(backends)).then_some(Call::Update(spec))
    }

    /// Whether a refused Service's balancer must be looked up, since there is no spec to keep it to.
    pub fn must_find(&self, backends: &Backends, is_sweep: bool) -> bool {
        self.spec().is_none() && (is_sweep || self.is_in_doubt || !self.has(backends))
    }

    /// Whether there is a working balancer, as opposed to none or one that awaits a retry.
    pub fn is_serving(&self) -> bool {
        self.applied.as_ref().is_some_and(|applied| !applied.ingress.is_empty())
            && self.problem.as_ref().is_none_or(Problem::is_refusal)
    }

    /// The status patch that shows this record.
    pub fn status_patch(&self, service: &Service, now: Timestamp) -> Option<Value> {
        let message = self.problem.as_ref().map(|problem| problem.error.to_string());
        let outcome = Outcome {
            ingress: self.applied.as_ref().map(|applied| applied.ingress.as_slice()),
            problem: self.problem.as_ref().map(|problem| problem.reason).zip(message.as_deref()),
        };
        status::patch(service, &outcome, now)
    }

    /// Whether someone else has undone what we wrote on the Service.
    pub fn has_drifted(&self, service: &Service) -> bool {
        !service.has_finalizer || self.status_patch(service, Timestamp::UNIX_EPOCH).is_some()
    }

    fn spec(&self) -> Option<&Arc<Spec>> {
        self.applied.as_ref()?.spec.as_ref()
    }

    fn has(&self, backends: &Backends) -> bool {
        let applied = self.applied.as_ref().and_then(|applied| applied.backends.as_ref());
        applied.is_some_and(|applied| Arc::ptr_eq(applied, backends))
    }
}
