//! JSON-RPC 2.0 in both directions over stdio, one message a line.

mod envelope;
mod framing;
mod peer;
mod router;

pub use framing::read_stdin;
pub use peer::{Encoded, Peer};
pub use router::{RawParams, Request, Router, Service};

#[cfg(any(test, fuzzing))]
pub use framing::fuzz;
