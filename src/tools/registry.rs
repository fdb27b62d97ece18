//! The tools on offer, and the parsing of calls to them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::external::External;
use super::{Action, Context, Toolset, late, translate};
use crate::base::text::{self, estimate_tokens};
use crate::config::Config;
use crate::host;
use crate::message::ToolSpec;

/// Every built-in tool, in the order in which the model is told of them.
const BUILT_IN: &[Row] = &[
    row::<super::read_file::ReadFile>(Toolset::File),
    row::<super::write_file::WriteFile>(Toolset::File),
    row::<super::patch::Patch>(Toolset::File),
    row::<super::apply_patch::ApplyPatch>(Toolset::File),
    row::<super::search_files::SearchFiles>(Toolset::File),
    row::<super::terminal::Terminal>(Toolset::Terminal),
    row::<super::process::Process>(Toolset::Process),
    row::<super::todo::TodoList>(Toolset::Todo),
    row::<super::clarify::Clarify>(Toolset::Clarify),
    row::<super::propose_plan::ProposePlan>(Toolset::Plan),
    row::<super::memory::Memory>(Toolset::Memory),
    row::<super::skill_view::SkillView>(Toolset::Skills),
    row::<super::skill_manage::SkillManage>(Toolset::Skills),
    row::<super::session_search::SessionSearch>(Toolset::Sessions),
    row::<super::web_search::WebSearch>(Toolset::Web),
    row::<super::web_extract::WebExtract>(Toolset::Web),
    row::<super::image_generate::ImageGenerate>(Toolset::Images),
    row::<super::cronjob::CronJob>(Toolset::Cron),
    row::<super::delegate_task::DelegateTask>(Toolset::Delegate),
];

/// OpenAI refuses more. Others keep the same limit, so that a change of model keeps the tools.
const MAX_LISTED: usize = 128;

pub type Parsed = Result<Box<dyn Action>, String>;

/// A built-in tool, as the type of its arguments.
pub trait BuiltIn: DeserializeOwned {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// The JSON Schema of its arguments.
    fn parameters(setup: &ToolSetup) -> Value;

    /// A tool whose backend is not configured is not offered.
    fn is_available(_setup: &ToolSetup) -> bool {
        true
    }

    fn listing(_setup: &ToolSetup) -> Listing {
        Listing::Listed
    }

    /// It runs on a pool thread when the call's turn comes, so it may read files.
    fn into_action(self, cx: &Context) -> Parsed;
}

/// What decides whether, and in what form, a tool is offered.
pub struct ToolSetup<'a> {
    pub config: &'a Config,
    pub toolsets: &'a [Toolset],
    pub edit_tools: EditTools,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EditTools {
    /// `patch` is listed, and `apply_patch` works by name.
    Patch,
    /// The other way round.
    ApplyPatch,
    OnlyPatch,
}

/// How the model learns of a tool. Any tool can be called by its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// Its definition is sent with each request.
    Listed,
    /// `tool_search` finds it.
    Late,
    /// Another tool does its job, so it is only for a model that knows it already.
    ByName,
}

#[derive(Default)]
pub struct Registry {
    entries: Vec<Entry>,
    /// The definitions of the listed entries.
    specs: Arc<[ToolSpec]>,
}

struct Entry {
    spec: ToolSpec,
    /// An entry point's own tool is in no toolset.
    toolset: Option<Toolset>,
    listing: Listing,
    parser: Parser,
}

enum Parser {
    BuiltIn(fn(Map<String, Value>, &Context) -> Parsed),
    External(Arc<dyn host::Tool>),
    ToolSearch,
    /// A call to it is translated into a call to the inner tool, so it is never run itself.
    ToolCall,
}

struct Row(Toolset, fn(&ToolSetup, Toolset) -> Option<Entry>);

const fn row<T: BuiltIn>(toolset: Toolset) -> Row {
    Row(toolset, |setup, toolset| {
        T::is_available(setup).then(|| Entry {
            spec: ToolSpec {
                name: T::NAME.into(),
                description: T::DESCRIPTION.into(),
                parameters: T::parameters(setup),
            },
            toolset: Some(toolset),
            listing: T::listing(setup),
            parser: Parser::BuiltIn(|arguments, cx| deserialize::<T>(arguments)?.into_action(cx)),
        })
    })
}

impl ToolSetup<'_> {
    /// For a tool that is seldom needed: it is listed only if the user has asked for its toolset.
    pub fn late_unless_asked_for(&self, toolset: Toolset) -> Listing {
        match toolset.switch(&self.config.file.toolsets) {
            Some(true) => Listing::Listed,
            _ => Listing::Late,
        }
    }
}

impl Registry {
    /// The built-in tools of the toolsets that are on.
    pub fn new(setup: &ToolSetup) -> Self {
        let rows = BUILT_IN.iter().filter(|Row(toolset, _)| setup.toolsets.contains(toolset));
        let entries = rows.filter_map(|Row(toolset, entry)| entry(setup, *toolset));
        Self { entries: entries.collect(), specs: Arc::default() }
    }

