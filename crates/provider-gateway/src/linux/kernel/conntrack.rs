//! The kernel's table of flows.

use std::io;
use std::net::{IpAddr, SocketAddr};

use nix::libc;
use outrigger_load_balancer::Protocol;

use super::netlink::{self, Body, DUMP, NESTED, Netlink, array, find, if_found};
use crate::linux::failed_to;
use crate::linux::rules::protocol_of;

// From linux/netfilter/nfnetlink_conntrack.h.
const GET: u16 = 1 << 8 | 1;
const DELETE: u16 = 1 << 8 | 2;
const ORIGINAL: u16 = 1;
const REPLY: u16 = 2;
const ID: u16 = 12;
const ZONE: u16 = 18;
const TUPLE_IP: u16 = 1;
const TUPLE_PROTOCOL: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;

/// The attributes of an IPv4 address, an IPv6 address and a port.
type End = [u16; 3];
const SOURCE: End = [1, 3, 2];
const DESTINATION: End = [2, 4, 3];

pub struct Flow {
    pub protocol: Protocol,
    pub client: IpAddr,
    /// Where the client sends to.
    pub destination: SocketAddr,
    /// Where its packets go.
    pub backend: SocketAddr,
}

pub struct Conntrack(Netlink);

impl Conntrack {
    pub fn open() -> io::Result<Self> {
        let mut conntrack = Self(Netlink::open(libc::NETLINK_NETFILTER)?);
        // A kernel without nf_conntrack_netlink fails here, and not when a Node does.
        conntrack.delete(|_| false)?;
        Ok(conntrack)
    }

    /// Deletes some TCP and UDP flows, and says how many.
    pub fn delete(&mut self, is_stale: impl Fn(&Flow) -> bool) -> io::Result<usize> {
        let deletions = self.0.request(GET, DUMP, &Body::netfilter(0), |message| {
            let entry = netlink::after_netfilter_header(message);
            parse(entry).filter(&is_stale)?;
            let tuple = find(entry, &[ORIGINAL])?;
            let body = Body::netfilter(*message.first()?).with(ORIGINAL | NESTED, tuple);
            // The id spares a newer flow between the same ports.
            let details = netlink::attributes(entry).filter(|(kind, _)| [ID, ZONE].contains(kind));
            Some(details.fold(body, |body, (kind, value)| body.with(kind, value)))
        });
        let deletions = deletions.map_err(failed_to("list the kernel's flows"))?;
        for deletion in &deletions {
            if_found(self.0.command(DELETE, 0, deletion)).map_err(failed_to("end a flow"))?;
        }
        Ok(deletions.len())
    }
}

pub fn parse(entry: &[u8]) -> Option<Flow> {
    let (original, reply) = (find(entry, &[ORIGINAL])?, find(entry, &[REPLY])?);
    Some(Flow {
        protocol: protocol_of(*find(original, &[TUPLE_PROTOCOL, PROTOCOL_NUMBER])?.first()?)?,
        client: end(original, SOURCE)?.ip(),
        destination: end(original, DESTINATION)?,
        backend: end(reply, SOURCE)?,
    })
}

fn end(tuple: &[u8], [v4, v6, port]: End) -> Option<SocketAddr> {
    let address = find(tuple, &[TUPLE_IP, v4]).or_else(|| find(tuple, &[TUPLE_IP, v6]))?;
    let port = u16::from_be_bytes(array(find(tuple, &[TUPLE_PROTOCOL, port])?)?);
    Some((netlink::address(address)?, port).into())
}
