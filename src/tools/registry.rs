//! The tools on offer, by toolset, and the parsing of calls to them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Action, Context, clarify, cronjob, delegate_task, external, image_generate, memory, patch,
    process, propose_plan, read_file, search_files, session_search, skill_manage, skill_view,
    terminal, todo, web_extract, web_search, write_file,
};
use crate::base::text;
use crate::config::Config;
use crate::config::file::ToolsetsTable;
use crate::host;
use crate::message::ToolSpec;

type Parsed = Result<Box<dyn Action>, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    File,
    Terminal,
    Process,
    Todo,
    Clarify,
    Plan,
    Memory,
    Skills,
    Sessions,
    Web,
    Images,
    Cron,
    Delegate,
    Mcp,
}

#[derive(Default)]
pub struct Registry {
    specs: Vec<ToolSpec>,
    /// One for each of `specs`. An entry point's own tool is in no toolset.
    entries: Vec<(Option<Toolset>, Parser)>,
}

enum Parser {
    BuiltIn(fn(Map<String, Value>, &Context) -> Parsed),
    External(Arc<dyn host::Tool>),
}

/// A built-in tool, as the type of its arguments.
pub(super) trait BuiltIn: DeserializeOwned {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn parameters() -> Value;

    /// A tool whose backend is not configured is not offered.
    fn is_available(_config: &Config) -> bool {
        true
    }

    fn into_action(self, cx: &Context) -> Parsed;
}

impl Toolset {
    pub const ALL: [Self; 14] = [
        Self::File,
        Self::Terminal,
        Self::Process,
        Self::Todo,
        Self::Clarify,
        Self::Plan,
        Self::Memory,
        Self::Skills,
        Self::Sessions,
        Self::Web,
        Self::Images,
        Self::Cron,
        Self::Delegate,
        Self::Mcp,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Terminal => "terminal",
            Self::Process => "process",
            Self::Todo => "todo",
            Self::Clarify => "clarify",
            Self::Plan => "plan",
            Self::Memory => "memory",
            Self::Skills => "skills",
            Self::Sessions => "sessions",
            Self::Web => "web",
            Self::Images => "images",
            Self::Cron => "cron",
            Self::Delegate => "delegate",
            Self::Mcp => "mcp",
        }
    }

    pub fn is_core(self) -> bool {
        matches!(self, Self::File | Self::Terminal)
    }

    /// A subagent has no user to talk to, and leaves nothing behind but its work.
    pub fn suits_subagent(self) -> bool {
        !matches!(
            self,
            Self::Todo | Self::Clarify | Self::Plan | Self::Memory | Self::Cron | Self::Delegate
        )
    }

    pub fn switch(self, table: &ToolsetsTable) -> Option<bool> {
        match self {
            Self::File => table.file,
            Self::Terminal => table.terminal,
            Self::Process => table.process,
            Self::Todo => table.todo,
            Self::Clarify => table.clarify,
            Self::Plan => table.plan,
            Self::Memory => table.memory,
            Self::Skills => table.skills,
            Self::Sessions => table.sessions,
            Self::Web => table.web,
            Self::Images => table.images,
            Self::Cron => table.cron,
            Self::Delegate => table.delegate,
            Self::Mcp => table.mcp,
        }
    }
}

