//! OAuth for HTTP servers: rmcp's discovery, registration and PKCE, on our client and our files.

mod redirect;
mod store;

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
use crate::net::CappedBody;
use redirect::Listener;
use store::Store;

const SIGN_IN: Duration = Duration::from_secs(600);
const MAX_RESPONSE: usize = 1 << 20;

/// Signs in through the user's browser, which `show_url` is to send to the URL, and stores the
/// tokens. It gives up after ten minutes, or when it is dropped.
pub async fn sign_in(
    spec: &ServerSpec,
    context: &Context,
    show_url: impl FnOnce(String) + Send,
) -> Result<(), String> {
    let Transport::Http { url, headers } = &spec.transport else {
        return Err(format!("MCP server {}: only HTTP servers have a sign-in", spec.name));
    };
    let flow = async {
        let endpoint = Endpoint::new(url, headers, context).await?;
        if endpoint.has_credentials() {
            return Err("its settings already have credentials; remove them to sign in".into());
        }
        let response = endpoint.probe().await?;
        let challenge = response.headers().get(WWW_AUTHENTICATE);
        let challenge = challenge.and_then(|value| value.to_str().ok());
        let authorized = authorize(&endpoint, challenge, context, show_url).await;
        authorized.map_err(|error| with_causes(&error))
    };
    let outcome = timeout(SIGN_IN, flow).await;
    let outcome = outcome.unwrap_or_else(|_| Err("the sign-in was not finished in time".into()));
    let secrets = secrets::of(&spec.transport);
    outcome.map_err(|reason| {
        format!("MCP server {}: {}", spec.name, secrets.one_line(&reason, secrets::MAX_LINE))
    })
}

/// What supplies and refreshes tokens for `endpoint`, if the user has signed in to it.
pub(super) async fn resume(
    endpoint: &Endpoint,
    context: &Context,
) -> Result<Option<AuthorizationManager>, String> {
    let store = Store::new(&context.credentials, &endpoint.url);
    let resumed = async {
        let Some(saved) = store.read().await? else {
            return Ok(None);
        };
        let mut manager = manager(endpoint).await?;
        manager.set_credential_store(store.with_secret(saved.client_secret.clone()));
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        // Refreshing needs a redirect URI no more than it needs a browser.
        let mut client = OAuthClientConfig::new(saved.credentials.client_id, "http://127.0.0.1/");
        client.client_secret = saved.client_secret;
        manager.configure_client(client)?;
        Ok(Some(manager))
    };
    resumed.await.map_err(|error: AuthError| with_causes(&error))
}

async fn authorize(
    endpoint: &Endpoint,
    challenge: Option<&str>,
    context: &Context,
    show_url: impl FnOnce(String),
) -> Result<(), AuthError> {
    let failed = AuthError::AuthorizationFailed;
    let mut manager = manager(endpoint).await?;
    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    if !Url::parse(&metadata.authorization_endpoint)
        .is_ok_and(|page| is_as_safe(&page, &endpoint.url))
    {
        return Err(failed("the sign-in page is not an https URL".into()));
    }
    manager.set_metadata(metadata);

    let listener = Listener::bind().await.map_err(|error| failed(error.to_string()))?;
    let scopes = manager.select_initial_scopes(&[]).await;
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let client = manager.register_client("Talaria", listener.url.as_str(), &scopes).await;
    let client = client
        .map_err(|error| failed(format!("{error}; give the server a token in a header instead")))?;
    let store = Store::new(&context.credentials, &endpoint.url);
    manager.set_credential_store(store.with_secret(client.client_secret));

    let page = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    show_url(page.to_string());
    let answer = listener.answer_to(&page).await.map_err(failed)?;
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
    let client = Requests { client: endpoint.client.clone(), resource: resource.clone() };
    // rmcp's other constructors build clients of their own, without our proxies and certificates.
    AuthorizationManager::new_with_oauth_http_client(resource, Arc::new(client)).await
}

/// Whether `url` is a web address that protects tokens no less than `resource` does.
fn is_as_safe(url: &Url, resource: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == resource.scheme()
}

/// Sends OAuth's requests, without the server's configured headers.
struct Requests {
    client: reqwest::Client,
    resource: Url,
}

impl OAuthHttpClient for Requests {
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
