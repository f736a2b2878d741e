//! The host's addresses. Ours carry the owner's mark as their metric, which means nothing to an
//! address with no route of its own, so they are known even after the rule set was flushed.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::net::IpAddr;
use std::os::fd::AsRawFd;

use nix::libc;
use nix::net::if_::if_nametoindex;
use nix::sys::socket::{NetlinkAddr, bind};
use socket2::Socket;

use super::netlink::{self, Body, DUMP, Netlink, array, find};
use crate::linux::failed_to;

// From linux/if_addr.h.
const ADDRESS: u16 = 1;
const LOCAL: u16 = 2;
const CACHE_INFO: u16 = 6;
const FLAGS: u16 = 8;
const METRIC: u16 = 9;
const NO_DAD: u32 = 0x02;
const NO_PREFIX_ROUTE: u32 = 0x200;

pub struct Addresses {
    netlink: Netlink,
    /// Hears of every change, so that a dump is needed only after one.
    changes: Socket,
    is_stale: bool,
    interface: String,
    index: u32,
    mark: u32,
    own: BTreeSet<IpAddr>,
    /// Ours on another interface, from before `--interface` was changed.
    misplaced: Vec<(u32, IpAddr)>,
    foreign: BTreeSet<IpAddr>,
}

impl Addresses {
    pub fn open(interface: &str, mark: u32) -> io::Result<Self> {
        let changes = netlink::socket(libc::NETLINK_ROUTE)?;
        let groups = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR;
        bind(changes.as_raw_fd(), &NetlinkAddr::new(0, groups as u32))?;
        changes.set_nonblocking(true)?;
        Ok(Self {
            netlink: Netlink::open(libc::NETLINK_ROUTE)?,
            changes,
            is_stale: true,
            interface: interface.into(),
            index: 0,
            mark,
            own: BTreeSet::new(),
            misplaced: Vec::new(),
            foreign: BTreeSet::new(),
        })
    }

    pub fn own(&self) -> &BTreeSet<IpAddr> {
        &self.own
    }

    pub fn foreign(&self) -> &BTreeSet<IpAddr> {
        &self.foreign
    }

    /// Returns whether ours are no longer as we left them.
    pub fn refresh(&mut self) -> io::Result<bool> {
        loop {
            match self.changes.read(&mut [0]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.raw_os_error() != Some(libc::ENOBUFS) => return Err(error),
                _ => self.is_stale = true,
            }
        }
        if !self.is_stale {
            return Ok(false);
        }
        // While the interface is missing, only adding an address fails.
        self.index = if_nametoindex(self.interface.as_str()).unwrap_or(0);
        let all = self.netlink.request(libc::RTM_GETADDR, DUMP, &Body::new(&[0; 8]), parse);
        let all = all.map_err(failed_to("list the host's addresses"))?;
        let before = std::mem::take(&mut self.own);
        (self.misplaced, self.foreign) = Default::default();
        for (index, address, metric) in all {
            if metric != Some(self.mark) {
                self.foreign.insert(address);
            } else if index == self.index {
                self.own.insert(address);
            } else {
                self.misplaced.push((index, address));
            }
        }
        self.is_stale = false;
        Ok(self.own != before)
    }

    pub fn add(&mut self, address: IpAddr) -> io::Result<()> {
        let mut body = body(self.index, address).with(METRIC, &self.mark.to_ne_bytes());
        if address.is_ipv4() {
            body = body.with(FLAGS, &NO_PREFIX_ROUTE.to_ne_bytes());
        } else {
            // Valid for ever but never preferred, so that the host does not take it as a source.
            // Duplicate detection would find the old leader.
            let lifetimes = [0, u32::MAX, 0, 0].map(u32::to_ne_bytes);
            body = body.with(CACHE_INFO, lifetimes.as_flattened());
            body = body.with(FLAGS, &(NO_PREFIX_ROUTE | NO_DAD).to_ne_bytes());
        }
        let flags = (libc::NLM_F_CREATE | libc::NLM_F_EXCL) as u16;
        let added = self.netlink.command(libc::RTM_NEWADDR, flags, &body);
        added.map_err(failed_to(format!("add {address} to {}", self.interface)))?;
        self.own.insert(address);
        Ok(())
    }

    /// Removes the rest of ours.
    pub fn retain(&mut self, keep: impl Fn(IpAddr) -> bool) -> io::Result<()> {
        let unwanted = self.own.iter().filter(|address| !keep(**address));
        let unwanted = unwanted.map(|address| (self.index, *address));
        for (index, address) in unwanted.chain(self.misplaced.clone()).collect::<Vec<_>>() {
            match self.netlink.command(libc::RTM_DELADDR, 0, &body(index, address)) {
                Err(error) if error.kind() == ErrorKind::AddrNotAvailable => {}
                other => other.map_err(failed_to(format!("remove {address}")))?,
            }
            if index == self.index {
                self.own.remove(&address);
            }
        }
        self.misplaced.clear();
        Ok(())
    }
}

fn body(index: u32, address: IpAddr) -> Body {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let header = [[family as u8, 8 * octets.len() as u8, 0, 0], index.to_ne_bytes()];
    Body::new(header.as_flattened()).with(LOCAL, &octets).with(ADDRESS, &octets)
}

/// An interface's index, an address and its metric.
pub fn parse(message: &[u8]) -> Option<(u32, IpAddr, Option<u32>)> {
    let (header, rest) = message.split_at_checked(8)?;
    let address = netlink::address(find(rest, &[LOCAL]).or_else(|| find(rest, &[ADDRESS]))?)?;
    let metric = find(rest, &[METRIC]).and_then(array).map(u32::from_ne_bytes);
    Some((u32::from_ne_bytes(array(&header[4..])?), address, metric))
}
