//! Requests to the server that signs users in.

use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::jwk::Jwk;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AsyncHttpClient, AuthUrl, AuthorizationCode, ClientId, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use crate::config::chatgpt::Tokens;
use crate::net::{self, CappedBody};

/// What the tokens are for. It is a name, and stays the same wherever requests go.
pub const RESOURCE: &str = "https://api.openai.com/v1";
pub const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
pub const TIMEOUT: Duration = Duration::from_secs(30);

const MAX_BODY: usize = 1 << 20;
const USUAL_LIFETIME: Duration = Duration::from_secs(3600);
const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(5);

type OAuthClient<HasAuthUrl = EndpointSet, HasTokenUrl = EndpointSet> = oauth2::Client<
    BasicErrorResponse,
    TokenAnswer,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    HasAuthUrl,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    HasTokenUrl,
>;
type TokenAnswer = StandardTokenResponse<ExtraFields, BasicTokenType>;

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    client: reqwest::Client,
}

/// What a completed sign-in gives.
pub struct Grant {
    pub tokens: Tokens,
    pub id_token: String,
    pub may_use_plan: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum IssuerError {
    /// No answer came that says anything of the sign-in, so a later try may work.
    #[error("{0}")]
    Unavailable(String),
    #[error("{words}")]
    Refused { code: String, words: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExtraFields {
    id_token: Option<String>,
    /// Its form is not documented. Unix seconds are what others have seen.
    #[serde(default)]
    earliest_refresh_at: Value,
}

impl ExtraTokenFields for ExtraFields {}

impl Issuer {
    pub fn new(url: &str, client: &reqwest::Client) -> Self {
        Self { url: url.to_owned(), client: client.clone() }
    }

    pub fn oauth_client(&self, client_id: &str) -> Result<OAuthClient, IssuerError> {
        let invalid = |error| IssuerError::Unavailable(format!("sign_in_url is invalid: {error}"));
        let page = AuthUrl::new(format!("{}/api/accounts/authorize", self.url));
        let tokens = TokenUrl::new(format!("{}/api/accounts/oauth/token", self.url));
        let id = ClientId::new(client_id.to_owned());
        let client = OAuthClient::<EndpointNotSet, EndpointNotSet>::new(id);
        Ok(client.set_auth_uri(page.map_err(invalid)?).set_token_uri(tokens.map_err(invalid)?))
    }

    pub async fn exchange(
        &self,
        client_id: &str,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: RedirectUrl,
    ) -> Result<Grant, IssuerError> {
        let client = self.oauth_client(client_id)?.set_redirect_uri(redirect);
        let request = client.exchange_code(AuthorizationCode::new(code));
        let request = request.set_pkce_verifier(verifier).add_extra_param("resource", RESOURCE);
        let answer = request.request_async(self).await?;

        let lacks = |what| IssuerError::Unavailable(format!("its answer has no {what}"));
        let refresh = answer.refresh_token().ok_or_else(|| lacks("refresh token"))?;
        let id_token = answer.extra_fields().id_token.clone().ok_or_else(|| lacks("ID token"))?;
        // An answer that names no scopes grants those that were asked for.
        let may_use_plan =
            answer.scopes().is_none_or(|all| all.iter().any(|scope| scope.as_str() == PLAN_SCOPE));
        Ok(Grant { tokens: tokens_in(&answer, refresh), id_token, may_use_plan })
    }

    pub async fn refresh(&self, client_id: &str, tokens: &Tokens) -> Result<Tokens, IssuerError> {
        let client = self.oauth_client(client_id)?;
        let old = RefreshToken::new(tokens.refresh.clone());
        let request = client.exchange_refresh_token(&old).add_extra_param("resource", RESOURCE);
        let answer = request.request_async(self).await?;
        Ok(tokens_in(&answer, answer.refresh_token().unwrap_or(&old)))
    }

    /// The form is written here, because oauth2 will not revoke at an http address on loopback.
    pub async fn revoke(&self, client_id: &str, tokens: &Tokens) -> Result<(), IssuerError> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("token", &tokens.refresh)
            .append_pair("token_type_hint", "refresh_token")
            .append_pair("client_id", client_id)
            .finish();
        let request = self.client.post(format!("{}/api/accounts/oauth/revoke", self.url));
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        self.send(request.build()?).await.map(drop)
    }

    /// The keys that sign ID tokens. One of a kind that we cannot read is passed over.
    pub async fn signing_keys(&self) -> Result<Vec<Jwk>, IssuerError> {
        let request = self.client.get(format!("{}/.well-known/jwks.json", self.url));
        let set: Value =
            serde_json::from_slice(&self.send(request.build()?).await?).unwrap_or_default();
        let keys = set["keys"].as_array().into_iter().flatten();
        Ok(keys.filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }

    async fn send(&self, mut request: reqwest::Request) -> Result<Vec<u8>, IssuerError> {
        *request.timeout_mut() = Some(TIMEOUT);
        let mut response = self.client.execute(request).await?;
        let body = CappedBody::read(&mut response, MAX_BODY).await.unbroken()?.bytes;
        match response.status().as_u16() {
            200..300 => Ok(body),
            status => Err(IssuerError::from_response(status, &body)),
        }
    }
}

impl<'c> AsyncHttpClient<'c> for Issuer {
    type Error = IssuerError;
    type Future = BoxFuture<'c, Result<HttpResponse, IssuerError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move { Ok(HttpResponse::new(self.send(request.try_into()?).await?)) })
    }
}

impl IssuerError {
    /// The error is in OAuth's form, or is an object as in OpenAI's API.
    fn from_response(status: u16, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let error = &body["error"];
        let code = error.as_str().or(error["code"].as_str()).unwrap_or_default();
        let detail = body["error_description"].as_str().or(error["message"].as_str());
        let words = format!("HTTP {status} {code} {}", detail.unwrap_or_default());
        let words = words.trim().to_owned();
        match status {
            400 | 401 | 403 if !code.is_empty() => Self::Refused { code: code.to_owned(), words },
            _ => Self::Unavailable(words),
        }
    }

    pub fn has_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }
}

impl From<reqwest::Error> for IssuerError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() && !net::is_untrusted(&error) {
            let cause = net::root_cause(&error);
            return Self::Unavailable(format!("cannot connect to the sign-in server: {cause}"));
        }
        Self::Unavailable(net::explain(&error))
    }
}

impl From<RequestTokenError<Self, BasicErrorResponse>> for IssuerError {
    fn from(error: RequestTokenError<Self, BasicErrorResponse>) -> Self {
        match error {
            RequestTokenError::Request(error) => error,
            // The other errors may quote an answer that holds tokens.
            _ => Self::Unavailable("its answer is not one of OAuth's".into()),
        }
    }
}

fn tokens_in(answer: &TokenAnswer, refresh: &RefreshToken) -> Tokens {
    let lifetime = answer.expires_in().unwrap_or(USUAL_LIFETIME).min(LONGEST_LIFETIME);
    let expires_at = Timestamp::now() + lifetime;
    let earliest = answer.extra_fields().earliest_refresh_at.as_i64();
    let earliest = earliest.and_then(|second| Timestamp::from_second(second).ok());
    Tokens {
        access: answer.access_token().secret().clone(),
        refresh: refresh.secret().clone(),
        renew_at: earliest.unwrap_or_default().clamp(expires_at - RENEWAL_MARGIN, expires_at),
        expires_at,
    }
}
