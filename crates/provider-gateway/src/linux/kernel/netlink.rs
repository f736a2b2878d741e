//! Netlink requests and their attributes: the little that three subsystems need.

use std::io::{self, ErrorKind, Read};
use std::net::IpAddr;
use std::time::Duration;

use nix::libc;
use socket2::{Domain, Socket, Type};

pub const DUMP: u16 = libc::NLM_F_DUMP as u16;
pub const ACK: u16 = libc::NLM_F_ACK as u16;
pub const NESTED: u16 = libc::NLA_F_NESTED as u16;

const HEADER: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);
const DUMP_ATTEMPTS: usize = 5;

pub struct Netlink {
    socket: Socket,
    sequence: u32,
    buffer: Vec<u8>,
}

pub fn socket(protocol: i32) -> io::Result<Socket> {
    Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(protocol.into()))
}

impl Netlink {
    pub fn open(protocol: i32) -> io::Result<Self> {
        let socket = socket(protocol)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        // The kernel fills at most 32 KiB at a time.
        Ok(Self { socket, sequence: 0, buffer: vec![0; 32 * 1024] })
    }

    /// Collects what `read` makes of each reply. `flags` has [`DUMP`] or [`ACK`], so that the
    /// replies have an end. A dump that a change disturbed is repeated.
    pub fn request<T>(
        &mut self,
        kind: u16,
        flags: u16,
        body: &Body,
        mut read: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<Vec<T>> {
        for _ in 0..DUMP_ATTEMPTS {
            self.send(kind, flags, &body.0)?;
            if let Some(replies) = self.receive(&mut read)? {
                return Ok(replies);
            }
        }
        Err(io::Error::other("it keeps changing while it is read"))
    }

    pub fn command(&mut self, kind: u16, flags: u16, body: &Body) -> io::Result<()> {
        self.request(kind, flags | ACK, body, |_| None::<()>).map(drop)
    }

    fn send(&mut self, kind: u16, flags: u16, body: &[u8]) -> io::Result<()> {
        self.sequence = self.sequence.wrapping_add(1);
        let length = ((HEADER + body.len()) as u32).to_ne_bytes();
        let flags = (flags | libc::NLM_F_REQUEST as u16).to_ne_bytes();
        let (kind, sequence) = (kind.to_ne_bytes(), self.sequence.to_ne_bytes());
        self.socket.send(&[&length[..], &kind, &flags, &sequence, &[0; 4], body].concat()).map(drop)
    }

    /// `None` if the replies are inconsistent.
    fn receive<T>(
        &mut self,
        mut read: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<Option<Vec<T>>> {
        let (mut replies, mut is_consistent) = (Vec::new(), true);
        loop {
            let length = match self.socket.read(&mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            };
            for message in messages(&self.buffer[..length]) {
                // Others answer a request that timed out.
                if message.sequence != self.sequence {
                    continue;
                }
                is_consistent &= i32::from(message.flags) & libc::NLM_F_DUMP_INTR == 0;
                if let libc::NLMSG_DONE | libc::NLMSG_ERROR = i32::from(message.kind) {
                    return match array(message.body).map_or(0, i32::from_ne_bytes) {
                        0.. => Ok(is_consistent.then_some(replies)),
                        code => Err(io::Error::from_raw_os_error(code.saturating_neg())),
                    };
                }
                replies.extend(read(message.body));
            }
        }
    }
}

pub struct Message<'a> {
    kind: u16,
    flags: u16,
    sequence: u32,
    pub body: &'a [u8],
}

pub fn messages(mut bytes: &[u8]) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || {
        let length = u32::from_ne_bytes(array(bytes)?) as usize;
        let message = Message {
            body: bytes.get(HEADER..length)?,
            kind: u16::from_ne_bytes(array(&bytes[4..])?),
            flags: u16::from_ne_bytes(array(&bytes[6..])?),
            sequence: u32::from_ne_bytes(array(&bytes[8..])?),
        };
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(message)
    })
}

/// A subsystem's header, then attributes.
pub struct Body(Vec<u8>);

impl Body {
    pub fn new(header: &[u8]) -> Self {
        Self(header.to_vec())
    }

    pub fn netfilter(family: u8) -> Self {
        Self::new(&[family, 0, 0, 0])
    }

    pub fn with(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn with_text(self, kind: u16, text: &str) -> Self {
        self.with(kind, &[text.as_bytes(), &[0]].concat())
    }
}

/// The kind and value of each attribute.
pub fn attributes(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = usize::from(u16::from_ne_bytes(array(bytes)?));
        let value = bytes.get(4..length)?;
        let kind = u16::from_ne_bytes(array(&bytes[2..])?) & libc::NLA_TYPE_MASK as u16;
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind, value))
    })
}

/// The value at a path of nested attributes.
pub fn find<'a>(bytes: &'a [u8], path: &[u16]) -> Option<&'a [u8]> {
    let step = |within, wanted: &u16| Some(attributes(within).find(|(kind, _)| kind == wanted)?.1);
    path.iter().try_fold(bytes, step)
}

/// The attributes of a netfilter message.
pub fn after_netfilter_header(body: &[u8]) -> &[u8] {
    body.get(4..).unwrap_or_default()
}

pub fn array<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    bytes.first_chunk().copied()
}

pub fn address(bytes: &[u8]) -> Option<IpAddr> {
    match bytes.len() {
        4 => array::<4>(bytes).map(IpAddr::from),
        16 => array::<16>(bytes).map(IpAddr::from),
        _ => None,
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(&[0]).unwrap_or(bytes)).into()
}

/// Turns "no such thing" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
