//! The method table.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{self as acp, Error, ErrorCode};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use jsonrpsee::types::ErrorObjectOwned;
use jsonrpsee::{Methods, RpcModule};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::capabilities::{self, Capabilities};
use super::errors::{error, invalid_params};
use super::rpc::{Peer, RawParams, Request, Service};
use super::{Server, auth, fork, lifecycle, pickers, prompting};

type Answer = BoxFuture<'static, Result<Box<RawValue>, Error>>;
type Handler = dyn Fn(Arc<Server>, &str, Request) -> Answer + Send + Sync;

pub fn table(server: &Arc<Server>) -> Methods {
    let mut table = RpcModule::from_arc(Arc::clone(server));
    add(&mut table, "initialize", initialize);
    add(&mut table, "authenticate", auth::authenticate);
    add(&mut table, "logout", auth::logout);
    add(&mut table, "session/new", lifecycle::new);
    add(&mut table, "session/load", lifecycle::load);
    add(&mut table, "session/resume", lifecycle::resume);
    add(&mut table, "session/fork", fork::fork);
    add(&mut table, "session/list", lifecycle::list);
    add(&mut table, "session/close", lifecycle::close);
    add(&mut table, "session/delete", lifecycle::delete);
    add(&mut table, "session/prompt", prompting::prompt);
    add(&mut table, "session/set_mode", pickers::set_mode);
    add(&mut table, "session/set_config_option", pickers::set_config_option);
    add(&mut table, "_session/steering", prompting::steer);
    table.into()
}

impl Service for Server {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn tasks(&self) -> &TaskTracker {
        &self.tasks
    }

    fn abort(&self) -> &CancellationToken {
        &self.abort
    }

    fn admit(&self, method: &str) -> Result<(), Error> {
        if method != "initialize" && self.client.get().is_none() {
            return Err(error(ErrorCode::InvalidRequest, "Send initialize first"));
        }
        Ok(())
    }

    fn notified(&self, method: &str, params: &str) {
        if method == "session/cancel"
            && let Ok(named) = serde_json::from_str::<acp::CancelNotification>(params)
        {
            match self.sessions.find(&named.session_id.0) {
                Ok(session) => session.cancel_turn(),
                Err(_) => self.sessions.subagents.cancel(&named.session_id),
            }
        }
    }
}

async fn initialize(server: Arc<Server>, params: Value, _: Request) -> Result<Value, Error> {
    let client = Capabilities::of(&params)
        .map_err(|cause| invalid_params(format!("Invalid params: {cause}")))?;
    server.client.get_or_init(|| client);
    Ok(capabilities::ours(auth::methods(&server)))
}

fn add<P, R, F>(
    table: &mut RpcModule<Server>,
    name: &'static str,
    handler: fn(Arc<Server>, P, Request) -> F,
) where
    P: DeserializeOwned + 'static,
    R: Serialize + 'static,
    F: Future<Output = Result<R, Error>> + Send + 'static,
{
    let erased = move |server, params: &str, request| {
        let handling = parse(params).map(|params| handler(server, params, request));
        let answering = async move {
            serde_json::value::to_raw_value(&handling?.await?).map_err(Error::into_internal_error)
        };
        answering.boxed()
    };
    register(table, name, Arc::new(erased));
}

/// This is not generic, so that jsonrpsee's part of a call is compiled once and not for each method.
fn register(table: &mut RpcModule<Server>, name: &'static str, handler: Arc<Handler>) {
    let registered = table.register_async_method(name, move |_, server, mut extensions| {
        let request = extensions.remove::<Request>().unwrap_or_default();
        let RawParams(params) = extensions.remove().unwrap_or_default();
        handler(server, &params, request)
            .map_err(|error| ErrorObjectOwned::owned(error.code.into(), error.message, error.data))
    });
    debug_assert!(registered.is_ok(), "{name} is in the table twice");
}

fn parse<P: DeserializeOwned>(params: &str) -> Result<P, Error> {
    if !params.starts_with('{') {
        return Err(invalid_params("Invalid params: they must be an object"));
    }
    serde_json::from_str(params).map_err(|cause| invalid_params(format!("Invalid params: {cause}")))
}
