//! Tells requests, notifications and responses apart, and names what is wrong with anything else.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{Error, ErrorCode, RequestId};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::framing::Frame;
use crate::acp::errors::error;

pub enum Incoming {
    Request {
        id: RequestId,
        method: String,
        params: String,
    },
    Notification {
        method: String,
        params: String,
    },
    /// The result's JSON, or the error's message.
    Response {
        id: RequestId,
        outcome: Result<String, String>,
    },
    Invalid {
        id: RequestId,
        error: Error,
        /// The request of ours that the frame may be a malformed answer to.
        may_answer: Option<RequestId>,
    },
}

/// What the start of a frame reveals, however the rest goes.
#[derive(Default)]
struct Head {
    id: Option<RequestId>,
    is_response: bool,
    has_method: bool,
}

pub fn parse(frame: &Frame) -> Incoming {
    match frame {
        Frame::Line(line) => {
            let mut incoming = parse_line(line);
            if let Incoming::Invalid { may_answer, .. } = &mut incoming {
                let head = Head::of(line);
                if !head.has_method {
                    *may_answer = head.id;
                }
            }
            incoming
        }
        Frame::TooLong(start) => {
            let head = Head::of(start);
            let id = head.id.unwrap_or(RequestId::Null);
            let message = "The frame is larger than the limit of 64 MiB";
            if head.is_response {
                return Incoming::Response { id, outcome: Err(message.into()) };
            }
            invalid(id, message)
        }
    }
}

fn parse_line(line: &[u8]) -> Incoming {
    let fields = match serde_json::from_slice::<HashMap<String, &RawValue>>(line) {
        Ok(fields) => fields,
        Err(_) if serde_json::from_slice::<&RawValue>(line).is_ok() => {
            return invalid(
                RequestId::Null,
                "A frame must be one JSON object; batches are not supported",
            );
        }
        Err(cause) => {
            let is_utf16 = line.contains(&0);
            let message = if is_utf16 {
                "The frame is not UTF-8; save the script as UTF-8".into()
            } else {
                format!("The frame is not JSON: {cause}")
            };
            return Incoming::Invalid {
                id: RequestId::Null,
                error: error(ErrorCode::ParseError, message),
                may_answer: None,
            };
        }
    };
    let field = |name: &str| fields.get(name).map(|raw| raw.get());
    let string = |name: &str| serde_json::from_str::<String>(field(name)?).ok();
    let Ok(id) = field("id").map(serde_json::from_str::<RequestId>).transpose() else {
        return invalid(RequestId::Null, "The id must be a string or an integer");
    };
    let params = field("params").filter(|params| *params != "null").unwrap_or("{}").to_owned();
    let failure = field("error").filter(|error| *error != "null");
    match (id, string("method")) {
        (None, Some(method)) => Incoming::Notification { method, params },
        (Some(id), Some(_)) if string("jsonrpc").as_deref() != Some("2.0") => {
            invalid(id, "`jsonrpc` must be \"2.0\"")
        }
        (Some(id), Some(method)) => Incoming::Request { id, method, params },
        (Some(id), None)
            if field("method").is_none() && (failure.is_some() || field("result").is_some()) =>
        {
            let outcome = match failure {
                Some(error) => Err(message_of(error)),
                None => Ok(field("result").unwrap_or("null").to_owned()),
            };
            Incoming::Response { id, outcome }
        }
        (id, None) => invalid(id.unwrap_or(RequestId::Null), "A request needs a string `method`"),
    }
}

fn invalid(id: RequestId, message: &str) -> Incoming {
    Incoming::Invalid { id, error: error(ErrorCode::InvalidRequest, message), may_answer: None }
}

fn message_of(error: &str) -> String {
    let error: serde_json::Value = serde_json::from_str(error).unwrap_or_default();
    let words: Vec<_> =
        [&error["message"], &error["data"]].into_iter().filter_map(|text| text.as_str()).collect();
    crate::base::text::one_line(&words.join(": "), 300)
}

impl Head {
    fn of(start: &[u8]) -> Self {
        let mut head = Self::default();
        let _ = serde_json::Deserializer::from_slice(start).deserialize_map(&mut head);
        head
    }
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.is_response |= matches!(name.as_str(), "result" | "error");
            self.has_method |= name == "method";
            match name.as_str() {
                "id" => self.id = Some(fields.next_value()?),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}
