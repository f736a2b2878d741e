//! The `aws` provider: a Network Load Balancer for each Service, with the Nodes' instances as its
//! targets.
//!
//! It keeps no records. Names follow from the Service's UID and every resource is tagged by the call
//! that creates it, so each call finds what an earlier one left, and carries on from there.

mod annotations;
mod balancer;
mod client;
mod failure;
#[cfg(any(test, fuzzer))]
pub mod fuzz;
mod groups;
mod inventory;
mod listeners;
mod marks;
mod options;
mod plan;
mod targets;
mod transport;

use std::time::Duration;

use aws_sdk_elasticloadbalancingv2::Client;
use aws_sdk_elasticloadbalancingv2::config::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_elasticloadbalancingv2::types::{LoadBalancer, LoadBalancerStateEnum, Tag};
use outrigger_load_balancer::{
    Backends, Ensured, Error, Ingress, Owner, Provider, Result, ServiceId, Spec, Uid, async_trait,
};

pub use aws_sdk_elasticloadbalancingv2::config::Credentials;
use marks::Marks;
pub use options::{Options, Scheme};
use plan::Plan;

/// Provisioning takes minutes.
const PROVISIONING_POLL: Duration = Duration::from_secs(10);
/// A deleted balancer holds its target groups for some seconds.
const IN_USE_POLL: Duration = Duration::from_secs(5);

pub struct Aws {
    elb: Client,
    marks: Marks,
    options: Options,
}

impl Aws {
    /// Takes credentials from where AWS's tools do: the environment, a profile, a web identity, the
    /// container or the instance.
    pub async fn new(options: &Options, owner: &Owner) -> Result<Self> {
        Self::connect(options, owner, None).await
    }

    /// Uses only these credentials.
    pub async fn with_credentials(
        options: &Options,
        owner: &Owner,
        credentials: impl ProvideCredentials + 'static,
    ) -> Result<Self> {
        Self::connect(options, owner, Some(SharedCredentialsProvider::new(credentials))).await
    }

    async fn connect(
        options: &Options,
        owner: &Owner,
        credentials: Option<SharedCredentialsProvider>,
    ) -> Result<Self> {
        let marks = Marks::new(owner)?;
        Ok(Self { elb: client::new(options, credentials).await?, marks, options: options.clone() })
    }
}

#[async_trait]
impl Provider for Aws {
    fn name(&self, uid: &Uid) -> String {
        self.marks.balancer_name(uid)
    }

    async fn get(&self, uid: &Uid) -> Result<Option<Vec<Ingress>>> {
        self.balancer(uid).await?.ours.first().map(ingress).transpose()
    }

    async fn ensure(&self, spec: &Spec, backends: &Backends) -> Result<Ensured> {
        let plan = Plan::new(spec, &self.options)?;
        let mut job = Job::new(self, &spec.service, &plan);
        let balancer = job.ensure_balancer().await?;
        let groups = job.ensure_groups(&balancer).await?;
        job.ensure_listeners(&balancer, &groups.wanted).await?;
        for group in &groups.unwanted {
            // One that is still in use carries no traffic, and can wait for the next sweep.
            job.changed |= self.delete_group(group).await?;
        }
        job.ensure_targets(groups.wanted.values(), backends).await?;
        if state(&balancer) == Some(&LoadBalancerStateEnum::Provisioning) {
            let message = format!("AWS is provisioning {}", job.name);
            return Err(Error::pending(PROVISIONING_POLL, message));
        }
        Ok(Ensured::new(ingress(&balancer)?, job.changed))
    }

    async fn update(&self, spec: &Spec, backends: &Backends) -> Result<()> {
        let plan = Plan::new(spec, &self.options)?;
        let mut job = Job::new(self, &spec.service, &plan);
        let groups = job.planned_groups().await?;
        job.ensure_targets(groups.iter(), backends).await
    }

    async fn update_kept(&self, service: &ServiceId, backends: &Backends) -> Result<()> {
        let groups = self.groups(&service.uid).await?.ours;
        Job::new(self, service, &()).ensure_targets(groups.iter(), backends).await
    }

    async fn ensure_deleted(&self, uid: &Uid) -> Result<()> {
        for balancer in self.balancer(uid).await?.ours {
            self.delete_balancer(&balancer).await?;
        }
        let mut all_gone = true;
        for group in self.groups(uid).await?.ours {
            all_gone &= self.delete_group(&group).await?;
        }
        if !all_gone {
            let message = format!("the target groups of {} are still in use", self.name(uid));
            return Err(Error::pending(IN_USE_POLL, message));
        }
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Uid>> {
        self.services().await
    }
}

/// One call's work on one Service's balancer. Its targets alone need no plan.
struct Job<'a, P = Plan> {
    aws: &'a Aws,
    service: &'a ServiceId,
    plan: &'a P,
    /// The balancer's.
    name: String,
    changed: bool,
}

impl<'a, P> Job<'a, P> {
    fn new(aws: &'a Aws, service: &'a ServiceId, plan: &'a P) -> Self {
        Self { aws, service, plan, name: aws.name(&service.uid), changed: false }
    }

    fn tags(&self) -> Option<Vec<Tag>> {
        Some(self.aws.marks.tags(self.service))
    }

    fn did(&mut self, what: std::fmt::Arguments<'_>) {
        tracing::info!(service = %self.service, balancer = self.name, "{what}");
        self.changed = true;
    }
}

fn state(balancer: &LoadBalancer) -> Option<&LoadBalancerStateEnum> {
    balancer.state()?.code()
}

fn ingress(balancer: &LoadBalancer) -> Result<Vec<Ingress>> {
    let hostname = balancer.dns_name().ok_or_else(|| Error::failed("AWS gave no hostname"))?;
    Ok(vec![Ingress::Hostname(hostname.into())])
}
