//! OAuth for HTTP servers: rmcp's discovery, registration and PKCE, on our client and our files.

mod challenge;
mod client;
mod redirect;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::header::WWW_AUTHENTICATE;
use rmcp::transport::auth::{AuthorizationCallback, OAuthClientConfig};
use rmcp::transport::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest,
};
use tokio::time::timeout;
use url::Url;

use super::http::Endpoint;
use super::link::with_causes;
use super::{Context, ServerSpec, Transport, secrets};
use crate::config::mcp::OAuthTable;
use crate::net::CappedBody;
pub(super) use challenge::Challenge;
use store::TokenStore;

const ONLY_HTTP: &str = "only HTTP servers have a sign-in";
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_RESPONSE: usize = 1 << 20;

/// Signs in through the user's browser, which `show_url` is to send to the URL, and stores the
/// tokens. It gives up after ten minutes, or when it is dropped.
pub async fn sign_in<Shown: Future<Output = ()>>(
    spec: &ServerSpec,
    context: &Context,
    show_url: impl FnOnce(String) -> Shown,
) -> Result<(), String> {
    let Transport::Http { url, headers } = &spec.transport else {
        return Err(ONLY_HTTP.into());
    };
    let flow = async {
        spec.oauth.check()?;
        let endpoint = Endpoint::new(url, headers, context).await?;
        if endpoint.has_credentials() {
            return Err("its settings already have credentials; remove them to sign in".into());
        }
        let store = TokenStore::new(&context.credentials, &endpoint.url);
        let challenge = match store.challenge().await {
            Some(challenge) => challenge,
            None => provoke_challenge(&endpoint).await?,
        };
        let authorized = authorize(&endpoint, &spec.oauth, &challenge, &store, show_url).await;
        // A challenge that cannot be met must not spoil every later sign-in.
        let removed = store.remove_challenge().await;
        authorized.and(removed).map_err(|error| with_causes(&error))
    };
    let outcome = timeout(SIGN_IN_TIMEOUT, flow).await;
    let outcome = outcome.unwrap_or_else(|_| Err("the sign-in was not finished in time".into()));
    outcome.map_err(|reason| secrets::of(&spec.transport).one_line(&reason, secrets::MAX_LINE))
}

/// Deletes the stored tokens. The server is not told.
pub async fn sign_out(spec: &ServerSpec, context: &Context) -> Result<(), String> {
    let store = store_of(spec, context).ok_or(ONLY_HTTP)?;
    store.remove_tokens().await.map_err(|error| with_causes(&error))
}

/// Keeps `challenge` for the next sign-in, which may be run from another terminal.
pub(super) async fn remember(spec: &ServerSpec, context: &Context, challenge: &Challenge) {
    if let Some(store) = store_of(spec, context) {
        // If this fails, the sign-in asks the server for its challenge again.
        let _ = store.save_challenge(challenge.clone()).await;
    }
}

/// What supplies and refreshes tokens for `endpoint`, if the user has signed in to it.
pub(super) async fn resume(
    endpoint: &Endpoint,
    settings: &OAuthTable,
    context: &Context,
) -> Result<Option<AuthorizationManager>, String> {
    let store = TokenStore::new(&context.credentials, &endpoint.url);
    let resumed = async {
        let Some(saved) = store.read().await? else {
            return Ok(None);
        };
        let mut manager = manager(endpoint).await?;
        manager.set_credential_store(store.with_secret(saved.client_secret.clone()));
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        let id = saved.credentials.client_id;
        let is_configured = settings.client_id.as_ref() == Some(&id);
        // rmcp demands a redirect URI, though refreshing never uses it.
        let mut client = OAuthClientConfig::new(id, "http://127.0.0.1/");
        client.client_secret =
            if is_configured { settings.client_secret.clone() } else { saved.client_secret };
        manager.configure_client(client)?;
        Ok(Some(manager))
    };
    resumed.await.map_err(|error: AuthError| with_causes(&error))
}

fn store_of(spec: &ServerSpec, context: &Context) -> Option<TokenStore> {
    let Transport::Http { url, .. } = &spec.transport else {
        return None;
    };
    Some(TokenStore::new(&context.credentials, &Url::parse(url).ok()?))
}

