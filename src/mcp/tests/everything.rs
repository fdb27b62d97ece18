//! The reference server, npm's `@modelcontextprotocol/server-everything`.

use std::process::Stdio;

use serde_json::json;

use super::*;

const PROGRAM: &str = "mcp-server-everything";

#[tokio::test]
#[ignore = "needs mcp-server-everything"]
async fn external_the_reference_server_works_over_both_transports() {
    let stdio =
        Transport::Stdio { command: PROGRAM.into(), args: vec!["stdio".into()], env: Vec::new() };
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut listening = tokio::process::Command::new(PROGRAM);
    listening.arg("streamableHttp").env("PORT", address.port().to_string());
    let _listening =
        listening.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until(|| std::net::TcpStream::connect(address).is_ok()).await;
    let url = format!("http://{address}/mcp");
    for spec in [spec("local", stdio), remote(&url, &[])] {
        let folder = TempDir::new().unwrap();
        let servers = start(vec![spec], &folder).await;
        let check = async |name, arguments, expected| {
            assert_has(&call(&servers, name, arguments).await.unwrap(), expected);
        };
        check("echo", json!({"message": "héllo"}), "héllo").await;
        check("get-sum", json!({"a": 2, "b": 3}), "5").await;
        check("get-resource-links", json!({"count": 2}), "[Link: ").await;
        check("get-resource-reference", json!({"resourceType": "Blob"}), "[Resource ").await;
        check("get-structured-content", json!({"location": "Chicago"}), "humidity").await;
        check("long-running-operation", json!({"duration": 0.1, "steps": 2}), "completed").await;
        until(|| names(&servers).concat().contains("get-roots-list")).await;
        check("get-roots-list", json!({}), "file://").await;
        assert!(call(&servers, "get-sum", json!({"a": "two"})).await.is_err());
        let parts = run(&*tool(&servers, "get-tiny-image"), Map::new()).await.unwrap();
        assert!(parts.iter().any(|part| matches!(part, Part::Image(_))));
        for tool in servers.tools() {
            crate::base::schema::tests::assert_portable(&tool.spec().parameters);
        }
        assert_eq!(servers.take_problems(), [""; 0]);
        servers.close().await;
    }
}
