//! The private loopback, the ports that lead in and out of it, and the proxy.

use std::net::TcpListener;

use serde_json::json;

use super::{fetch, isolated_world, public_site, start_job};
use crate::support::site::Site;
use crate::support::*;

/// Git is the one server that every machine with these tests has.
fn git_server(world: &World, port: u16) -> String {
    world.git(&["init", "-q", "--bare", "served"]);
    format!("git daemon --listen=127.0.0.1 --port={port} --export-all --base-path=. --verbose")
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn until_served(port: u16) -> Reply {
    sh(&format!("until git ls-remote git://127.0.0.1:{port}/served; do sleep 0.05; done; echo met"))
}

#[test]
fn a_later_command_meets_a_jobs_server_and_so_does_the_user() {
    let Some(world) = isolated_world() else { return };
    let mut client = world.session();
    let port = free_port();
    let (started, _) = start_job(&world, &mut client, &git_server(&world, port));
    let (turn, result) = world.exchange(&mut client, until_served(port));
    assert_has(&result, &["met"]);
    assert!(started.approvals().is_empty() && turn.approvals().is_empty());
    client.wait_for_text(&format!("http://127.0.0.1:{port}/"));
    world.git(&["ls-remote", &format!("git://127.0.0.1:{port}/served")]);

    client.quit();
    assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn a_port_that_the_machine_uses_is_forwarded_under_another_number() {
    let Some(world) = isolated_world() else { return };
    let (mut client, site) = (world.session(), Site::start());
    start_job(&world, &mut client, &git_server(&world, site.port));
    let told = client.wait_for_text("You can reach it at http://127.0.0.1:");
    let port = told.split("127.0.0.1:").nth(1).unwrap().split('/').next().unwrap();
    assert_ne!(port, site.port.to_string());
    world.git(&["ls-remote", &format!("git://127.0.0.1:{port}/served")]);
}

#[test]
fn sessions_do_not_share_a_loopback() {
    let Some(world) = isolated_world() else { return };
    let mut client = world.session();
    let port = free_port();
    start_job(&world, &mut client, &git_server(&world, port));
    world.exchange(&mut client, until_served(port));
    client.new_session(json!({}));
    let probe = sh(&format!("git ls-remote git://127.0.0.1:{port}/served"));
    assert_has(&world.exchange(&mut client, probe).1, &["Connection refused"]);
}

fn visit_machine(site: &Site) -> String {
    site.page("/", "text/plain", "From the machine");
    format!(
        "{{ exec 3<>/dev/tcp/127.0.0.1/{} && printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3 && cat <&3; }} 2>/dev/null; true",
        site.port
    )
}

#[test]
fn a_port_of_the_machine_is_closed_until_the_user_opens_it() {
    let Some(world) = isolated_world() else { return };
    let (mut client, site) = (world.session(), Site::start());
    let line = visit_machine(&site);
    let (_, result) = world.exchange(&mut client, sh(&line));
    assert_has(&result, &[&format!("machine_ports set to [{}]", site.port)]);

    let with_port = || call("terminal", json!({ "command": line, "machine_ports": [site.port] }));
    client.editor.approve = Approve::Never;
    world.exchange(&mut client, with_port());
    world.exchange(&mut client, sh(&line));
    assert!(site.take_paths().is_empty());

    client.editor.approve = Approve::Always;
    let (turn, result) = world.exchange(&mut client, with_port());
    assert_has(&card_text(&turn.approvals()[0]["toolCall"]), &["of this machine"]);
    assert_has(&result, &["From the machine"]);
    assert_has(&world.exchange(&mut client, sh(&line)).1, &["From the machine"]);
    assert!(world.exchange(&mut world.session(), with_port()).0.approvals().is_empty());
}

#[test]
fn the_settings_can_open_a_port_of_the_machine() {
    let Some(world) = isolated_world() else { return };
    let site = Site::start();
    let world = world.config(&format!("sandbox.ports = [{}]", site.port));
    let (turn, result) = world.exchange(&mut world.session(), sh(&visit_machine(&site)));
    assert!(turn.approvals().is_empty());
    assert_has(&result, &["From the machine"]);
}

#[test]
fn a_new_host_is_asked_about_once_in_a_session() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let url = site.page("/page", "text/plain", "Fetched");
    let mut client = world.session();
    let many = format!("{0} & {0} & {0}; wait", fetch(&url));
    let (turn, result) = world.exchange(&mut client, sh(&many));
    assert_eq!(result.matches("Fetched").count(), 3, "{result}");
    let [asked] = turn.approvals()[..] else { panic!("{:?}", turn.approvals()) };
    assert_has(&card_text(&asked["toolCall"]), &["waiting to connect to 127.0.0.2"]);
    assert!(world.exchange(&mut client, sh(&fetch(&url))).0.approvals().is_empty());
    assert_eq!(world.exchange(&mut world.session(), sh(&fetch(&url))).0.approvals().len(), 1);
}

#[test]
fn always_is_the_same_grant_as_for_the_web_tools() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let url = site.page("/page", "text/plain", "Fetched");
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    world.exchange(&mut client, sh(&fetch(&url)));
    for reply in [sh(&fetch(&url)), call("web_extract", json!({ "urls": [url] }))] {
        let (turn, result) = world.exchange(&mut world.session(), reply);
        assert!(turn.approvals().is_empty() && result.contains("Fetched"), "{result}");
    }
}

