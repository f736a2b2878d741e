//! Keeping other web pages out. A page names itself in Origin, and one that has pointed its own DNS
//! name at this machine gives itself away in Host.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue};
use outrigger_gameserver::Quoted;

pub struct Guard {
    /// Beyond localhost and the loopback addresses.
    pub hosts: Vec<String>,
}

impl Guard {
    pub fn check(&self, headers: &HeaderMap) -> Result<(), String> {
        let hosts: Vec<_> = headers.get_all(HOST).iter().map(text).collect();
        let [host] = &hosts[..] else {
            return Err("forbidden: the request must have exactly one Host header".into());
        };
        let Some(port) = self.admitted_port(host) else {
            return Err(format!(
                "forbidden: the Host {} is not this machine; admit its name with --allow-host",
                Quoted(host)
            ));
        };
        // Another port of this machine is another site.
        let is_own = |origin: &String| {
            let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            authority.and_then(|authority| self.admitted_port(authority)) == Some(port)
        };
        match headers.get_all(ORIGIN).iter().map(text).find(|origin| !is_own(origin)) {
            Some(origin) => {
                Err(format!("forbidden: the Origin {} is not the console's", Quoted(&origin)))
            }
            None => Ok(()),
        }
    }

    /// The port, if any, of an authority whose name is admitted.
    fn admitted_port(&self, authority: &str) -> Option<Option<u16>> {
        let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'))?;
        let name = host_name(authority.host()).ok()?;
        let is_loopback = name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        (name == "localhost" || is_loopback || self.hosts.contains(&name))
            .then(|| authority.port_u16())
    }
}

fn text(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into()
}

/// A name or an address, in the one spelling that is compared.
pub fn host_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(address.to_string());
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    match !text.is_empty() && text.bytes().all(is_plain) {
        true => Ok(text.trim_end_matches('.').to_ascii_lowercase()),
        false => Err("expected a host name or an address, with no scheme, port or wildcard"),
    }
}
