//! A stand-in for ChatGPT's sign-in, and the rules that a plan holds the model server to. It follows
//! OpenAI's documentation, shares no code with the product, and fails the test when it is misused.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::rsa::{KeyPair, PublicKeyComponents};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};
use url::Url;

use super::http::{self, Incoming};
use super::{Gate, Model, Reply, Request};

const RESOURCE: &str = "https://api.openai.com/v1";
const SCOPES: &str =
    "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
const REFUSED_FIELDS: &str = "background conversation max_output_tokens max_tool_calls metadata \
    moderation multi_agent previous_response_id prompt prompt_cache_retention safety_identifier \
    temperature top_logprobs top_p truncation user";

type Form = HashMap<String, String>;

pub struct ChatGpt {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The parameters of each visit to the sign-in page. A code is a position in this list.
    pub visits: Vec<Form>,
    /// Tokens are numbered from 1, and only the newest pair works.
    pub issued: u32,
    pub revoked: Vec<String>,
    /// The access token that the model server takes.
    pub accepted: Option<String>,
    /// These replace fields of the redirect, the ID token and the answer that holds the tokens.
    pub redirect_with: Value,
    pub claims_with: Value,
    pub answer_with: Value,
    pub spoils_signature: bool,
    /// The status and code with which requests for tokens, and to revoke them, fail.
    pub failure: Option<(u16, &'static str)>,
    /// The answer to a renewal waits here, after the old token has been spent.
    pub gate: Option<Gate>,
    url: String,
    /// The client that holds the newest tokens.
    holder: String,
    faults: Vec<String>,
}

impl ChatGpt {
    /// Also makes `api` behave as the API does for a plan.
    pub fn start(api: &Model) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { url: url.clone(), ..State::default() }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        let shared = Arc::clone(&state);
        api.guard(move |request| shared.lock().unwrap().refusal_of(request));
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Takes the first pair of tokens as issued to the first client, as the stored sample has it.
    pub fn assume_signed_in(&self) {
        self.state().issue("oaiapp_1");
    }
}

impl Drop for ChatGpt {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state().faults, [""; 0], "ChatGPT refused a request");
        }
    }
}

/// Requests a page on loopback as a browser would, and returns where it redirects to.
pub fn visit(page: &str) -> Option<String> {
    let url = Url::parse(page).unwrap();
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n", &url[url::Position::BeforePath..])
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response.lines().find_map(|line| line.strip_prefix("location: ")).map(String::from)
}

fn serve(mut stream: &TcpStream, shared: &Mutex<State>) -> Option<()> {
    let request = http::read_request(&mut BufReader::new(stream))?;
    let mut state = shared.lock().unwrap();
    let reply = state.answer(&request).unwrap_or_else(|rule| {
        state.faults.push(format!("{rule}: {} {}", request.path, request.body));
        Reply::error(400, json!({ "error": "invalid_request" }))
    });
    drop(state);
    if reply.gate.as_ref().is_some_and(|gate| !super::model::wait_at(gate, stream)) {
        return None;
    }
    let reply = reply.header("connection", "close");
    http::respond(&mut stream, reply.status?, &reply.headers, &reply.raw?).ok()
}

