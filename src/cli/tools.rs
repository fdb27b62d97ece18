//! `talaria tools`: the registry, and single calls with no model.

use std::sync::Arc;

use serde_json::json;

use super::line_host::{LineHost, Output};
use super::{Failure, Status, console};
use crate::agent::{Agent, Identity, Options, Services};
use crate::base::text;
use crate::config::Mode;
use crate::message::Outcome;
use crate::store::Store;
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
    let mode = match args.command {
        Command::Call { mode, .. } => mode,
        Command::List => None,
    };
    let options = Options { folders: vec![services.env.cwd.clone()], mode, ..Options::default() };
    let host = LineHost::new(&services.env, Output::AnswerOnly);
    let agent = Agent::new(services, Identity::New(Store::new_id()), options, host).await?;
    let (printed, status) = match args.command {
        Command::List => (list(&agent.tools().await, args.json), Status::Done),
        Command::Call { name, arguments, .. } => {
            let cancel = os::cancelled_by_signal()?;
            let result = agent.call_tool(&name, &arguments, &cancel).await;
            let status = match result.outcome {
                Outcome::Done => Status::Done,
                Outcome::Failed | Outcome::Refused => Status::Failed,
                Outcome::Cancelled | Outcome::Interrupted => Status::Cancelled,
            };
            let printed = if args.json {
                json!({ "failed": result.has_failed(), "output": result.text }).to_string()
            } else {
                result.text
            };
            (printed, status)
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
        let tools = tools.map(|(spec, toolset)| {
            json!({
                "name": spec.name,
                "toolset": toolset,
                "late": !registry.specs().contains(spec),
                "description": spec.description,
                "parameters": spec.parameters,
            })
        });
        return serde_json::Value::from_iter(tools).to_string();
    }
    let width = registry.tools().map(|(spec, _)| spec.name.len()).max().unwrap_or(0);
    let lines = tools.map(|(spec, toolset)| {
        format!("{:width$}  {toolset:8}  {}\n", spec.name, text::one_line(&spec.description, 70))
    });
    lines.collect()
}
