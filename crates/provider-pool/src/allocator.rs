//! The rules by which Services get addresses.

use std::collections::HashSet;
use std::net::IpAddr;

use outrigger_load_balancer::{Error, Existing, Family, Result, Spec, Uid};

use crate::AddressRange;
use crate::ledger::{Claim, Ledger, group_of};

/// Assigns addresses, in memory. The Services' statuses are its only storage, so an address that a
/// Service gives up stays taken until [`Self::published`].
#[derive(Debug)]
pub struct Allocator {
    ranges: Vec<AddressRange>,
    ledger: Ledger,
}

#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assigned {
    /// In the order of the Service's families.
    pub addresses: Vec<IpAddr>,
    pub changed: bool,
}

impl Allocator {
    pub fn new(ranges: &[AddressRange]) -> Self {
        Self { ranges: ranges.to_vec(), ledger: Ledger::new(ranges) }
    }

    /// Forgets everything, then gives each Service back what it has.
    pub fn restore(&mut self, existing: &[Existing]) {
        self.ledger = Ledger::new(&self.ranges);
        let (recorded, others): (Vec<_>, Vec<_>) =
            existing.iter().partition(|found| !found.recorded.is_empty());
        // A record can outlast a spell in another class, during which its address was given again.
        // So one that the status bears out comes first.
        let (sure, unsure): (Vec<&Existing>, Vec<_>) =
            recorded.into_iter().partition(|found| found.recorded == found.shown);
        let taken: HashSet<_> = sure.iter().flat_map(|found| &found.recorded).collect();
        for found in sure.into_iter().chain(unsure) {
            // A slip in a flag must not renumber running games.
            for address in found.recorded.iter().filter(|at| !self.ledger.is_in_pool(**at)) {
                tracing::warn!(service = %found.service, "keeps {address}, outside the pool");
            }
            let is_own = |at: &IpAddr| {
                found.shown.contains(at) || !taken.contains(at) || self.may_adopt(found, *at)
            };
            let own = found.recorded.iter().copied().filter(is_own).collect();
            self.restore_claim(found, own);
        }
        // Such as from another controller, whose place this one takes.
        for found in &others {
            let is_available =
                |at: &IpAddr| self.ledger.is_in_pool(*at) && self.may_adopt(found, *at);
            let available = found.shown.iter().copied().filter(is_available).collect();
            self.restore_claim(found, available);
        }
        // Before a Service that would take any address takes these. A failure shows at its ensure.
        for spec in others.iter().filter_map(|found| found.spec.as_deref()) {
            if !spec.requested_addresses.is_empty() {
                let _ = self.assign(spec);
            }
        }
    }

    /// Keeps the Service's addresses where it can. An error changes nothing.
    pub fn assign(&mut self, spec: &Spec) -> Result<Assigned> {
        let mut addresses = Vec::new();
        let mut lacking = None;
        for &family in &spec.families {
            match self.choose(spec, family)? {
                Some(address) => addresses.push(address),
                None => lacking = Some(family),
            }
        }
        if let Some(family) = lacking.filter(|_| addresses.is_empty() || !spec.one_family_suffices)
        {
            return Err(Error::refused(format!("the address pool has no {family} range")));
        }

        let mut claim = Claim::new(&spec.service, Some(spec), addresses.clone());
        let mut changed = true;
        if let Some(old) = self.ledger.remove(&spec.service.uid) {
            claim.retired = old.held().filter(|held| !addresses.contains(held)).collect();
            changed = old.addresses != addresses;
            claim.has_changed =
                old.has_changed || old.group != claim.group || old.ports != claim.ports;
        }
        self.ledger.insert(claim);
        Ok(Assigned { addresses, changed })
    }

    /// Gives up all of the Service's addresses.
    pub fn withdraw(&mut self, uid: &Uid) {
        if let Some(mut claim) = self.ledger.remove(uid) {
            claim.retired.append(&mut claim.addresses);
            self.ledger.insert(claim);
        }
    }

    /// Frees what the Service gave up. Returns whether a blocked Service should try again.
    pub fn published(&mut self, uid: &Uid) -> bool {
        let Some(mut claim) = self.ledger.remove(uid) else { return false };
        let helps = std::mem::take(&mut claim.has_changed) || !claim.retired.is_empty();
        claim.retired.clear();
        if !claim.addresses.is_empty() {
            self.ledger.insert(claim);
        }
        helps
    }

    pub fn addresses(&self, uid: &Uid) -> Option<&[IpAddr]> {
        Some(self.ledger.claim(uid)?.addresses.as_slice()).filter(|held| !held.is_empty())
    }