impl State {
    fn answer(&mut self, request: &Incoming) -> Result<Reply, &'static str> {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let is_post = request.method == "POST";
        let fields = if is_post { &request.body } else { query };
        let form: Form = url::form_urlencoded::parse(fields.as_bytes()).into_owned().collect();
        if is_post {
            let is_form = request.headers["content-type"] == "application/x-www-form-urlencoded";
            require(is_form, "the body must be a form")?;
            require(!request.headers.contains_key("authorization"), "the client has no secret")?;
            if let Some((status, code)) = self.failure {
                return Ok(Reply::error(status, json!({ "error": code })));
            }
        }
        match (path, get(&form, "grant_type")) {
            ("/.well-known/jwks.json", _) => Ok(Reply::error(200, published_keys())),
            ("/api/accounts/authorize", _) => self.authorize(form),
            ("/api/accounts/oauth/token", "authorization_code") => self.exchange(&form),
            ("/api/accounts/oauth/token", "refresh_token") => self.refresh(&form),
            ("/api/accounts/oauth/revoke", _) if is_post => {
                require(get(&form, "token_type_hint") == "refresh_token", "the hint is missing")?;
                require(get(&form, "client_id").starts_with("oaiapp_"), "the client is unknown")?;
                self.revoked.push(get(&form, "token").into());
                Ok(Reply { status: Some(200), ..Reply::raw("") })
            }
            _ => Err("there is no such endpoint"),
        }
    }

    fn authorize(&mut self, mut form: Form) -> Result<Reply, &'static str> {
        let fixed = [
            ("response_type", "code"),
            ("code_challenge_method", "S256"),
            ("resource", RESOURCE),
            ("scope", SCOPES),
        ];
        require(
            fixed.iter().all(|(name, value)| get(&form, name) == *value),
            "a parameter is wrong",
        )?;
        require(
            ["state", "nonce"].iter().all(|name| get(&form, name).len() >= 16),
            "no state or nonce",
        )?;
        require(get(&form, "ext_agent_host_id").starts_with("urn:uuid:"), "the host has no id")?;
        let mut redirect = Url::parse(get(&form, "redirect_uri")).map_err(|_| "no redirect")?;
        let is_loopback = redirect.as_str().starts_with("http://127.0.0.1:");
        require(is_loopback && redirect.path() == "/auth/callback", "the redirect is not allowed")?;
        let registers = get(&form, "client_id") == "dynamic_agent_client";
        require(registers == form.contains_key("agent_name_hint"), "only a new client has a name")?;

        let mut answer = json!({ "state": form["state"], "code": self.visits.len().to_string() });
        if registers {
            answer["client_id"] = json!(format!("oaiapp_{}", self.visits.len() + 1));
        }
        let client = answer["client_id"].as_str().unwrap_or(&form["client_id"]).to_owned();
        form.insert("issued_client_id".into(), client);
        self.visits.push(form);
        for (name, value) in overlaid(answer, &self.redirect_with).as_object().unwrap() {
            redirect.query_pairs_mut().extend_pairs(value.as_str().map(|value| (name, value)));
        }
        Ok(Reply::error(302, json!({})).header("location", redirect.as_str()))
    }

    fn exchange(&mut self, form: &Form) -> Result<Reply, &'static str> {
        let position = get(form, "code").parse::<usize>().ok();
        let visit =
            position.and_then(|at| self.visits.get(at)).ok_or("the code is unknown")?.clone();
        let digest =
            ring::digest::digest(&ring::digest::SHA256, get(form, "code_verifier").as_bytes());
        require(BASE64.encode(digest) == visit["code_challenge"], "the verifier is wrong")?;
        let client = &visit["issued_client_id"];
        require(get(form, "client_id") == client, "the client is not the one that was issued")?;
        let is_same = |name: &str| get(form, name) == visit[name];
        require(is_same("redirect_uri") && is_same("resource"), "a parameter has changed")?;

        let user = client.replace("oaiapp_", "user-");
        let claims = json!({
            "iss": self.url, "aud": [client], "nonce": visit["nonce"], "sub": user,
            "email": format!("{user}@example.invalid"), "exp": jiff::Timestamp::now().as_second() + 3600,
        });
        let mut answer = self.issue(client);
        answer["id_token"] = json!(self.signed(&overlaid(claims, &self.claims_with)));
        Ok(Reply::error(200, overlaid(answer, &self.answer_with)))
    }

    fn refresh(&mut self, form: &Form) -> Result<Reply, &'static str> {
        let newest = format!("refresh-token-{:03}", self.issued);
        require(get(form, "refresh_token") == newest, "a refresh token was used twice")?;
        require(get(form, "client_id") == self.holder, "the token is another client's")?;
        require(
            get(form, "resource") == RESOURCE && !form.contains_key("scope"),
            "a parameter is wrong",
        )?;
        let answer = overlaid(self.issue(&form["client_id"]), &self.answer_with);
        Ok(Reply { gate: self.gate.clone(), ..Reply::error(200, answer) })
    }

    fn issue(&mut self, client: &str) -> Value {
        self.issued += 1;
        self.holder = client.into();
        self.accepted = Some(format!("access-token-{:03}", self.issued));
        json!({
            "access_token": self.accepted, "refresh_token": format!("refresh-token-{:03}", self.issued),
            "token_type": "Bearer", "expires_in": 3600, "scope": SCOPES,
        })
    }

    fn signed(&self, claims: &Value) -> String {
        let header = json!({ "alg": "RS256", "kid": "current" });
        let message = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let (padding, random) =
            (&ring::signature::RSA_PKCS1_SHA256, ring::rand::SystemRandom::new());
        let mut signature = [0; 256];
        signing_key().sign(padding, &random, message.as_bytes(), &mut signature).unwrap();
        signature[255] ^= u8::from(self.spoils_signature);
        format!("{message}.{}", BASE64.encode(signature))
    }

    fn refusal_of(&mut self, request: &Request) -> Option<Reply> {
        if !request.path.starts_with("/v1/") {
            return None;
        }
        let token = request.headers.get("authorization").and_then(|it| it.strip_prefix("Bearer "));
        if token.is_none() || token != self.accepted.as_deref() {
            let message = format!("{token:?} is not valid");
            let error = json!({ "code": "subscription_sharing_invalid_user", "message": message });
            return Some(Reply::error(401, json!({ "error": error })));
        }
        let param = unsupported_part(request)?;
        self.faults.push(format!("{param} is not supported: {}", request.raw));
        let error =
            json!({ "code": "subscription_sharing_unsupported_capability", "param": param });
        Some(Reply::error(400, json!({ "error": error })))
    }
}

fn unsupported_part(request: &Request) -> Option<&'static str> {
    let list = |name: &str| request.body[name].as_array().into_iter().flatten();
    let has_own_namespace =
        |item: &Value| list("tools").all(|tool| tool["name"] == item["namespace"]);
    let is_call =
        |item: &Value| item["type"] == "function_call" || item["type"] == "custom_tool_call";
    if !["/v1/models", "/v1/responses"].contains(&&*request.path) {
        return Some("the route");
    }
    if list("tools").any(|tool| tool["type"] != "namespace" || !tool["description"].is_string()) {
        return Some("tools");
    }
    if list("input")
        .any(|item| item["role"] == "system" || is_call(item) && !has_own_namespace(item))
    {
        return Some("input");
    }
    REFUSED_FIELDS.split(' ').find(|field| request.body.get(field).is_some())
}

fn signing_key() -> KeyPair {
    let pem = include_bytes!("../fixtures/chatgpt/signing-key.pem");
    KeyPair::from_pkcs8(PrivatePkcs8KeyDer::from_pem_slice(pem).unwrap().secret_pkcs8_der())
        .unwrap()
}

fn published_keys() -> Value {
    let PublicKeyComponents::<Vec<u8>> { n, e } = signing_key().public().into();
    let key = json!({ "kty": "RSA", "kid": "current", "use": "sig", "n": BASE64.encode(n), "e": BASE64.encode(e) });
    json!({ "keys": [{ "kty": "FUTURE", "kid": "next" }, key] })
}

fn overlaid(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    base
}

fn get<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}
