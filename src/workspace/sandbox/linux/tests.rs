use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Command, Stdio};

use super::*;

fn is_available() -> bool {
    availability().inspect_err(|why| crate::base::say_skipped(why)).is_ok()
}

#[track_caller]
fn check(rules: &Rules, line: &str, works: bool) {
    let mut bash = Command::new("bash");
    let sandbox = Sandboxes::default().get(rules).unwrap();
    // SAFETY: entering makes system calls only.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(bash.args(["-ec", line]), move || {
            sandbox.enter()
        })
    };
    let output = bash.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.success(), works, "{line}: {errors}");
    let is_refused = errors.contains("Permission denied") || errors.contains("not permitted");
    assert_eq!(is_refused, !works, "{line}: {errors}");
}

#[test]
fn devices_work() {
    if is_available() {
        let line = "echo x >/dev/null >/dev/stdout 2>/dev/stderr; head -c1 /dev/urandom <(echo x)
            exec 3<>/dev/ptmx; rm $(mktemp -p /dev/shm)";
        check(&Rules::default(), line, true);
    }
}

#[test]
fn the_network_is_off_unless_allowed() {
    if !is_available() {
        return;
    }
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (kind, address) in [("tcp", tcp.local_addr()), ("udp", udp.local_addr())] {
        let line = format!("echo x >/dev/{kind}/127.0.0.1/{}", address.unwrap().port());
        for network in [false, true] {
            check(&Rules { network, ..Rules::default() }, &line, network);
        }
    }
}

#[test]
fn outside_processes_are_out_of_reach() {
    if !is_available() {
        return;
    }
    let mut outsider = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let (rules, id) = (Rules::default(), outsider.id());
    check(&rules, &format!("cat /proc/{id}/environ"), false);
    if availability().unwrap().contains("no signals") {
        check(&rules, &format!("kill -0 {id}"), false);
    }
    outsider.wait().unwrap();
}

/// Landlock and seccomp bind only the calling thread, so one thread can try them without a child.
#[test]
fn outside_sockets_are_refused_but_pairs_work() {
    if !is_available() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let name = SocketAddr::from_abstract_name(path.to_str().unwrap()).unwrap();
    let _named = UnixListener::bind(&path).unwrap();
    let _abstract = UnixListener::bind_addr(&name).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let rules = Rules { writable: vec![folder.path().into()], ..Rules::default() };
    let is_recent = availability().unwrap().contains("sockets of outside");
    for landlock_guards_unix in [false, is_recent] {
        let ruleset = files::ruleset(&rules, None, &mut Default::default()).unwrap();
        let filter = syscalls::filter(&rules, landlock_guards_unix).unwrap();
        let confined = || {
            enter(&ruleset, &filter).unwrap();
            assert!(UnixStream::connect(&path).is_err());
            assert!(UnixStream::connect_addr(&name).is_err());
            assert!(TcpStream::connect(tcp.local_addr().unwrap()).is_err());
            UnixStream::pair().unwrap();
            let inside = UnixListener::bind(folder.path().join("inside"));
            assert_eq!(inside.is_ok(), landlock_guards_unix);
            // SAFETY: with no parameters the call can only fail; what matters is how.
            unsafe { libc::syscall(libc::SYS_io_uring_setup, 0usize, 0usize) };
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EPERM));
        };
        std::thread::scope(|scope| scope.spawn(confined).join().unwrap());
    }
}
