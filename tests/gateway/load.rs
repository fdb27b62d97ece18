//! Many requests, idle connections and scheduled jobs leave the gateway light and answering.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::Read;
use std::net::TcpStream;

use super::{Gateway, HTTP_TOKEN, Response, with_http};
use crate::support::{PATIENCE, World, say, sh, wait_until};

fn peak_mebibytes(gateway: &Gateway) -> u64 {
    crate::support::peak_mebibytes(gateway.child.id())
}

/// Zombies count, since they stay children until they are waited for.
fn child_count(gateway: &Gateway) -> usize {
    let parent = format!("\nPPid:\t{}\n", gateway.child.id());
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let statuses = processes.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    statuses.filter(|status| status.contains(&parent)).count()
}

#[test]
fn large_requests_share_a_budget() {
    let world = with_http(World::new(), "");
    let gateway = Gateway::start(&world);
    gateway.address();
    let before = peak_mebibytes(&gateway);
    let body = "x".repeat(20 << 20);
    let send = || Response::read(gateway.send("POST /v1/chat/completions", HTTP_TOKEN, &body));
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| assert_eq!(send().status, 400));
        }
    });
    let grown = peak_mebibytes(&gateway) - before;
    assert!(grown < 120, "{grown} MiB");
}

#[test]
fn connections_that_say_nothing_make_way_for_a_request() {
    let world = with_http(World::new(), "");
    let gateway = Gateway::start(&world);
    let address = gateway.address();
    let limit = rustix::process::Rlimit { current: Some(256), maximum: Some(256) };
    let id = rustix::process::Pid::from_child(&gateway.child);
    rustix::process::prlimit(Some(id), rustix::process::Resource::Nofile, limit).unwrap();
    let mut idle = Vec::from_iter((0..260).map(|_| TcpStream::connect(&address).unwrap()));
    world.model.script([say("Here.")]);
    assert_eq!(gateway.ask("Anyone?"), "Here.");
    idle[0].set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_job_that_ran_a_command_leaves_no_child() {
    let world = World::new();
    world.model.script([sh("echo ran"), say("Done.")]);
    let gateway = Gateway::start(&world);
    assert!(world.run(&["cron", "add", "1s", "report"], "").status.success());
    wait_until("the job's command", || world.model.requests().len() == 2);
    assert!(world.model.last().last_result().contains("ran"));
    wait_until("the children to be gone", || child_count(&gateway) == 0);
}