async fn provoke_challenge(endpoint: &Endpoint) -> Result<Challenge, String> {
    let response = endpoint.probe().await?;
    let header = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
    Ok(Challenge { header: header.map(str::to_owned), missing_scope: None })
}

async fn authorize<Shown: Future<Output = ()>>(
    endpoint: &Endpoint,
    settings: &OAuthTable,
    challenge: &Challenge,
    store: &TokenStore,
    show_url: impl FnOnce(String) -> Shown,
) -> Result<(), AuthError> {
    let failed = AuthError::AuthorizationFailed;
    let mut manager = manager(endpoint).await?;
    let metadata =
        manager.resolve_metadata_from_challenge(challenge.header.as_deref()).await?.metadata;
    let page = Url::parse(&metadata.authorization_endpoint);
    if !page.is_ok_and(|page| is_as_safe(&page, &endpoint.url)) {
        return Err(failed("the sign-in page is not an https URL".into()));
    }
    let earlier = store.read().await?.map(|saved| saved.credentials);
    let listener = redirect::listen(settings).await.map_err(failed)?;
    let configured =
        client::configured(settings, &metadata, earlier.as_ref(), &listener.url).map_err(failed)?;
    manager.set_metadata(metadata);

    let mut scopes = match &settings.scopes {
        Some(scopes) => scopes.clone(),
        None => manager.select_initial_scopes(&[]).await,
    };
    if let Some(missing) = &challenge.missing_scope {
        // The new token replaces the old one, so it must allow all that the old one did.
        scopes.extend(earlier.into_iter().flat_map(|earlier| earlier.granted_scopes));
        scopes.extend(missing.split_whitespace().map(str::to_owned));
    }
    let scopes = Vec::from_iter(BTreeSet::from_iter(scopes.iter().map(String::as_str)));
    // A configured secret stays where the user keeps it, and only an issued one is stored.
    let issued_secret = match configured {
        Some(client) => {
            manager.configure_client(client)?;
            None
        }
        None => client::register(&mut manager, &listener.url, &scopes).await?,
    };
    manager.set_credential_store(store.clone().with_secret(issued_secret));

    let page = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    show_url(page.to_string()).await;
    let answer = redirect::answer_to(&page, listener).await.map_err(failed)?;
    let answer = AuthorizationCallback::from_redirect_url(answer.as_str())?;
    let issuer = answer.issuer.as_deref();
    manager.exchange_code_for_token_with_issuer(&answer.code, &answer.csrf_token, issuer).await?;
    Ok(())
}

async fn manager(endpoint: &Endpoint) -> Result<AuthorizationManager, AuthError> {
    // The authorization server and the browser see this URL, and its query may be a secret.
    let mut resource = endpoint.url.clone();
    resource.set_query(None);
    resource.set_fragment(None);
    let client = OAuthRequests { client: endpoint.client.clone(), resource: resource.clone() };
    // rmcp's other constructors build clients of their own, without our proxies and certificates.
    AuthorizationManager::new_with_oauth_http_client(resource, Arc::new(client)).await
}

/// Whether `url` is a web address that protects tokens no less than `resource` does.
fn is_as_safe(url: &Url, resource: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == resource.scheme()
}

/// Sends OAuth's requests, without the server's configured headers.
struct OAuthRequests {
    client: reqwest::Client,
    resource: Url,
}

impl OAuthHttpClient for OAuthRequests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let limit = request.timeout;
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = limit;
            let url = request.url();
            if !is_as_safe(url, &self.resource)
                || !OAuthAddressPolicy::new(&self.resource).allows_url(url)
            {
                let origin = url.origin().ascii_serialization();
                return Err(format!("the server may not send a sign-in to {origin}").into());
            }
            let mut response = self.client.execute(request).await?;
            let body = CappedBody::read(&mut response, MAX_RESPONSE).await.unbroken()?;
            if body.is_cut {
                return Err("the response is too large".into());
            }
            let mut copy = http::Response::new(body.bytes);
            *copy.status_mut() = response.status();
            *copy.headers_mut() = response.headers().clone();
            Ok(copy)
        })
    }
}
