//! The rules. Only a flow's first packet meets any, and it finds its Service and Node in maps.

use std::net::IpAddr;

use outrigger_load_balancer::Family;

use super::Objects;
use super::names::*;
use crate::linux::plan::{Balancer, FAMILIES, Group, Nodes, Plan};

/// What the rules depend on besides the plan.
pub struct Layout {
    pub table: String,
    pub interface: String,
    pub mac: [u8; 6],
    pub masquerade: bool,
}

impl Layout {
    pub fn objects(&self, plan: &Plan) -> Objects {
        let mut objects = Objects::default();
        for family in FAMILIES {
            objects.declare_sets(family);
            objects.add_forwarding(family, self.masquerade);
        }
        objects.add_yielding(self);
        objects.close_own_ports();
        plan.addresses().into_iter().for_each(|address| objects.add_address(address));
        plan.groups.iter().for_each(|(group, nodes)| objects.add_group(*group, nodes));
        plan.balancers.values().for_each(|balancer| objects.add_balancer(balancer));
        objects
    }
}

// Just ahead of the usual priorities, so that another table's wider rule does not take our flows.
const PREROUTING: &str = "type nat hook prerouting priority -110";
const POSTROUTING: &str = "type nat hook postrouting priority 90";
const INPUT: &str = "type filter hook input priority -10";
const OUTPUT: &str = "type filter hook output priority -10";

impl Objects {
    fn declare_sets(&mut self, family: Family) {
        let (ip, address) = (header(family), address_type(family));
        let port = format!("{address} . inet_proto . inet_service");
        let sets = [
            (ADDRESSES, format!("type {address}")),
            (NODES, format!("typeof numgen random mod 2 : {ip} daddr")),
            (NODE_PORTS, format!("type {port} : inet_service")),
            (SERVICES, format!("type {port} : verdict")),
            (STICKY, format!("type {port}")),
            (REMEMBER, format!("type {port} : verdict")),
        ];
        self.sets.extend(sets.map(|(set, declaration)| (named(set, family), declaration)));
    }

    fn add_forwarding(&mut self, family: Family, masquerade: bool) {
        let [addresses, services, remember] =
            [ADDRESSES, SERVICES, REMEMBER].map(|set| named(set, family));
        let prerouting = self.base_chain(inet("prerouting"), PREROUTING);
        prerouting.rule(format!("{} vmap @{services}", port_of_packet(family)));

        let original = format!("ct original {} daddr", header(family));
        let port = format!("{original} . meta l4proto . ct original proto-dst");
        let postrouting = self.base_chain(inet("postrouting"), POSTROUTING);
        postrouting
            .rule(format!("ct status dnat meta l4proto {{ 6, 17 }} {port} vmap @{remember}"));
        if masquerade {
            let action = "masquerade fully-random";
            postrouting.rule(format!("ct status dnat {original} @{addresses} {action}"));
        }
    }

    /// Once another host announces an address, the kernel stops claiming it, even if our process is
    /// dead. A switch may send our own announcements back.
    fn add_yielding(&mut self, layout: &Layout) {
        let mac = layout.mac.map(|byte| format!("{byte:02x}")).join(":");
        let link = format!("iifname \"{}\"", layout.interface);
        for family in FAMILIES {
            let declaration = format!("type {}; flags dynamic", address_type(family));
            self.sets.insert(yielded_set(family), declaration);
        }

        let (ours, yielded) = (arp_addresses(), yielded_set(Family::V4));
        self.sets.insert(ours.clone(), "type ipv4_addr".into());
        let arp = |name: &str| Name { table: TableKind::Arp, name: name.into() };
        self.base_chain(arp("input"), INPUT).rule(format!(
            "{link} arp saddr ether != {mac} arp saddr ip @{ours} arp daddr ip @{ours} \
             add @{yielded} {{ arp saddr ip }}"
        ));
        self.base_chain(arp("output"), OUTPUT).rule(format!("arp saddr ip @{yielded} drop"));

        let (ours, yielded) = (named(ADDRESSES, Family::V6), yielded_set(Family::V6));
        self.base_chain(inet("input"), INPUT).rule(format!(
            "ip6 saddr @{ours} {link} ether saddr != {mac} icmpv6 type nd-neighbor-advert \
             add @{yielded} {{ ip6 saddr }}"
        ));
        self.base_chain(inet("output"), OUTPUT).rule(format!(
            "ip6 saddr @{yielded} icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert }} drop"
        ));
    }

