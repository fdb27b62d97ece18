//! Which addresses a fetch may reach. It does no I/O.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::host_of;
use crate::config::web::Destination;

const LOCAL_DOMAINS: [&str; 5] = [".localhost", ".local", ".internal", ".lan", ".home.arpa"];

/// `addresses` is all that `host` resolves to. With none, only a proxy could reach the host, and
/// its name is all there is to go by.
pub fn check(host: &str, addresses: &[IpAddr], allowed: &[Destination]) -> Result<(), String> {
    let is_named = allowed.iter().any(|entry| match entry {
        Destination::Name(name) => name == host,
        Destination::Subdomains(ending) => host.ends_with(ending),
        Destination::Range(_) => false,
    });
    if is_named {
        return Ok(());
    }
    match objection(host, addresses, allowed) {
        None => Ok(()),
        Some(objection) => Err(format!(
            "Refused: {host} {objection}. The user can allow it with web.allow_private in config.toml."
        )),
    }
}

/// Like `check`, as far as it can go without a look-up, so that nobody is asked in vain.
pub fn precheck(url: &Url, allowed: &[Destination]) -> Result<(), String> {
    let host = host_of(url);
    let address = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ if host == "localhost" || host.ends_with(".localhost") => Ipv4Addr::LOCALHOST.into(),
        // Only a range that the user has allowed could let a local name through.
        _ if allowed.iter().any(|it| matches!(it, Destination::Range(_))) => return Ok(()),
        _ => return check(host, &[], allowed),
    };
    check(host, &[address], allowed)
}

/// What puts `host` out of bounds, in words that follow its name.
fn objection(host: &str, addresses: &[IpAddr], allowed: &[Destination]) -> Option<String> {
    if addresses.is_empty() {
        let is_local = !host.contains('.') || LOCAL_DOMAINS.iter().any(|it| host.ends_with(it));
        return is_local.then(|| "is a name on a local network".to_owned());
    }
    for address in addresses.iter().copied().map(carried) {
        let is_allowed = allowed
            .iter()
            .any(|entry| matches!(entry, Destination::Range(range) if range.contains(&address)));
        if !is_allowed && let Some(kind) = kind(address) {
            return Some(format!("leads to the {kind} address {address}"));
        }
    }
    None
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address stands for.
fn carried(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else {
        return address;
    };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into(),
        _ => address,
    }
}

/// `None` for an address on the public internet.
fn kind(address: IpAddr) -> Option<&'static str> {
    match address {
        _ if address.is_loopback() => Some("loopback"),
        IpAddr::V4(v4) => kind_v4(v4),
        IpAddr::V6(v6) => kind_v6(v6),
    }
}

fn kind_v4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        _ if address.is_link_local() => Some("link-local"),
        _ if address.is_private() => Some("private"),
        _ if address.is_documentation() => Some("reserved"),
        [100, 64..=127, ..] => Some("private"),
        [0 | 224.., ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Some("reserved"),
        _ => None,
    }
}

fn kind_v6(address: Ipv6Addr) -> Option<&'static str> {
    match address.segments() {
        _ if address.is_unicast_link_local() => Some("link-local"),
        _ if address.is_unique_local() => Some("private"),
        // Protocol assignments, Teredo's tunnels among them, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] => Some("reserved"),
        [0x2000..0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(host: &str, addresses: &str, allowed: &str) -> Result<(), String> {
        let addresses = addresses.split_whitespace().map(|it| it.parse().unwrap());
        let allowed = allowed.split_whitespace().map(String::from);
        let allowed = allowed.map(|it| it.try_into().unwrap());
        check(host, &Vec::from_iter(addresses), &Vec::from_iter(allowed))
    }

    #[test]
    fn only_public_addresses_pass() {
        for (kind, addresses) in [
            ("loopback", "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
            ("private", "10.0.0.1 172.16.0.1 172.31.9.9 192.168.1.1"),
            ("private", "100.64.0.1 fd00::1 ::ffff:10.0.0.1"),
            ("private", "64:ff9b::10.0.0.1 2002:c0a8:101::1"),
            ("link-local", "169.254.0.1 fe80::1 ::ffff:169.254.0.1"),
            ("reserved", "0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255"),
            ("reserved", "192.0.0.8 198.18.0.1 203.0.113.1 2001::1"),
            ("reserved", ":: ::10.0.0.1 fec0::1 ff02::1 64:ff9b:1::1"),
        ] {
            for address in addresses.split(' ') {
                let refusal = judge("a.example", address, "").unwrap_err();
                assert!(refusal.contains(kind), "{address}: {refusal}");
            }
        }
        let public = "1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4";
        assert_eq!(judge("a.example", public, ""), Ok(()));
    }

    #[test]
    fn an_exception_covers_what_it_names_and_no_more() {
        for (host, addresses, allowed, passes) in [
            ("a.example", "1.2.3.4 10.0.0.1", "", false),
            ("a.example", "10.0.0.1 ::ffff:10.0.0.2", "10.0.0.0/8", true),
            ("a.example", "10.0.0.1 169.254.0.1", "10.0.0.0/8", false),
            ("a.example", "10.0.0.1", "A.Example.", true),
            ("b.a.example", "10.0.0.1", "a.example", false),
            ("b.a.example", "10.0.0.1", "*.a.example", true),
            ("ba.example", "10.0.0.1", "*.a.example", false),
            ("a.example", "127.0.0.1", "localhost", false),
            ("a.example", "", "", true),
            ("wiki", "", "", false),
            ("wiki.internal", "", "", false),
            ("wiki", "", "wiki", true),
        ] {
            let outcome = judge(host, addresses, allowed);
            assert_eq!(outcome.is_ok(), passes, "{host} {addresses} {allowed}");
        }
    }
}
