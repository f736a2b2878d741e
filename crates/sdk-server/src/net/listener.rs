//! Binding a port on every address that a host name stands for.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::{fmt, io};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

const BACKLOG: i32 = 1024;
const FREE_PORT_ATTEMPTS: usize = 10;

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {host}:{port} ({flag})")]
pub struct ListenError {
    flag: &'static str,
    host: String,
    port: u16,
    source: io::Error,
}

pub struct Listener {
    address: SocketAddr,
    pub(super) sockets: Vec<TcpListener>,
}

impl Listener {
    /// An empty `host` means all interfaces. `flag` names the port in errors.
    pub fn bind(flag: &'static str, host: &str, port: u16) -> Result<Self, ListenError> {
        let listener = match host {
            "" => Self::on_all_interfaces(port),
            "localhost" => Self::on_loopback(port),
            _ => Self::on_host(host, port),
        };
        listener.map_err(|source| ListenError { flag, host: host.into(), port, source })
    }

    fn on(ip: impl Into<IpAddr>, port: u16) -> io::Result<Self> {
        let address = SocketAddr::new(ip.into(), port);
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // On Windows this option would let a second sidecar take the same port.
        socket.set_reuse_address(cfg!(unix))?;
        if address.is_ipv6() && address.ip().is_unspecified() {
            socket.set_only_v6(false)?;
        }
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let socket = TcpListener::from_std(socket.into())?;
        Ok(Self { address: socket.local_addr()?, sockets: vec![socket] })
    }

    fn on_all_interfaces(port: u16) -> io::Result<Self> {
        match Self::on(Ipv6Addr::UNSPECIFIED, port) {
            Err(error) if !is_taken(&error) => Self::on(Ipv4Addr::UNSPECIFIED, port),
            bound => bound,
        }
    }

    /// A port that is taken on `::1` alone is taken: clients of `localhost` would go astray.
    fn on_loopback(port: u16) -> io::Result<Self> {
        let mut attempts_left = if port == 0 { FREE_PORT_ATTEMPTS } else { 0 };
        loop {
            let mut listener = Self::on(Ipv4Addr::LOCALHOST, port)?;
            match Self::on(Ipv6Addr::LOCALHOST, listener.port()) {
                Ok(second) => listener.sockets.extend(second.sockets),
                Err(error) if is_taken(&error) && attempts_left > 0 => {
                    attempts_left -= 1;
                    continue;
                }
                Err(error) if is_taken(&error) => return Err(error),
                Err(_) => {}
            }
            return Ok(listener);
        }
    }

    fn on_host(host: &str, port: u16) -> io::Result<Self> {
        let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs()?;
        let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?;
        Self::on(address.ip(), port)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }
}

/// The host by which a program on this machine reaches a listener on `host`.
pub fn dialled(host: &str) -> &str {
    let host = host.trim_matches(['[', ']']);
    match host.parse::<IpAddr>() {
        Ok(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => "127.0.0.1",
        Ok(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => "localhost",
        _ if host.is_empty() => "localhost",
        _ => host,
    }
}

/// [`dialled`] with a port, as in a URL.
pub fn authority(host: &str, port: u16) -> String {
    match dialled(host) {
        host if host.contains(':') => format!("[{host}]:{port}"),
        host => format!("{host}:{port}"),
    }
}

fn is_taken(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::AddrInUse
}

impl fmt::Display for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.address.fmt(formatter)
    }
}