impl Registry {
    pub fn new(config: &Config, toolsets: &[Toolset], mcp_tools: &[Arc<dyn host::Tool>]) -> Self {
        let mut registry = Self::default();
        for &toolset in toolsets {
            match toolset {
                Toolset::File => {
                    registry.add::<read_file::ReadFile>(config, toolset);
                    registry.add::<write_file::WriteFile>(config, toolset);
                    registry.add::<patch::Patch>(config, toolset);
                    registry.add::<search_files::SearchFiles>(config, toolset);
                }
                Toolset::Terminal => registry.add::<terminal::Terminal>(config, toolset),
                Toolset::Process if toolsets.contains(&Toolset::Terminal) => {
                    registry.specs.iter_mut().for_each(terminal::offer_background);
                    registry.add::<process::Process>(config, toolset);
                }
                Toolset::Process => {}
                Toolset::Todo => registry.add::<todo::TodoList>(config, toolset),
                Toolset::Clarify => registry.add::<clarify::Clarify>(config, toolset),
                Toolset::Plan => registry.add::<propose_plan::ProposePlan>(config, toolset),
                Toolset::Memory => registry.add::<memory::Memory>(config, toolset),
                Toolset::Skills => {
                    registry.add::<skill_view::SkillView>(config, toolset);
                    registry.add::<skill_manage::SkillManage>(config, toolset);
                }
                Toolset::Sessions => registry.add::<session_search::SessionSearch>(config, toolset),
                Toolset::Web => {
                    registry.add::<web_search::WebSearch>(config, toolset);
                    registry.add::<web_extract::WebExtract>(config, toolset);
                }
                Toolset::Images => registry.add::<image_generate::ImageGenerate>(config, toolset),
                Toolset::Cron => registry.add::<cronjob::CronJob>(config, toolset),
                Toolset::Delegate => registry.add::<delegate_task::DelegateTask>(config, toolset),
                Toolset::Mcp => registry.add_external(Some(toolset), mcp_tools),
            }
        }
        registry
    }

    pub fn add_external(&mut self, toolset: Option<Toolset>, tools: &[Arc<dyn host::Tool>]) {
        for tool in tools {
            // A name is offered once, and the later tool has it.
            if let Some(taken) = self.specs.iter().position(|spec| spec.name == tool.spec().name) {
                self.specs.remove(taken);
                self.entries.remove(taken);
            }
            self.specs.push(tool.spec().clone());
            self.entries.push((toolset, Parser::External(Arc::clone(tool))));
        }
    }

    /// Each tool, with its toolset.
    pub fn tools(&self) -> impl Iterator<Item = (&ToolSpec, Option<Toolset>)> {
        self.specs.iter().zip(self.entries.iter().map(|entry| entry.0))
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// An error tells the model what would be valid.
    pub fn parse(&self, name: &str, arguments: &Value, cx: &Context) -> Parsed {
        let mut tools = self.specs.iter().zip(&self.entries);
        let Some((spec, (_, parser))) = tools.find(|(spec, _)| spec.name == name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!(
                "There is no tool `{}`. The tools are: {}.",
                text::one_line(name, 80),
                names.join(", ")
            ));
        };
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        match parser {
            Parser::BuiltIn(parse) => parse(loosen(arguments, &spec.parameters), cx)
                .map_err(|cause| self.invalid(name, &cause)),
            Parser::External(tool) => {
                Ok(Box::new(external::External { tool: Arc::clone(tool), arguments }))
            }
        }
    }

    pub fn invalid(&self, name: &str, cause: &str) -> String {
        let spec = self.specs.iter().find(|spec| spec.name == name);
        let schema = spec.map(|spec| format!(" It takes: {}", spec.parameters)).unwrap_or_default();
        format!("Invalid arguments for {name}: {}.{schema}", text::one_line(cause, 300))
    }

    fn add<T: BuiltIn>(&mut self, config: &Config, toolset: Toolset) {
        if !T::is_available(config) {
            return;
        }
        let parse = |arguments, cx: &Context| {
            serde_json::from_value::<T>(Value::Object(arguments))
                .map_err(|error| error.to_string())?
                .into_action(cx)
        };
        self.specs.push(ToolSpec {
            name: T::NAME.into(),
            description: T::DESCRIPTION.into(),
            parameters: T::parameters(),
        });
        self.entries.push((Some(toolset), Parser::BuiltIn(parse)));
    }
}

/// Small models send nulls for what they omit, and quote numbers, booleans and lists.
fn loosen(mut arguments: Map<String, Value>, schema: &Value) -> Map<String, Value> {
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in &mut arguments {
        let wanted = &schema["properties"][name]["type"];
        if !wanted.is_null()
            && wanted != "string"
            && let Some(unquoted) = value.as_str().and_then(|text| serde_json::from_str(text).ok())
        {
            *value = unquoted;
        }
        if wanted == "integer"
            && let Some(number) = value.as_f64().filter(|number| number.fract() == 0.0)
        {
            *value = Value::from(number as i64);
        }
    }
    arguments
}
