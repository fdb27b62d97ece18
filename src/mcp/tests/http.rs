use serde_json::json;

use super::oauth::browse;
use super::stand_in::StandIn;
use super::*;

pub async fn echoes(servers: &Servers) {
    assert_eq!(call(servers, "echo", json!({"a": 1})).await.unwrap(), r#"{"a":1}"#);
}

#[tokio::test]
async fn headers_go_with_every_request_until_the_session_is_closed() {
    let (web, folder) = (StandIn::start().await, TempDir::new().unwrap());
    let spec = remote(&web.url("/mcp"), &[("X-Key", SECRET), ("Accept", "text/plain")]);
    let servers = start(vec![spec], &folder).await;
    assert_has(&servers.take_problems().concat(), "has no name");
    assert_has(&call(&servers, "cut", json!({})).await.unwrap_err(), "closed the stream");
    tokio::select! {
        result = call(&servers, "hang", json!({})) => panic!("{result:?}"),
        () = until(|| web.count("hang") == 1) => {}
    }
    until(|| web.count("notifications/cancelled") == 1).await;
    echoes(&servers).await;
    drop(servers);
    until(|| web.facts().requests.iter().any(|request| request.method == "DELETE")).await;
    assert!(web.facts().requests.iter().all(|request| request.header("x-key") == SECRET));
}

#[tokio::test]
async fn an_expired_session_is_replaced() {
    let (web, folder) = (StandIn::start().await, TempDir::new().unwrap());
    let servers = start(vec![remote(&web.url("/mcp"), &[])], &folder).await;
    web.facts().session += 1;
    echoes(&servers).await;

    web.facts().session += 1;
    web.facts().rough_sessions = true;
    assert_has(&call(&servers, "echo", json!({})).await.unwrap_err(), "No valid session");
    echoes(&servers).await;
}

#[tokio::test]
async fn redirects_are_followed_within_the_origin_only() {
    let (web, other) = (StandIn::start().await, StandIn::start().await);
    let folder = TempDir::new().unwrap();
    web.facts().moved_to = other.url("/mcp");
    let servers = start(vec![remote(&web.url("/moved"), &[("X-Key", SECRET)])], &folder).await;
    assert_has(&servers.take_problems().concat(), "another origin");
    assert!(other.facts().requests.is_empty());

    web.facts().moved_to = "/mcp".into();
    servers.reconnect("web").await;
    echoes(&servers).await;
}

#[tokio::test]
async fn failures_name_the_cause_and_no_secret() {
    let (web, folder) = (StandIn::start().await, TempDir::new().unwrap());
    web.facts().token = Some("right".into());
    let check = async |url: &str, header: (&str, &str), expected: &str| {
        let servers = start(vec![remote(url, &[header])], &folder).await;
        assert_has(&servers.take_problems().concat(), expected);
        assert_has(&format!("{:?}", servers.status()), "Failed");
    };
    let (key, none) = (("X-Key", SECRET), ("X-Key", ""));
    check(&web.url("/down"), key, "HTTP 503").await;
    check(&web.url("/sse"), key, "HTTP 404; check that the URL").await;
    check(&web.url("/page"), key, "text/html").await;
    check(&web.url("/quote"), key, "HTTP 403 Forbidden: /quote \"***\"").await;
    check(&web.url(&format!("/quote?key={SECRET}")), none, "/quote?***").await;
    check(&web.url("/mcp"), ("Authorization", SECRET), "check the credentials").await;
    check(&web.url("/mcp"), ("X-Key", &format!("{SECRET}\nHost: a")), "invalid value").await;
    check(&web.url("/mcp"), (&format!("X-Key: {SECRET}"), ""), "invalid name").await;
    let not_tls =
        web.url(&format!("/?key={SECRET}")).replace("http://", &format!("https://me:{SECRET}@"));
    check(&not_tls, none, "could not be reached").await;
    check(SECRET, none, "invalid URL").await;
    check("file:///mcp", none, "http://").await;
}

#[tokio::test]
async fn signing_in_stores_tokens_that_refresh_and_outlast_the_session() {
    let (web, folder) = (StandIn::start().await, TempDir::new().unwrap());
    web.facts().token = Some("none yet".into());
    let spec = remote(&web.url(&format!("/mcp?key={SECRET}")), &[("X-Key", SECRET)]);
    let servers = start(vec![spec], &folder).await;
    assert_eq!(states(&servers), [State::NeedsSignIn]);
    assert_has(&servers.take_problems().concat(), "/mcp login web");

    let (spec, context) = servers.spec("web").unwrap();
    assert_has(&browse(&spec, &context, "error=access_denied").await.unwrap_err(), "access_denied");
    browse(&spec, &context, "code=the-code").await.unwrap();
    servers.reconnect("web").await;
    echoes(&servers).await;

    let mut files =
        std::fs::read_dir(&context.credentials).unwrap().map(|file| file.unwrap().path());
    let file = files.find(|file| file.extension().unwrap() == "json").unwrap();
    web.facts().token = Some("revoked".into());
    echoes(&servers).await;
    let saved = std::fs::read_to_string(&file).unwrap();
    assert_has(&saved, r#""version": 1"#);
    assert_has(&saved, &format!("refresh-{}", web.facts().tokens_issued));
    #[cfg(unix)]
    for path in [&file, &context.credentials] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    web.facts().token = Some("revoked".into());
    let later = start(vec![spec.clone()], &folder).await;
    tokio::join!(echoes(&later), echoes(&servers));

    web.facts().token = Some("revoked".into());
    web.facts().refuses_refresh = true;
    assert_has(&call(&later, "echo", json!({})).await.unwrap_err(), "needs a sign-in");
    until(|| states(&later) == [State::NeedsSignIn]).await;

    for (text, expected) in
        [("{", "needs a sign-in"), (r#"{"version":2}"#, "newer than this Talaria")]
    {
        std::fs::write(&file, text).unwrap();
        assert_has(&start(vec![spec.clone()], &folder).await.take_problems().concat(), expected);
    }
    for request in &web.facts().requests {
        assert_eq!(request.header("user-agent"), "ours");
        assert!(request.path == "/mcp" || request.header("x-key").is_empty());
        assert!(!request.body.contains(SECRET));
    }
}

#[tokio::test]
async fn a_server_that_has_no_handshake_is_spoken_to_without_one() {
    let (web, folder) = (StandIn::start().await, TempDir::new().unwrap());
    web.facts().is_stateless = true;
    echoes(&start(vec![remote(&web.url("/mcp"), &[])], &folder).await).await;
    assert_eq!(web.count("initialize"), 0);
}