#[test]
fn a_rejected_host_is_not_reached_and_the_model_hears_why() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let silently_twice = format!("{0} >/dev/null; {0} >/dev/null", fetch(&site.url("/")));
    let (turn, result) = world.exchange(&mut client, sh(&silently_twice));
    assert_eq!(turn.approvals().len(), 1);
    assert_has(&result, &["The user refused access to 127.0.0.2"]);
    assert!(site.take_paths().is_empty());
}

#[test]
fn the_guard_and_deny_rules_refuse_without_asking() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let world = world.config("permissions.deny = ['web(127.0.0.2)']");
    let private = Site::start();
    let line = format!("{}; {}", fetch(&site.url("/")), fetch(&private.url("/")));
    let (turn, result) = world.exchange(&mut world.session(), sh(&line));
    assert!(turn.approvals().is_empty());
    assert_has(&result, &["permissions.deny", "web.allow_private"]);
    assert!(site.take_paths().is_empty() && private.take_paths().is_empty());
}

#[test]
fn a_tunnel_carries_what_follows_its_head() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    site.page("/inner", "text/plain", "Through the tunnel");
    let line = super::tell_proxy(&format!(
        "CONNECT 127.0.0.2:{} HTTP/1.1\\r\\n\\r\\nGET /inner HTTP/1.1\\r\\n\\r\\n",
        site.port
    ));
    assert_has(&world.result_of(sh(&line)), &["200 Connection established", "Through the tunnel"]);
}

#[test]
fn the_users_own_proxy_gets_one_request_and_keeps_its_password() {
    let Some(world) = isolated_world() else { return };
    // A label this long fails to resolve without a query being sent.
    let host = format!("{}.invalid", "a".repeat(64));
    let proxy = Site::start();
    proxy.page(&format!("http://{host}/"), "text/plain", "Passed on");
    let address = proxy.url("").replace("//", "//me:hunter2@");
    let world = world.with("HTTP_PROXY", &address).with("https_proxy", &address);
    let tunnel = super::tell_proxy(&format!("CONNECT {host}:443 HTTP/1.1\\r\\n\\r\\n"));
    let line = format!("env; {}; {tunnel}", fetch(&format!("http://{host}/")));
    let result = world.result_of(sh(&line));
    assert_has(&result, &["Passed on", "own proxy answered 404"]);
    assert_lacks(&result, &["hunter2"]);
    let requests = proxy.take_requests();
    assert_eq!(Vec::from_iter(requests.iter().map(|it| &*it.method)), ["GET", "CONNECT"]);
    assert!(
        requests.iter().all(|it| it.headers["proxy-authorization"] == "Basic bWU6aHVudGVyMg==")
    );
}

#[test]
fn a_job_is_asked_about_when_the_model_waits_for_it() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let mut client = world.session();
    let url = site.page("/page", "text/plain", "Fetched");
    let line = format!("until [ -e go ]; do sleep 0.05; done; {}; touch ~/out", fetch(&url));
    let (_, id) = start_job(&world, &mut client, &line);
    world.write("go", "");
    let (turn, result) =
        world.exchange(&mut client, call("process", json!({ "action": "wait", "id": id })));
    assert_eq!(turn.approvals().len(), 1);
    assert_has(&result, &["Fetched", "outside_sandbox"]);
}

#[test]
fn a_cancel_ends_a_question_about_a_host() {
    let Some((world, site)) = isolated_world().map(public_site) else { return };
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    world.model.script([sh(&fetch(&site.url("/")))]);
    let pending = client.start("Go");
    client.wait_for_request("session/request_permission");
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    assert!(site.take_paths().is_empty());
}

#[test]
fn web_extract_does_not_ask_about_an_address_that_it_will_refuse() {
    let (world, site) = (World::new(), Site::start());
    let url = format!("http://localhost:{}/", site.port);
    let (turn, result) =
        world.exchange(&mut world.session(), call("web_extract", json!({ "urls": [url] })));
    assert!(turn.approvals().is_empty() && site.take_paths().is_empty());
    assert_has(&result, &["web.allow_private", "curl"]);
}
