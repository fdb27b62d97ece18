use std::collections::HashMap;

use serde_json::json;
use url::Url;

use super::http::echoes;
use super::stand_in::{StandIn, form};
use super::*;

const APPROVED: &str = "code=the-code";

/// Signs in, with a browser that comes back with `outcome` in its query. Returns the query of the
/// page that it was sent to.
pub async fn browse(
    spec: &ServerSpec,
    context: &Context,
    outcome: &str,
) -> Result<HashMap<String, String>, String> {
    let (show, shown) = tokio::sync::oneshot::channel::<String>();
    let browser = async {
        let page = shown.await.ok()?;
        assert_has(&page, "code_challenge_method=S256");
        let query = form(Url::parse(&page).unwrap().query().unwrap());
        let back = query["redirect_uri"].replace("localhost", "127.0.0.1");
        let address = Url::parse(&back).unwrap().socket_addrs(|| None).unwrap()[0];
        let _idle = tokio::net::TcpStream::connect(address).await.unwrap();
        for (state, status) in [("another", 404), (&query["state"], 200)] {
            let request = (context.http)().unwrap().get(format!("{back}?{outcome}&state={state}"));
            assert_eq!(request.send().await.unwrap().status(), status);
        }
        Some(query)
    };
    let show = |url| async { show.send(url).unwrap() };
    let (signed_in, query) = tokio::join!(sign_in(spec, context, show), browser);
    signed_in.map(|()| query.unwrap())
}

/// A server that wants a sign-in, and settings for it with this `oauth` table.
async fn guarded(oauth: &str) -> (StandIn, ServerSpec, TempDir) {
    let web = StandIn::start().await;
    web.facts().token = Some("none yet".into());
    let spec = ServerSpec {
        oauth: toml_edit::de::from_str(oauth).unwrap(),
        ..remote(&web.url("/mcp"), &[])
    };
    (web, spec, TempDir::new().unwrap())
}

fn stored_files(folder: &TempDir) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder.path().join("tokens")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

#[tokio::test]
async fn a_configured_client_signs_in_and_refreshes_with_a_secret_that_is_not_stored() {
    let (web, spec, folder) =
        guarded(&format!("client_id = 'mine'\nclient_secret = '{SECRET}'")).await;
    web.facts().client = Some(format!("mine:{SECRET}"));
    browse(&spec, &context(&folder), APPROVED).await.unwrap();
    web.facts().token = Some("revoked".into());
    echoes(&start(vec![spec], &folder).await).await;
    assert_eq!(web.count("client_name"), 0);
    for file in stored_files(&folder) {
        assert!(!std::fs::read_to_string(file).unwrap().contains(SECRET));
    }
}

#[tokio::test]
async fn a_configured_client_is_not_taken_to_another_authorization_server() {
    let (web, spec, folder) = guarded("client_id = 'id'\nclient_secret = 'pw'").await;
    let context = context(&folder);
    browse(&spec, &context, APPROVED).await.unwrap();
    let file = &stored_files(&folder)[0];
    let saved = std::fs::read_to_string(file).unwrap();
    std::fs::write(file, saved.replace(&web.url(""), "https://former.example")).unwrap();
    assert_has(&browse(&spec, &context, APPROVED).await.unwrap_err(), "/mcp logout");
    sign_out(&spec, &context).await.unwrap();
    browse(&spec, &context, APPROVED).await.unwrap();
}

#[tokio::test]
async fn the_browser_comes_back_to_the_configured_address() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let (_web, spec, folder) =
        guarded(&format!("callback_port = {port}\ncallback_host = 'localhost'")).await;
    assert_has(&browse(&spec, &context(&folder), APPROVED).await.unwrap_err(), "callback_port");
    drop(taken);
    let query = browse(&spec, &context(&folder), APPROVED).await.unwrap();
    assert_eq!(query["redirect_uri"], format!("http://localhost:{port}/callback"));
}

#[tokio::test]
async fn a_metadata_url_is_the_client_id_only_where_the_server_takes_one() {
    let document = "https://client.example/talaria.json";
    let (web, spec, folder) = guarded(&format!("client_metadata_url = '{document}'")).await;
    assert_eq!(browse(&spec, &context(&folder), APPROVED).await.unwrap()["client_id"], "id");
    web.facts().takes_metadata_urls = true;
    web.facts().client = Some(document.into());
    assert_eq!(browse(&spec, &context(&folder), APPROVED).await.unwrap()["client_id"], document);
}

#[tokio::test]
async fn a_scope_that_a_call_lacked_is_added_at_the_next_sign_in() {
    let (web, spec, folder) = guarded("scopes = ['read']").await;
    web.facts().needed_scope = Some("write".into());
    assert_eq!(browse(&spec, &context(&folder), APPROVED).await.unwrap()["scope"], "read");
    let servers = start(vec![spec.clone()], &folder).await;
    let refusal = call(&servers, "echo", json!({})).await.unwrap_err();
    assert_has(&refusal, "allows `write`; run /mcp login web");
    assert_eq!(states(&servers), [State::Ready { tools: 3 }]);

    let spec = ServerSpec { oauth: OAuthTable::default(), ..spec };
    assert_eq!(browse(&spec, &context(&folder), APPROVED).await.unwrap()["scope"], "read write");
    web.facts().granted_scope = "read write".into();
    echoes(&servers).await;
}

#[tokio::test]
async fn mistakes_in_the_settings_are_named_before_any_request() {
    for (oauth, expected) in [
        ("client_secret = 'pw'", "needs an `oauth.client_id`"),
        ("client_id = '${UNSET}'", "not set"),
        ("client_metadata_url = 'http://client.example/a.json'", "https URL"),
    ] {
        let (web, spec, folder) = guarded(oauth).await;
        assert_has(&browse(&spec, &context(&folder), APPROVED).await.unwrap_err(), expected);
        assert!(web.facts().requests.is_empty());
    }
}