    /// What is forwarded never reaches the input hook.
    fn close_own_ports(&mut self) {
        let [v4, v6] = FAMILIES.map(|family| named(ADDRESSES, family));
        let open = "{ echo-request, nd-neighbor-solicit, nd-neighbor-advert }";
        self.base_chain(inet("input"), INPUT)
            .rule(format!("ip daddr @{v4} icmp type echo-request accept"))
            .rule(format!("ip daddr @{v4} drop"))
            .rule(format!("ip6 daddr @{v6} icmpv6 type {open} accept"))
            .rule(format!("ip6 daddr @{v6} drop"));
    }

    pub(super) fn add_address(&mut self, address: IpAddr) {
        self.element(named(ADDRESSES, Family::of(address)), address, None);
        if address.is_ipv4() {
            self.element(arp_addresses(), address, None);
        }
    }

    /// A fixed seed makes a standby choose the Node that the leader chose.
    pub(super) fn add_group(&mut self, group: Group, nodes: &Nodes) {
        let (family, first) = (group.family, first_slot(group));
        let (map, mut count) = (named(NODES, family), 0);
        for (index, node) in (0..=u16::MAX).zip(nodes) {
            self.element(map.clone(), first + u32::from(index), Some(node.to_string()));
            count += 1;
        }
        let chain = self.chain(group_chain(group));
        if count == 0 {
            return;
        }
        let (ip, port) = (header(family), port_of_packet(family));
        let node = |key| format!("jhash {key} mod {count} seed 0x1 offset {first} map @{map}");
        for rule in dnat(family, &node(format!("{ip} saddr"))) {
            chain.rule(format!("{port} @{} {rule}", named(STICKY, family)));
        }
        for rule in dnat(family, &node(format!("{ip} saddr . th sport"))) {
            chain.rule(rule);
        }
    }

    pub(super) fn add_balancer(&mut self, balancer: &Balancer) {
        let family = balancer.group.family;
        let entry = self.add_own_chains(balancer).unwrap_or_else(|| group_chain(balancer.group));
        for (&(protocol, port), node_port) in &balancer.ports {
            let key = port_key(balancer.address, protocol_number(protocol), port);
            self.element(named(SERVICES, family), &key, Some(format!("goto {entry}")));
            self.element(named(NODE_PORTS, family), &key, Some(node_port.to_string())).comment =
                Some(balancer.name.to_string());
            if balancer.affinity_seconds.is_some() {
                let remember = part(&balancer.name, "remember", family);
                self.element(named(REMEMBER, family), &key, Some(format!("jump {remember}")));
                self.element(named(STICKY, family), &key, None);
            }
        }
    }

    /// Only source ranges and affinity need any. Returns the one to enter.
    fn add_own_chains(&mut self, balancer: &Balancer) -> Option<Name> {
        if balancer.sources.is_none() && balancer.affinity_seconds.is_none() {
            return None;
        }
        let (family, group) = (balancer.group.family, group_chain(balancer.group));
        let ip = header(family);
        let [entry, sources, remember] =
            ["entry", "sources", "remember"].map(|name| part(&balancer.name, name, family));
        if let Some(ranges) = &balancer.sources {
            self.chain(entry.clone()).rule(format!("jump {sources}"));
            let chain = self.chain(sources);
            for range in ranges {
                chain.noted_rule(format!("{ip} saddr {range} return"), range);
            }
            chain.rule("drop");
        }
        if let Some(seconds) = balancer.affinity_seconds {
            let (clients, address) = (affinity_map(balancer), address_type(family));
            for rule in dnat(family, &format!("{ip} saddr map @{clients}")) {
                self.chain(entry.clone()).rule(rule);
            }
            let rule =
                format!("update @{clients} {{ {ip} saddr timeout {seconds}s : {ip} daddr }}");
            self.chain(remember).noted_rule(rule, seconds);
            self.sets.insert(clients, format!("type {address} : {address}; flags dynamic,timeout"));
        }
        self.chain(entry.clone()).noted_rule(format!("goto {group}"), group);
        Some(entry)
    }
}

/// nft maps a port only after a match on the protocol, and a set of both in every rule is slow to
/// load.
fn dnat(family: Family, node: &str) -> [String; 2] {
    let (ip, port, map) = (header(family), port_of_packet(family), named(NODE_PORTS, family));
    [6, 17]
        .map(|protocol| format!("meta l4proto {protocol} dnat {ip} to {node} : {port} map @{map}"))
}

fn port_of_packet(family: Family) -> String {
    format!("{} daddr . meta l4proto . th dport", header(family))
}

fn header(family: Family) -> &'static str {
    if family == Family::V4 { "ip" } else { "ip6" }
}

fn address_type(family: Family) -> &'static str {
    if family == Family::V4 { "ipv4_addr" } else { "ipv6_addr" }
}

fn inet(name: &str) -> Name {
    Name { table: TableKind::Inet, name: name.into() }
}