    /// The tools are listed if their definitions take at most `max_tokens`, and else all load late.
    pub fn add_external(
        &mut self,
        toolset: Option<Toolset>,
        tools: &[Arc<dyn host::Tool>],
        max_tokens: u64,
    ) {
        let listed = self.entries.iter().filter(|entry| entry.listing == Listing::Listed).count();
        // Two places are kept for `tool_search` and `tool_call`.
        let fits = listed + tools.len() + 2 <= MAX_LISTED
            && tokens_of(tools.iter().map(|tool| tool.spec())) <= max_tokens;
        let listing = if fits { Listing::Listed } else { Listing::Late };
        for tool in tools {
            // A name is offered once, and the later tool has it.
            self.entries.retain(|entry| entry.spec.name != tool.spec().name);
            let parser = Parser::External(Arc::clone(tool));
            self.entries.push(Entry { spec: tool.spec().clone(), toolset, listing, parser });
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.entries.retain(|entry| keeps(&entry.spec.name));
    }

    /// Settles what the model is sent, once all tools are added. `servers` are the MCP servers' names.
    pub fn list(mut self, servers: &[String]) -> Self {
        if self.late().next().is_some() {
            let own = self.late().filter(|entry| entry.toolset != Some(Toolset::Mcp));
            let mut topics = Vec::from_iter(own.map(|entry| entry.spec.name.clone()));
            topics.extend(servers.iter().map(|server| format!("those of {server}")));
            let doors = [
                (late::search_spec(&topics), Parser::ToolSearch),
                (late::call_spec(), Parser::ToolCall),
            ];
            for (spec, parser) in doors {
                if self.spec(&spec.name).is_none() {
                    self.entries.push(Entry {
                        spec,
                        toolset: None,
                        listing: Listing::Listed,
                        parser,
                    });
                }
            }
        }
        let listed = self.entries.iter().filter(|entry| entry.listing == Listing::Listed);
        self.specs = listed.map(|entry| entry.spec.clone()).collect();
        self
    }

    /// Each tool that the model is told of or can find, with its toolset.
    pub fn tools(&self) -> impl Iterator<Item = (&ToolSpec, Option<Toolset>)> {
        let known = self.entries.iter().filter(|entry| entry.listing != Listing::ByName);
        known.map(|entry| (&entry.spec, entry.toolset))
    }

    /// The definitions that are sent with each request.
    pub fn specs(&self) -> &Arc<[ToolSpec]> {
        &self.specs
    }

    /// What those definitions take of the window.
    pub fn tokens(&self) -> u64 {
        tokens_of(self.specs.iter())
    }

    /// The name of every tool that can be called.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.spec.name.as_str())
    }

    pub fn spec(&self, name: &str) -> Option<&ToolSpec> {
        self.entry(name).map(|entry| &entry.spec)
    }

    pub fn is_built_in(&self, name: &str) -> bool {
        self.entry(name).is_some_and(|entry| !matches!(entry.parser, Parser::External(_)))
    }

    pub fn offers(&self, toolset: Toolset) -> bool {
        self.tools().any(|(_, set)| set == Some(toolset))
    }

    /// Parses a call that has been translated. An error tells the model what would be valid.
    pub fn parse(&self, name: &str, arguments: &Value, cx: &Context) -> Parsed {
        let Some(entry) = self.entry(name) else {
            let names = Vec::from_iter(self.specs.iter().map(|spec| spec.name.as_str())).join(", ");
            let name = text::one_line(name, 80);
            return Err(format!("There is no tool `{name}`. The tools are: {names}."));
        };
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let parsed = match &entry.parser {
            Parser::BuiltIn(parse) => parse(arguments, cx),
            Parser::External(tool) => {
                return Ok(Box::new(External { tool: Arc::clone(tool), arguments }));
            }
            Parser::ToolSearch => {
                late::search(arguments, &Vec::from_iter(self.late().map(|entry| &entry.spec)), cx)
            }
            Parser::ToolCall => Err("it cannot call itself".into()),
        };
        parsed.map_err(|cause| self.invalid(name, &cause))
    }

    pub fn invalid(&self, name: &str, cause: &str) -> String {
        let schema = self.spec(name).map(|spec| format!(" It takes: {}", spec.parameters));
        let cause = text::one_line(cause, 300);
        format!("Invalid arguments for {name}: {cause}.{}", schema.unwrap_or_default())
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.spec.name == name)
    }

    fn late(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.listing == Listing::Late)
    }
}

/// Refuses an argument that the type has no place for, since the call would not do what was meant.
pub fn deserialize<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, String> {
    let mut unknown = Vec::new();
    let parsed = serde_ignored::deserialize(Value::Object(arguments), |path| {
        if !matches!(&path, serde_ignored::Path::Map { key, .. } if translate::is_remark(key)) {
            unknown.push(format!("`{path}`"));
        }
    });
    match parsed {
        Err(error) => Err(error.to_string()),
        Ok(parsed) if unknown.is_empty() => Ok(parsed),
        Ok(_) => Err(format!("it has no use for {}, so nothing ran", unknown.join(" or "))),
    }
}

fn tokens_of<'a>(specs: impl Iterator<Item = &'a ToolSpec>) -> u64 {
    let definition =
        |spec: &ToolSpec| format!("{}{}{}", spec.name, spec.description, spec.parameters);
    specs.map(|spec| estimate_tokens(&definition(spec))).sum()
}
