//! An MCP server on loopback that is also its own authorization server.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, Method, Uri};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct StandIn(Arc<Mutex<Facts>>);

#[derive(Default)]
pub struct Facts {
    pub origin: String,
    pub requests: Vec<Request>,
    /// The bearer token that `/mcp` asks for, if any.
    pub token: Option<String>,
    pub tokens_issued: u32,
    pub refuses_refresh: bool,
    pub session: u32,
    /// Unknown sessions get a 400 and an error without an id, not a 404.
    pub rough_sessions: bool,
    pub moved_to: String,
    /// The scope that calls need, and those that the token has.
    pub needed_scope: Option<String>,
    pub granted_scope: String,
    /// What a client must present for a token, in place of the registered `id:pw`.
    pub client: Option<String>,
    pub takes_metadata_urls: bool,
    /// It speaks only the 2026-07-28 revision.
    pub is_stateless: bool,
}

pub struct Request {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self::default();
        server.facts().origin = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(handle).with_state(server.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        server
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock()
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.facts().origin)
    }

    pub fn count(&self, text: &str) -> usize {
        self.facts().requests.iter().filter(|request| request.body.contains(text)).count()
    }
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub fn form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

async fn handle(
    State(server): State<StandIn>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let request = Request { method, path: uri.path().into(), headers, body };
    let facts = &mut *server.facts();
    let origin = facts.origin.clone();
    let response = match uri.path() {
        "/mcp" => mcp(facts, &request),
        "/moved" => respond(307, ("location", &facts.moved_to), ""),
        "/down" => respond(503, ("content-type", "text/plain"), "later"),
        "/page" => respond(200, ("content-type", "text/html"), "<html>"),
        "/quote" => respond(
            403,
            ("content-type", "text/plain"),
            &format!("{uri} {:?}", request.header("x-key")),
        ),
        "/about" => answer(
            200,
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
        ),
        "/.well-known/oauth-authorization-server" => answer(
            200,
            json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
                "client_id_metadata_document_supported": facts.takes_metadata_urls,
            }),
        ),
        "/register" => {
            answer(201, json!({"client_id": "id", "client_secret": "pw", "redirect_uris": []}))
        }
        "/token" => token(facts, &request),
        _ => answer(404, json!({})),
    };
    facts.requests.push(request);
    response
}

fn mcp(facts: &mut Facts, request: &Request) -> Response {
    if facts
        .token
        .as_ref()
        .is_some_and(|token| request.header("authorization") != format!("Bearer {token}"))
    {
        let challenge = format!("Bearer resource_metadata=\"{}/about\"", facts.origin);
        return respond(401, ("www-authenticate", &challenge), "");
    }
    let message: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let reply = |result| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    let events = |body: &str| respond(200, ("content-type", "text/event-stream"), body);
    let is_stale = request.header("mcp-session-id") != facts.session.to_string();
    if let Some(scope) = &facts.needed_scope
        && message["method"] == "tools/call"
        && !facts.granted_scope.contains(scope)
    {
        let challenge = format!("Bearer error=\"insufficient_scope\", scope=\"{scope}\"");
        return respond(403, ("www-authenticate", &challenge), "");
    }
    if facts.is_stateless {
        return stateless(request, &message);
    }
    match message["method"].as_str().unwrap_or(request.method.as_str()) {
        "GET" => answer(405, json!({})),
        "initialize" => {
            facts.session += 1;
            let mut response = answer(
                200,
                reply(json!({
                    "protocolVersion": "2025-03-26",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "stand-in", "version": "1"},
                })),
            );
            response.headers_mut().insert("mcp-session-id", facts.session.into());
            response
        }
        _ if is_stale && facts.rough_sessions => {
            let error = json!({"code": -32000, "message": "No valid session ID provided"});
            answer(400, json!({"jsonrpc": "2.0", "id": null, "error": error}))
        }
        _ if is_stale => answer(404, json!({})),
        "tools/list" => answer(
            200,
            reply(json!({"tools": [{"name": "echo"}, {"name": "hang"}, {"name": "cut"}, null]})),
        ),
        "tools/call" if message["params"]["name"] == "hang" => {
            let never = futures_util::stream::pending::<std::io::Result<String>>();
            events("").map(|_| Body::from_stream(never))
        }
        "tools/call" if message["params"]["name"] == "cut" => events(": nothing\n\n"),
        "tools/call" => {
            let result = reply(json!({"structuredContent": message["params"]["arguments"]}));
            events(&format!("data: {result}\n\n"))
        }
        _ => answer(202, json!({})),
    }
}

fn stateless(request: &Request, message: &Value) -> Response {
    let version = &message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
    if version != "2026-07-28" || message["method"] != request.header("mcp-method") {
        let error = json!({"code": -32022, "message": "Unsupported protocol version"});
        return answer(400, json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
    }
    let mut result = match request.header("mcp-method") {
        "server/discover" => json!({"supportedVersions": [version], "capabilities": {"tools": {}}}),
        "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {}}]}),
        _ => json!({"structuredContent": message["params"]["arguments"]}),
    };
    result["resultType"] = "complete".into();
    result["ttlMs"] = 0.into();
    result["cacheScope"] = "private".into();
    answer(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}

fn token(facts: &mut Facts, request: &Request) -> Response {
    let form = form(&request.body);
    let is_valid = match form["grant_type"].as_str() {
        "authorization_code" => form["code"] == "the-code" && form.contains_key("code_verifier"),
        _ => {
            !facts.refuses_refresh
                && form["refresh_token"] == format!("refresh-{}", facts.tokens_issued)
        }
    };
    let basic = request.header("authorization").strip_prefix("Basic ");
    let basic = basic.map(|pair| String::from_utf8(BASE64_STANDARD.decode(pair).unwrap()).unwrap());
    let client = basic.as_ref().or(form.get("client_id"));
    if !is_valid || client.unwrap() != facts.client.as_deref().unwrap_or("id:pw") {
        return answer(400, json!({"error": "invalid_grant"}));
    }
    facts.tokens_issued += 1;
    facts.token = Some(format!("access-{}", facts.tokens_issued));
    let refresh = format!("refresh-{}", facts.tokens_issued);
    answer(
        200,
        json!({"access_token": facts.token, "token_type": "Bearer", "expires_in": 3600, "refresh_token": refresh}),
    )
}

fn answer(status: u16, body: Value) -> Response {
    respond(status, ("content-type", "application/json"), &body.to_string())
}

fn respond(status: u16, (name, value): (&str, &str), body: &str) -> Response {
    Response::builder().status(status).header(name, value).body(body.to_owned().into()).unwrap()
}
