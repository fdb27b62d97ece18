//! `talaria tools`: the registry, and single calls with no model.

use std::sync::Arc;

use serde_json::json;

use super::line_host::LineHost;
use super::{Failure, Status, console};
use crate::agent::{Agent, Identity, Options, Services};
use crate::base::text;
use crate::config::Mode;
use crate::message::text_of;
use crate::store::{SessionOverrides, Store};
use crate::tools::{Registry, Toolset};
use crate::workspace::os;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tools that the model is offered here
    List,
    /// Run one call in this folder, under the usual policy. No session is stored
    Call {
        /// The tool's name
        name: String,
        /// A JSON object, such as '{"path": "README.md"}'
        #[arg(default_value = "{}")]
        arguments: String,
        /// plan, default, accept_edits, auto or full_access
        #[arg(long)]
        mode: Option<Mode>,
    },
}

pub async fn run(args: Args, services: &Arc<Services>) -> Result<Status, Failure> {
    let options = Options { folders: vec![services.env.cwd.clone()], ..Options::default() };
    let host = LineHost::new(&services.env, false);
    let agent = Agent::new(services, Identity::New(Store::new_id()), options, host).await?;
    let (printed, status) = match args.command {
        Command::List => (list(&agent.tools().await, args.json), Status::Done),
        Command::Call { name, arguments, mode } => {
            agent.choose(SessionOverrides { mode, ..SessionOverrides::default() }).await?;
            let cancel = os::cancelled_by_signal()?;
            let output = agent.call_tool(&name, &arguments, &cancel).await;
            let status = match output.failed {
                true if cancel.is_cancelled() => Status::Cancelled,
                true => Status::Failed,
                false => Status::Done,
            };
            let text = text_of(&output.content);
            match args.json {
                true => (json!({ "failed": output.failed, "output": text }).to_string(), status),
                false => (text, status),
            }
        }
    };
    agent.close().await;
    console::say_data(printed.trim_end_matches('\n'));
    Ok(status)
}

fn list(registry: &Registry, as_json: bool) -> String {
    let tools = registry
        .tools()
        .map(|(spec, toolset)| (spec, toolset.map(Toolset::name).unwrap_or_default()));
    if as_json {
        let tools = tools.map(|(spec, toolset)| json!({ "name": spec.name, "toolset": toolset, "description": spec.description, "parameters": spec.parameters }));
        return serde_json::Value::from_iter(tools).to_string();
    }
    let width = registry.specs().iter().map(|spec| spec.name.len()).max().unwrap_or(0);
    let lines = tools.map(|(spec, toolset)| {
        format!("{:width$}  {toolset:8}  {}\n", spec.name, text::one_line(&spec.description, 70))
    });
    lines.collect()
}
