//! A session's private network, as Talaria reaches and watches it from outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// Makes an unconnected, non-blocking socket inside, of the family of the given address.
pub type OpenSocket = Box<dyn Fn(IpAddr) -> io::Result<std::net::TcpStream> + Send + Sync>;

pub struct Loopback {
    pub(super) open_socket: OpenSocket,
    pub(super) tables: Mutex<Tables>,
}

/// Files of `/proc/net` that were opened inside, and so go on describing that network.
pub(super) struct Tables {
    /// `tcp` and `tcp6`.
    pub sockets: Vec<File>,
    /// `sockstat` and `sockstat6`.
    pub totals: Vec<File>,
    /// `snmp`.
    pub counters: Vec<File>,
}

/// How many connections have failed inside so far, which shows even if no program says so.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    /// To a port of the loopback on which nothing listens.
    pub refused: u64,
    /// To any other address.
    pub unroutable: u64,
}

impl Loopback {
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(1024)
    }

    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket(address)?.connect(address).await
    }

    /// Each port that has a listener, and an address at which it answers. The kernel walks a table
    /// of the whole machine for this, so it blocks.
    pub fn listeners(&self) -> BTreeMap<u16, SocketAddr> {
        let table = read(&mut self.tables.lock().sockets);
        // IPv4 comes first in the table, and so wins.
        table.lines().rev().filter_map(listener).map(|address| (address.port(), address)).collect()
    }

    /// How many TCP sockets listen or are connected. It is far quicker than `listeners`.
    pub fn socket_count(&self) -> usize {
        let totals = read(&mut self.tables.lock().totals);
        let lines = totals.lines().filter(|line| line.starts_with("TCP"));
        lines.filter_map(|line| line.split(' ').nth(2)?.parse::<usize>().ok()).sum()
    }

    pub fn failures(&self) -> Failures {
        let counters = read(&mut self.tables.lock().counters);
        Failures {
            refused: counter(&counters, "Tcp:", "AttemptFails").unwrap_or(0),
            unroutable: counter(&counters, "Ip:", "OutNoRoutes").unwrap_or(0),
        }
    }

    fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        (self.open_socket)(address.ip()).map(TcpSocket::from_std_stream)
    }
}

/// The ports on which the machine itself listens. It connects to none of them, and it blocks.
pub fn machine_ports() -> BTreeSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let tables: String = tables.into_iter().flatten().collect();
    tables.lines().filter_map(listener).map(|address| address.port()).collect()
}

fn read(files: &mut [File]) -> String {
    let mut text = String::new();
    for file in files {
        // A table that cannot be read is taken to be empty.
        let _ = file.rewind().and_then(|()| file.read_to_string(&mut text));
    }
    text
}

/// Where to reach the socket on a line such as `0: 0100007F:1F90 00000000:0000 0A`, if it listens.
fn listener(line: &str) -> Option<SocketAddr> {
    const LISTENING: &str = "0A";
    let mut fields = line.split_whitespace().skip(1);
    let (address, port) = fields.next()?.split_once(':')?;
    if fields.nth(1)? != LISTENING {
        return None;
    }
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(octets) => IpAddr::from(octets),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    let address = match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}

/// Each group has a line of names and then a line of numbers.
fn counter(counters: &str, group: &str, name: &str) -> Option<u64> {
    let mut lines = counters.lines().filter(|line| line.starts_with(group));
    let column = lines.next()?.split(' ').position(|it| it == name)?;
    lines.next()?.split(' ').nth(column)?.parse().ok()
}

#[cfg(test)]
#[cfg(target_endian = "little")]
mod tests {
    use super::*;

    #[test]
    fn listeners_are_read_from_the_kernels_table() {
        for (local, state, expected) in [
            ("0100007F:1F90", "0A", Some("127.0.0.1:8080")),
            ("00000000:0050", "0A", Some("127.0.0.1:80")),
            ("00000000000000000000000000000000:1435", "0A", Some("[::1]:5173")),
            ("0000000000000000FFFF00000100007F:1F90", "0A", Some("127.0.0.1:8080")),
            ("0100007F:1F90", "01", None),
            ("0100:1F90", "0A", None),
        ] {
            let found = listener(&format!("   0: {local} 00000000:0000 {state} 0"));
            assert_eq!(found.map(|it| it.to_string()).as_deref(), expected, "{local}");
        }
    }
}