    /// The Services that have addresses.
    pub fn services(&self) -> impl Iterator<Item = &Uid> {
        let claims = self.ledger.claims().filter(|claim| !claim.addresses.is_empty());
        claims.map(|claim| &claim.service.uid)
    }

    fn may_adopt(&self, found: &Existing, address: IpAddr) -> bool {
        match &found.spec {
            Some(spec) => self.may_join(spec, address).is_ok(),
            None => self.ledger.holders(address).next().is_none(),
        }
    }

    fn restore_claim(&mut self, found: &Existing, addresses: Vec<IpAddr>) {
        if !addresses.is_empty() {
            let claim = Claim::new(&found.service, found.spec.as_deref(), addresses);
            self.ledger.insert(Claim { is_restored: true, ..claim });
        }
    }

    /// `None` if the pool has no range of this family.
    fn choose(&mut self, spec: &Spec, family: Family) -> Result<Option<IpAddr>> {
        let of_family = |address: &IpAddr| Family::of(*address) == family;
        let own = self.ledger.claim(&spec.service.uid);
        let current = own.and_then(|claim| claim.addresses.iter().copied().find(of_family));
        let requested = spec.requested_address(family);
        if let Some(current) = current
            && requested.is_none_or(|requested| requested == current)
            && self.may_stay(spec, current)
        {
            // Of two that came to clash while no controller ran, the first to be checked wins.
            let checked = self.others(spec, current).filter(|other| !other.is_restored);
            return no_clash(spec, current, checked).map(|()| Some(current));
        }
        if let Some(requested) = requested {
            if !self.ledger.is_in_pool(requested) {
                return Err(Error::refused(format!("{requested} is not in the address pool")));
            }
            return self.may_join(spec, requested).map(|()| Some(requested));
        }
        if let Some(shared) = self.shared_address(spec, family) {
            return shared.map(Some);
        }
        match (self.ledger.next_free(family), self.ledger.size(family)) {
            (None, size @ 1..) => Err(Error::blocked(format!(
                "the address pool is exhausted: all {size} of its {family} addresses are in use"
            ))),
            (free, _) => Ok(free),
        }
    }

    /// An address of the Service's group, if the group has any.
    fn shared_address(&self, spec: &Spec, family: Family) -> Option<Result<IpAddr>> {
        let group = group_of(spec)?;
        let members = self.ledger.members(&group).filter(|member| member.service != spec.service);
        let mut candidates: Vec<_> =
            members.flat_map(|member| &member.addresses).copied().collect();
        candidates.retain(|address| Family::of(*address) == family);
        candidates.sort_unstable();
        candidates.dedup();
        let attempts = candidates.into_iter().map(|at| self.may_join(spec, at).map(|()| at));
        attempts.reduce(Result::or)
    }

    /// False if the Service has left the group with which it shares this address.
    fn may_stay(&self, spec: &Spec, address: IpAddr) -> bool {
        let group = group_of(spec);
        self.others(spec, address).all(|other| {
            let is_partner = group.is_some() && other.group == group;
            // One with no key, or an invalid spec, leaves at its own turn.
            let is_leaving = other.is_restored && other.group.is_none();
            is_partner || is_leaving || !other.addresses.contains(&address)
        })
    }

    fn may_join(&self, spec: &Spec, address: IpAddr) -> Result<()> {
        let group = group_of(spec);
        let stranger =
            self.others(spec, address).find(|other| group.is_none() || other.group != group);
        let Some(Claim { service, .. }) = stranger else {
            return no_clash(spec, address, self.others(spec, address));
        };
        // Those who can read this Service may not be allowed to read other namespaces.
        Err(Error::blocked(match service.namespace == spec.service.namespace {
            true => format!("{address} is taken by the Service {}", service.name),
            false => format!("{address} is taken by a Service of another namespace"),
        }))
    }

    fn others(&self, spec: &Spec, address: IpAddr) -> impl Iterator<Item = &Claim> {
        self.ledger.holders(address).filter(|holder| holder.service.uid != spec.service.uid)
    }
}

fn no_clash<'a>(
    spec: &Spec,
    address: IpAddr,
    others: impl Iterator<Item = &'a Claim>,
) -> Result<()> {
    for other in others {
        let clash = spec.ports.iter().find(|ours| {
            other.ports.iter().any(|port| (port.protocol, port.port) == (ours.protocol, ours.port))
        });
        if let Some(port) = clash {
            let name = &other.service.name;
            return Err(Error::blocked(format!(
                "{port} on {address} is taken by the Service {name}"
            )));
        }
    }
    Ok(())
}
