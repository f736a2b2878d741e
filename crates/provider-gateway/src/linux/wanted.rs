//! What the Services, the Nodes and their health ask of the kernel. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use outrigger_load_balancer::{Backends, Family};

use super::plan::{Balancer, FAMILIES, Group, Key, Nodes, Plan};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// Who leads is not yet known, so whatever an earlier process left stays as it is.
    #[default]
    Undecided,
    /// The number tells one term from the next.
    Leading(u64),
    /// No longer the leader, but no other is known: keeps forwarding, and claims nothing.
    Holding,
    StandingBy,
}

#[derive(Default)]
pub struct Wanted {
    role: Role,
    terms: u64,
    balancers: BTreeMap<Key, Arc<Balancer>>,
    /// Set until the kernel has been read: the names and addresses of Services whose spec cannot be
    /// served, and which keep whatever they have.
    to_adopt: Option<HashMap<String, Vec<IpAddr>>>,
    /// With the Nodes' addresses by family. Unknown until the first call that brings them.
    backends: Option<(Backends, [Arc<Nodes>; 2])>,
    passing: BTreeMap<Group, Nodes>,
    /// The addresses that something else has put on this host.
    foreign: BTreeSet<IpAddr>,
    /// Why some could not be put on the interface.
    unplaced: HashMap<IpAddr, String>,
    /// Those whose balancer has been repaired since its last `ensure`.
    repaired: HashSet<IpAddr>,
    /// Dropped by every change.
    plan: Option<Arc<Plan>>,
}

impl Wanted {
    pub fn role(&self) -> Role {
        self.role
    }

    pub fn lead(&mut self, balancers: Vec<Balancer>, to_adopt: HashMap<String, Vec<IpAddr>>) {
        self.terms += 1;
        self.role = Role::Leading(self.terms);
        self.to_adopt = Some(to_adopt);
        self.balancers.clear();
        self.add_on_free_ports(balancers);
    }

    pub fn hold(&mut self) {
        if let Role::Leading(_) = self.role {
            self.role = Role::Holding;
        }
    }

    pub fn stand_by(&mut self) {
        *self = Self { role: Role::StandingBy, terms: self.terms, ..Self::default() };
    }

    /// Goes on from what the kernel has, where nothing better is known yet.
    pub fn adopt(&mut self, found: &Plan) {
        let Some(names) = self.to_adopt.take() else { return };
        let is_kept = |balancer: &&Arc<Balancer>| {
            names.get(&*balancer.name).is_some_and(|held| held.contains(&balancer.address))
        };
        let kept = found.balancers.values().filter(is_kept);
        self.add_on_free_ports(kept.map(|balancer| Balancer::clone(balancer)).collect());
        for (group, nodes) in &found.groups {
            self.passing.entry(*group).or_insert_with(|| nodes.clone());
        }
    }

    /// Makes these all the balancers of this name. Returns whether that is a change.
    pub fn replace(&mut self, name: &str, balancers: Vec<Balancer>) -> bool {
        let mut changed = false;
        for family in FAMILIES {
            let key = (name.into(), family);
            let new = balancers.iter().find(|balancer| balancer.group.family == family);
            if self.balancers.get(&key).map(Arc::as_ref) == new {
                continue;
            }
            changed = true;
            self.plan = None;
            self.balancers.remove(&key);
            let Some(new) = new else { continue };
            // Two Services can come to clash while no controller runs. The allocator chose this one.
            for other in self.balancers.values_mut().filter(|other| other.address == new.address) {
                if other.ports.keys().any(|port| new.ports.contains_key(port)) {
                    Arc::make_mut(other).ports.retain(|port, _| !new.ports.contains_key(port));
                }
            }
            self.balancers.insert(key, Arc::new(new.clone()));
        }
        changed
    }

    pub fn set_backends(&mut self, backends: &Backends) {
        if self.backends.as_ref().is_none_or(|(known, _)| !Arc::ptr_eq(known, backends)) {
            let of = |family| Arc::new(backends.iter().filter_map(|b| b.address(family)).collect());
            self.backends = Some((Arc::clone(backends), FAMILIES.map(of)));
            self.plan = None;
        }
    }

    /// Every Node, healthy or not.
    pub fn nodes(&self, family: Family) -> Option<Arc<Nodes>> {
        self.backends.as_ref().map(|(_, nodes)| Arc::clone(&nodes[family as usize]))
    }

    pub fn passing(&self, group: Group) -> Nodes {
        self.passing.get(&group).cloned().unwrap_or_default()
    }

    /// Returns whether that is a change.
    pub fn set_passing(&mut self, group: Group, nodes: Nodes) -> bool {
        let Some(known) = self.passing.get_mut(&group).filter(|known| **known != nodes) else {
            return false;
        };
        *known = nodes;
        self.plan = None;
        true
    }

    pub fn set_foreign(&mut self, addresses: &BTreeSet<IpAddr>) {
        if self.foreign != *addresses {
            self.foreign.clone_from(addresses);
            self.plan = None;
        }
    }

    pub fn set_unplaced(&mut self, reasons: HashMap<IpAddr, String>) {
        self.unplaced = reasons;
    }

    /// What keeps this one address from carrying traffic.
    pub fn obstacle(&self, address: IpAddr) -> Option<String> {
        let is_foreign = self.foreign.contains(&address);
        let foreign = is_foreign.then(|| format!("{address} is in other use on the gateway"));
        foreign.or_else(|| self.unplaced.get(&address).cloned())
    }

    pub fn note_repaired(&mut self, addresses: Vec<IpAddr>) {
        self.repaired.extend(addresses);
    }

    pub fn take_repaired(&mut self, addresses: &[IpAddr]) -> bool {
        addresses.iter().filter(|address| self.repaired.remove(address)).count() > 0
    }

    /// The same `Arc` for as long as nothing changes.
    pub fn plan(&mut self) -> Arc<Plan> {
        if let Some(plan) = &self.plan {
            return Arc::clone(plan);
        }
        let mut plan = Plan { balancers: self.balancers.clone(), groups: BTreeMap::new() };
        plan.balancers.retain(|_, b| !b.ports.is_empty() && !self.foreign.contains(&b.address));
        for balancer in plan.balancers.values() {
            plan.groups.entry(balancer.group).or_insert_with(|| self.members(balancer.group));
        }
        self.passing.retain(|group, _| plan.groups.contains_key(group));
        Arc::clone(self.plan.insert(Arc::new(plan)))
    }

    fn members(&mut self, group: Group) -> Nodes {
        let nodes = self.nodes(group.family);
        let passing = self.passing.entry(group).or_default();
        let Some(nodes) = nodes else { return passing.clone() };
        passing.retain(|node| nodes.contains(node));
        // The checks are more likely to be blocked than every kube-proxy is to be down.
        let use_all = passing.is_empty() && group.local_port.is_none();
        if use_all { Nodes::clone(&nodes) } else { passing.clone() }
    }

    fn add_on_free_ports(&mut self, balancers: Vec<Balancer>) {
        let held = self.balancers.values().flat_map(|b| b.ports.keys().map(|at| (b.address, *at)));
        let mut taken: HashSet<_> = held.collect();
        for mut balancer in balancers {
            balancer.ports.retain(|port, _| taken.insert((balancer.address, *port)));
            self.balancers.insert(balancer.key(), Arc::new(balancer));
        }
        self.plan = None;
    }
}
