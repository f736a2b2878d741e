//! One pass: make this host's addresses, rules and flows match what is wanted.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::flows::Flows;
use super::kernel::{Addresses, Announcer};
use super::plan::{FAMILIES, Plan};
use super::table::Table;
use super::wanted::Role;
use super::worker::Shared;

/// Looking for drift costs a dump whenever any program has changed any table.
const UNASKED_INSPECTIONS: Duration = Duration::from_secs(3);

pub struct Host {
    table: Table,
    addresses: Addresses,
    announcer: Announcer,
    flows: Flows,
    /// What the last pass achieved, unless it failed.
    achieved: Option<(Role, Arc<Plan>)>,
    has_unplaced: bool,
    next_inspection: Instant,
}

impl Host {
    pub fn new(table: Table, addresses: Addresses, announcer: Announcer) -> io::Result<Self> {
        let (flows, next_inspection) = (Flows::open()?, Instant::now());
        Ok(Self {
            table,
            addresses,
            announcer,
            flows,
            achieved: None,
            has_unplaced: false,
            next_inspection,
        })
    }

    pub fn achieved(&self) -> Option<&Arc<Plan>> {
        self.achieved.as_ref().map(|(_, plan)| plan)
    }

    /// When nothing has changed, its cost does not depend on the number of Services.
    pub fn pass(&mut self, shared: &Shared, is_asked: bool, is_tick: bool) -> io::Result<()> {
        if shared.wanted().role() == Role::Undecided {
            return Ok(());
        }
        let last = self.achieved.take();
        let mut is_disturbed = self.addresses.refresh()?;
        let mut repaired = Vec::new();
        if is_asked || last.is_none() || Instant::now() >= self.next_inspection {
            let inspection = self.table.inspect()?;
            if inspection.was_read {
                self.next_inspection = Instant::now() + UNASKED_INSPECTIONS;
            }
            is_disturbed |= inspection.was_read;
            repaired = inspection.damaged;
        }

        let (role, plan, nodes) = {
            let mut wanted = shared.wanted();
            wanted.adopt(self.table.plan());
            wanted.set_foreign(self.addresses.foreign());
            (wanted.role(), wanted.plan(), FAMILIES.map(|family| wanted.nodes(family)))
        };
        let is_new_role = last.as_ref().is_none_or(|(last, _)| *last != role);
        let is_new_plan = last.as_ref().is_none_or(|(_, last)| !Arc::ptr_eq(last, &plan));
        match role {
            // Only once: a leader's table is not to be fought over, should one run on this host.
            Role::StandingBy if is_new_role => self.give_up()?,
            Role::StandingBy | Role::Undecided => {}
            Role::Leading(_) | Role::Holding => {
                let is_leading = role != Role::Holding;
                if is_new_role || is_tick || is_disturbed {
                    self.heed_announcements(is_leading)?;
                }
                let has_changed = is_new_role || is_new_plan || is_disturbed;
                if has_changed {
                    self.forward(&plan)?;
                }
                if is_leading && (has_changed || self.has_unplaced) {
                    let before = last.as_ref().filter(|_| !is_new_role).map(|(_, plan)| &**plan);
                    repaired.extend(self.place_addresses(shared, &plan, before));
                }
                if !repaired.is_empty() {
                    tracing::warn!("repaired rules or addresses that something else had changed");
                    self.flows.review_now();
                    shared.wanted().note_repaired(repaired);
                }
            }
        }
        if let Role::Leading(_) = role {
            self.announcer.announce(self.addresses.own(), is_new_role, is_tick);
        }
        if self.flows.is_review_due(is_tick) {
            // In this order, or a client's next packet would follow its affinity back.
            self.table.forget_stale_affinity()?;
            self.flows.review(&plan, &nodes)?;
        }
        self.achieved = Some((role, plan));
        Ok(())
    }

    /// An address leaves before its rules and comes after them, or the host's own ports would be
    /// open on it.
    fn forward(&mut self, plan: &Arc<Plan>) -> io::Result<()> {
        let wanted = plan.addresses();
        self.addresses.retain(|address| wanted.contains(&address))?;
        self.flows.note_change(self.table.plan(), plan);
        self.table.apply(plan)
    }

    /// One that fails does not hold up the rest. Returns those that `before` had, and are now back.
    fn place_addresses(
        &mut self,
        shared: &Shared,
        plan: &Plan,
        before: Option<&Plan>,
    ) -> Vec<IpAddr> {
        let (mut added, mut failures) = (Vec::new(), HashMap::new());
        for address in &plan.addresses() - self.addresses.own() {
            match self.addresses.add(address) {
                Ok(()) => added.push(address),
                Err(error) => drop(failures.insert(address, error.to_string())),
            }
        }
        self.has_unplaced = !failures.is_empty();
        shared.wanted().set_unplaced(failures);
        added.iter().for_each(|address| self.announcer.schedule(*address));
        let had = before.filter(|_| !added.is_empty()).map(Plan::addresses).unwrap_or_default();
        added.retain(|address| had.contains(address));
        added
    }

    /// The kernel has stopped answering for addresses that another host announced.
    fn heed_announcements(&mut self, is_leading: bool) -> io::Result<()> {
        let mut yielded = self.table.yielded()?;
        if is_leading {
            let Some(first) = yielded.first() else { return Ok(()) };
            let count = yielded.len();
            tracing::warn!("taking back {count} addresses that another host announced, as {first}");
            self.table.reclaim()?;
            yielded.into_iter().for_each(|address| self.announcer.schedule(address));
            return Ok(());
        }
        yielded.retain(|address| self.addresses.own().contains(address));
        if !yielded.is_empty() {
            tracing::info!("giving up {} addresses that another host announced", yielded.len());
            self.addresses.retain(|address| !yielded.contains(&address))?;
        }
        Ok(())
    }

    fn give_up(&mut self) -> io::Result<()> {
        if let count @ 1.. = self.addresses.own().len() {
            tracing::info!("giving up {count} addresses, since another gateway leads");
        }
        self.addresses.retain(|_| false)?;
        self.flows.note_change(self.table.plan(), &Plan::default());
        self.table.delete()
    }
}
