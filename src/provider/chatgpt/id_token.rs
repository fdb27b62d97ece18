//! Checks that an ID token is the issuer's answer to this very sign-in.

use jsonwebtoken::crypto::{CryptoProvider, JwkUtils, JwtVerifier};
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::signature::{self, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind, Validation};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde::Deserialize;

use crate::config::chatgpt::User;

/// jsonwebtoken's own back ends would each link a second crypto library beside the one of our TLS.
static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: Rs256::verifier,
    jwk_utils: JwkUtils::new_unimplemented(),
};

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    email: Option<String>,
    nonce: Option<String>,
}

struct Rs256(RsaPublicKeyComponents<Vec<u8>>);

/// An `Err` says what is wrong with the token, as the end of a sentence about it.
pub fn verify(token: &str, keys: &[Jwk], expected: &Expected) -> Result<User, &'static str> {
    // It fails only if a provider is installed already.
    let _ = RING.install_default();
    let key_id = jsonwebtoken::decode_header(token).map_err(explain)?.kid;
    let key = keys.iter().find(|key| key.common.key_id == key_id);
    let key = key.ok_or("is signed with a key that the server does not publish")?;
    let key = DecodingKey::from_jwk(key).map_err(explain)?;

    let mut validation = Validation::new(Algorithm::RS256);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    validation.set_issuer(&[expected.issuer]);
    validation.set_audience(&[expected.client_id]);
    let claims: Claims = jsonwebtoken::decode(token, &key, &validation).map_err(explain)?.claims;
    if claims.nonce.as_deref() != Some(expected.nonce) {
        return Err("answers another sign-in");
    }
    Ok(User { subject: claims.sub, email: claims.email })
}

fn explain(error: Error) -> &'static str {
    match error.kind() {
        ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => "has a wrong signature",
        ErrorKind::ExpiredSignature => "has expired, or this machine's clock is wrong",
        ErrorKind::InvalidIssuer => "comes from another server",
        ErrorKind::InvalidAudience => "is meant for another program",
        _ => "is malformed",
    }
}

impl Rs256 {
    fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>, Error> {
        match (algorithm, key.kind()) {
            (Algorithm::RS256, DecodingKeyKind::RsaModulusExponent { n, e }) => {
                Ok(Box::new(Self(RsaPublicKeyComponents { n: n.clone(), e: e.clone() })))
            }
            _ => Err(ErrorKind::InvalidAlgorithm.into()),
        }
    }
}

impl Verifier<Vec<u8>> for Rs256 {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), signature::Error> {
        let verdict = self.0.verify(&RSA_PKCS1_2048_8192_SHA256, message, signature);
        verdict.map_err(|_| signature::Error::new())
    }
}

impl JwtVerifier for Rs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::RS256
    }
}
