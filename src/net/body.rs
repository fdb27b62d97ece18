//! A response's body, read in bounded memory.

use reqwest::Response;

pub struct CappedBody {
    /// What arrived, up to the limit.
    pub bytes: Vec<u8>,
    /// The body went on past the limit.
    pub is_cut: bool,
    failure: Option<reqwest::Error>,
}

impl CappedBody {
    /// Keeps what arrived even if the connection breaks, since half an error still says something.
    pub async fn read(response: &mut Response, limit: usize) -> Self {
        let mut bytes = Vec::new();
        let mut failure = None;
        while bytes.len() <= limit {
            match response.chunk().await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
        }
        let is_cut = bytes.len() > limit;
        bytes.truncate(limit);
        Self { bytes, is_cut, failure }
    }

    /// Fails if the connection broke.
    pub fn unbroken(self) -> reqwest::Result<Self> {
        match self.failure {
            Some(error) => Err(error),
            None => Ok(self),
        }
    }
}
