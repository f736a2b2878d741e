//! What the kernel forwards, as plain data. It holds no text but a balancer's name, which has only
//! letters and digits.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use outrigger_load_balancer::{Error, Family, IpNet, Protocol, Result, Spec, TrafficPolicy};

/// The longest affinity that Kubernetes allows.
const DAY: u64 = 86_400;

pub const FAMILIES: [Family; 2] = [Family::V4, Family::V6];

pub type Nodes = BTreeSet<IpAddr>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub balancers: BTreeMap<Key, Arc<Balancer>>,
    /// The Nodes that get new flows, for each group that a balancer uses.
    pub groups: BTreeMap<Group, Nodes>,
}

impl Plan {
    pub fn addresses(&self) -> BTreeSet<IpAddr> {
        self.balancers.values().map(|balancer| balancer.address).collect()
    }
}

pub type Key = (Arc<str>, Family);

/// One address of one Service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Balancer {
    pub name: Arc<str>,
    pub address: IpAddr,
    /// The node port behind each port.
    pub ports: BTreeMap<(Protocol, u16), u16>,
    pub group: Group,
    /// `None` admits everyone.
    pub sources: Option<Vec<IpNet>>,
    pub affinity_seconds: Option<u64>,
}

impl Balancer {
    pub fn new(name: &str, address: IpAddr, spec: &Spec) -> Self {
        let family = Family::of(address);
        let ports = spec.ports.iter().filter_map(|p| Some(((p.protocol, p.port), p.node_port?)));
        let mut sources = IpNet::aggregate(&spec.source_ranges);
        sources.retain(|range| Family::of(range.addr()) == family);
        let local_port = match spec.traffic_policy {
            TrafficPolicy::Cluster => None,
            TrafficPolicy::Local { health_check_port } => Some(health_check_port),
        };
        Self {
            name: name.into(),
            address,
            ports: ports.collect(),
            group: Group { family, local_port },
            sources: (!spec.source_ranges.is_empty()).then_some(sources),
            affinity_seconds: spec.affinity.map(|timeout| timeout.as_secs().clamp(1, DAY)),
        }
    }

    pub fn key(&self) -> Key {
        (Arc::clone(&self.name), self.group.family)
    }

    pub fn admits(&self, client: IpAddr) -> bool {
        self.sources.as_ref().is_none_or(|ranges| ranges.iter().any(|net| net.contains(&client)))
    }
}

/// Balancers with one health check share one list of Nodes: all those of the Cluster policy do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub family: Family,
    /// The `healthCheckNodePort`, under the Local policy.
    pub local_port: Option<u16>,
}

impl Group {
    pub fn health_check_port(self) -> u16 {
        self.local_port.unwrap_or(TrafficPolicy::Cluster.health_check_port())
    }
}

pub fn check_supported(spec: &Spec) -> Result<()> {
    for port in &spec.ports {
        if port.protocol == Protocol::Sctp {
            return Err(Error::refused(format!("the gateway does not forward {port}")));
        }
        if port.node_port.is_none() {
            return Err(Error::refused(format!(
                "{port} has no node port, which the gateway needs: give it one, or set \
                 allocateLoadBalancerNodePorts to true"
            )));
        }
    }
    Ok(())
}
