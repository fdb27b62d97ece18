#![cfg(unix)]

use serde_json::json;

use super::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mcp_server.sh");

fn rough(name: &str, mode: &str) -> ServerSpec {
    let env = vec![("MCP_SECRET".into(), SECRET.into()), ("MCP_LOG".into(), "log".into())];
    spec(
        name,
        Transport::Stdio { command: "sh".into(), args: vec![SCRIPT.into(), mode.into()], env },
    )
}

async fn one(mode: &str) -> (Servers, TempDir) {
    let folder = TempDir::new().unwrap();
    (start(vec![rough("rough", mode)], &folder).await, folder)
}

fn log(folder: &TempDir) -> String {
    std::fs::read_to_string(folder.path().join("log")).unwrap_or_default()
}

fn started(folder: &TempDir) -> Vec<u32> {
    let log = log(folder);
    log.lines().filter_map(|line| line.strip_prefix("started ")?.parse().ok()).collect()
}

#[tokio::test]
async fn tools_work_with_or_without_noise() {
    for mode in ["plain", "noisy"] {
        let (servers, folder) = one(mode).await;
        assert_eq!(states(&servers), [State::Ready { tools: 10 }]);
        assert!(servers.take_problems().is_empty());
        let echo = tool(&servers, "mcp__rough__echo");
        assert_eq!((echo.title().as_str(), echo.read_only()), ("rough: echo", true));
        let request = call(&servers, "echo", json!({"StartTime_": "$(now)"})).await;
        assert_has(&request.unwrap(), r#""arguments":{"StartTime<":"$(now)"}"#);
        let cwd = folder.path().canonicalize().unwrap();
        let env = call(&servers, "env", json!({})).await;
        assert_eq!(env.unwrap(), format!("{SECRET} unset {}", cwd.display()));
        assert_eq!(call(&servers, "fail", json!({})).await.unwrap_err(), "bad key ***");
        let garbled = call(&servers, "garble", json!({})).await;
        assert_eq!(garbled.unwrap(), "caf\u{FFFD} \u{FFFD} 😀 \\ud83d");
        let picture = run(&*tool(&servers, "picture"), Map::new()).await;
        assert!(matches!(picture.unwrap()[..], [Part::Image(_)]));
    }
}

#[tokio::test]
async fn bad_servers_say_why_and_harm_no_other() {
    let folder = TempDir::new().unwrap();
    let missing =
        Transport::Stdio { command: "no-such-server".into(), args: Vec::new(), env: Vec::new() };
    let specs = vec![
        spec("missing", missing),
        spec("old", Transport::Unsupported("uses SSE".into())),
        rough("broken", "broken"),
        rough("toolless", "toolless"),
        rough("endless", "endless"),
        rough("twin", "flawed"),
        rough("twin", "flawed"),
        rough("twin", "plain"),
    ];
    let servers = start(specs, &folder).await;
    let problems = servers.take_problems();
    let expected = [
        "missing: could not start `no-such-server`",
        "old: uses SSE",
        "broken: exited with status 3; stderr: no access with ***",
        "toolless: offers no tools",
        "endless: has a tool list that is too long or never ends",
        "twin: dropped a tool that has no name",
        "twin: dropped a second tool named echo",
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, expected) in problems.iter().zip(expected) {
        assert_has(problem, expected);
    }
    assert!(servers.take_problems().is_empty());
    assert_eq!(states(&servers)[3..], [0, 100, 2, 10].map(|tools| State::Ready { tools }));
    assert_has(&format!("{:?}", servers.status()), "twin_2");
    let request = call(&servers, "mcp__twin__files_read_all", json!({})).await;
    assert_has(&request.unwrap(), "files/read.all");
}

#[tokio::test]
async fn a_late_server_is_reported_once_and_joins_later() {
    let folder = TempDir::new().unwrap();
    let mut servers = Servers::start(vec![rough("late", "gated")], context(&folder));
    servers.settled_by = Instant::now();
    servers.settle().await;
    assert_has(&servers.take_problems().concat(), "late: is still connecting");
    servers.settle().await;
    assert!(servers.take_problems().is_empty());
    assert_eq!(states(&servers), [State::Connecting]);
    std::fs::write(folder.path().join("gate"), "").unwrap();
    until(|| servers.tools().len() == 10).await;
}

#[tokio::test]
async fn a_server_that_keeps_dying_is_restarted_three_times() {
    let (servers, folder) = one("plain").await;
    let echo = tool(&servers, "echo");
    for _ in 0..4 {
        let error = call(&servers, "die", json!({})).await.unwrap_err();
        assert_has(&error, "exited with status 7; stderr: dying with ***");
    }
    let error = call(&servers, "echo", json!({})).await.unwrap_err();
    assert_has(&error, "stays stopped after 3 restarts");
    assert_eq!(started(&folder).len(), 4);
    assert_eq!(servers.take_problems().len(), 1);

    servers.reconnect("rough").await;
    assert!(call(&servers, "echo", json!({})).await.is_ok());
    assert!(Arc::ptr_eq(&echo, &tool(&servers, "echo")));
}

#[tokio::test]
async fn an_endless_line_fails_its_call_only() {
    let (servers, _folder) = one("plain").await;
    assert_has(&call(&servers, "flood", json!({})).await.unwrap_err(), "over 32 MiB");
    assert!(call(&servers, "echo", json!({})).await.is_ok());
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_at_the_server() {
    let (servers, folder) = one("plain").await;
    tokio::select! {
        result = call(&servers, "hang", json!({})) => panic!("{result:?}"),
        () = until(|| log(&folder).contains("hang")) => {}
    }
    until(|| log(&folder).contains("notifications/cancelled")).await;
    assert!(call(&servers, "echo", json!({})).await.is_ok());
    let log = log(&folder);
    let sent = |word| -> Value {
        serde_json::from_str(log.lines().find(|line| line.contains(word)).unwrap()).unwrap()
    };
    assert_eq!(sent("cancelled")["params"]["requestId"], sent("hang")["id"]);
    assert_eq!(log.matches("cancelled").count(), 1);
}

#[tokio::test]
async fn a_call_that_times_out_is_cancelled_too() {
    let folder = TempDir::new().unwrap();
    let mut spec = rough("rough", "plain");
    spec.call_timeout = Some(Duration::from_millis(20));
    let servers = start(vec![spec], &folder).await;
    assert_has(&call(&servers, "hang", json!({})).await.unwrap_err(), "within 20ms");
    until(|| log(&folder).contains("notifications/cancelled")).await;
}

#[tokio::test]
async fn a_changed_list_keeps_the_unchanged_tools() {
    let (servers, _folder) = one("plain").await;
    let echo = tool(&servers, "echo");
    call(&servers, "grow", json!({})).await.unwrap();
    until(|| names(&servers).contains(&"mcp__rough__extra".into())).await;
    assert!(Arc::ptr_eq(&echo, &tool(&servers, "echo")));
}

#[tokio::test]
async fn ping_and_roots_are_answered_and_the_rest_refused() {
    let (servers, folder) = one("plain").await;
    let answers = call(&servers, "ask", json!({})).await.unwrap();
    let root = url::Url::from_file_path(folder.path().canonicalize().unwrap()).unwrap();
    assert_has(&answers, r#""id":"ping","result":{}"#);
    assert_has(&answers, root.as_str());
    assert_has(&answers, r#""id":"sampling/createMessage","error":{"code":-32601"#);
}

#[tokio::test]
async fn dropping_stops_ready_and_silent_servers() {
    let folder = TempDir::new().unwrap();
    let servers = Servers::start(vec![rough("a", "plain"), rough("b", "silent")], context(&folder));
    // This keeps the watchdog from doing the job.
    let _context = servers.spec("a").unwrap();
    until(|| started(&folder).len() == 2 && !servers.tools().is_empty()).await;
    let hang = tool(&servers, "hang");
    let dropped = async {
        until(|| log(&folder).contains("hang")).await;
        drop(servers);
    };
    let (result, ()) = tokio::join!(run(&*hang, Map::new()), dropped);
    assert_has(&result.unwrap_err(), "was closed");
    let exists = |id: u32| {
        let group = rustix::process::Pid::from_raw(id as i32).unwrap();
        rustix::process::test_kill_process_group(group).is_ok()
    };
    until(|| !started(&folder).into_iter().any(exists)).await;
    assert_has(&run(&*hang, Map::new()).await.unwrap_err(), "was closed");
}
