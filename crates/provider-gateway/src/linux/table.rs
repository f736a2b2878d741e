//! Our nftables tables, and what they are known to hold.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use super::kernel::{Nft, Nftables};
use super::plan::{FAMILIES, Plan};
use super::rules::{self, Layout, Listing, Script};

pub struct Table {
    layout: Layout,
    nft: Nft,
    kernel: Nftables,
    /// The kernel counts the transactions of all programs. At this count, the rest was true.
    generation: Option<u32>,
    condition: Condition,
    plan: Arc<Plan>,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Absent,
    /// Exactly what `plan` and the layout give.
    Intact,
    /// Edited, or written with other flags or by another version. `plan` is what can be made out.
    Different,
}

#[derive(Default)]
pub struct Inspection {
    pub was_read: bool,
    /// The addresses whose rules are no longer as we left them.
    pub damaged: Vec<IpAddr>,
}

impl Table {
    /// Has the kernel try out the rules, without committing them.
    pub fn open(layout: Layout, nft: Nft, mut kernel: Nftables) -> io::Result<Self> {
        kernel.generation()?;
        nft.check(&Script::rewrite(&layout, &Plan::default()))?;
        let (condition, plan) = (Condition::Absent, Arc::default());
        Ok(Self { layout, nft, kernel, generation: None, condition, plan })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Reads the tables, if anything may have changed them.
    pub fn inspect(&mut self) -> io::Result<Inspection> {
        let generation = Some(self.kernel.generation()?);
        if generation == self.generation {
            return Ok(Inspection::default());
        }
        let listing = self.kernel.list(&self.layout.table)?;
        let found = listing.as_ref().map(Listing::plan).unwrap_or_default();
        let condition = match listing {
            None => Condition::Absent,
            Some(listing) if listing == self.layout.objects(&found).listing() => Condition::Intact,
            Some(_) => Condition::Different,
        };
        let mut damaged = Vec::new();
        if self.condition == Condition::Intact
            && (condition != Condition::Intact || found != *self.plan)
        {
            let changed = self.plan.balancers.iter();
            let changed = changed.filter(|(key, was)| found.balancers.get(key) != Some(was));
            damaged.extend(changed.map(|(_, balancer)| balancer.address));
            if damaged.is_empty() {
                // Then it is in a part that they share.
                damaged.extend(self.plan.addresses());
            }
        }
        (self.generation, self.condition, self.plan) = (generation, condition, Arc::new(found));
        Ok(Inspection { was_read: true, damaged })
    }

    /// One transaction, or none if the kernel has it already.
    pub fn apply(&mut self, plan: &Arc<Plan>) -> io::Result<()> {
        let script = if self.condition == Condition::Intact {
            Script::change(&self.layout, &self.plan, plan)
        } else {
            let mut script = Script::rewrite(&self.layout, plan);
            for balancer in plan.balancers.values() {
                let Some(seconds) = balancer.affinity_seconds else { continue };
                let map = rules::affinity_map(balancer);
                script.remember(&map, &self.kernel.pairs(&self.layout.table, &map)?, seconds);
            }
            script
        };
        self.commit(&script)?;
        (self.condition, self.plan) = (Condition::Intact, Arc::clone(plan));
        Ok(())
    }

    pub fn delete(&mut self) -> io::Result<()> {
        if self.condition != Condition::Absent {
            self.commit(&Script::delete(&self.layout))?;
            (self.condition, self.plan) = (Condition::Absent, Arc::default());
        }
        Ok(())
    }

    /// Forgets each client whose Node no longer gets new flows.
    pub fn forget_stale_affinity(&mut self) -> io::Result<()> {
        let mut script = Script::new(&self.layout);
        for balancer in self.plan.balancers.values().filter(|b| b.affinity_seconds.is_some()) {
            let map = rules::affinity_map(balancer);
            let members = self.plan.groups.get(&balancer.group);
            let mut stale = self.kernel.pairs(&self.layout.table, &map)?;
            stale.retain(|_, node| members.is_none_or(|members| !members.contains(node)));
            script.forget(&map, &stale);
        }
        self.commit(&script)
    }

    /// The addresses that another host has announced.
    pub fn yielded(&mut self) -> io::Result<BTreeSet<IpAddr>> {
        let mut yielded = BTreeSet::new();
        for set in FAMILIES.map(rules::yielded_set) {
            yielded.extend(self.kernel.addresses(&self.layout.table, &set)?);
        }
        Ok(yielded)
    }

    pub fn reclaim(&mut self) -> io::Result<()> {
        let mut script = Script::new(&self.layout);
        for set in FAMILIES.map(rules::yielded_set) {
            if !self.kernel.addresses(&self.layout.table, &set)?.is_empty() {
                script.flush(&set);
            }
        }
        self.commit(&script)
    }

    fn commit(&mut self, script: &Script) -> io::Result<()> {
        if script.is_empty() {
            return Ok(());
        }
        let expected = self.generation.take().map(|generation| generation.wrapping_add(1));
        self.nft.run(script)?;
        // Any other count means that another program has committed too, so the next pass reads.
        self.generation = self.kernel.generation().ok().filter(|now| Some(*now) == expected);
        Ok(())
    }
}
