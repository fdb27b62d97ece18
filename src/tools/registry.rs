//! The tools on offer, and the parsing of calls to them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::external::External;
use super::{Action, Context, Toolset};
use crate::base::text;
use crate::config::Config;
use crate::host;
use crate::message::ToolSpec;

/// Every built-in tool, in the order in which the model is told of them.
const BUILT_IN: &[Row] = &[
    row::<super::read_file::ReadFile>(Toolset::File),
    row::<super::write_file::WriteFile>(Toolset::File),
    row::<super::patch::Patch>(Toolset::File),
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

pub type Parsed = Result<Box<dyn Action>, String>;

/// A built-in tool, as the type of its arguments.
pub trait BuiltIn: DeserializeOwned {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// The JSON Schema of its arguments.
    fn parameters(offer: &Offer) -> Value;

    /// A tool whose backend is not configured is not offered.
    fn is_available(_offer: &Offer) -> bool {
        true
    }

    /// It runs on a pool thread when the call's turn comes, so it may read files.
    fn into_action(self, cx: &Context) -> Parsed;
}

/// What decides whether, and in what form, a tool is offered.
pub struct Offer<'a> {
    pub config: &'a Config,
    pub toolsets: &'a [Toolset],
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

struct Row {
    toolset: Toolset,
    spec: fn(&Offer) -> Option<ToolSpec>,
    parse: fn(Map<String, Value>, &Context) -> Parsed,
}

const fn row<T: BuiltIn>(toolset: Toolset) -> Row {
    Row {
        toolset,
        spec: |offer| {
            T::is_available(offer).then(|| ToolSpec {
                name: T::NAME.into(),
                description: T::DESCRIPTION.into(),
                parameters: T::parameters(offer),
            })
        },
        parse: |arguments, cx| {
            let arguments = serde_json::from_value::<T>(Value::Object(arguments));
            arguments.map_err(|error| error.to_string())?.into_action(cx)
        },
    }
}

impl Registry {
    /// The built-in tools of `toolsets`.
    pub fn new(config: &Config, toolsets: &[Toolset]) -> Self {
        let offer = Offer { config, toolsets };
        let mut registry = Self::default();
        for row in BUILT_IN.iter().filter(|row| toolsets.contains(&row.toolset)) {
            if let Some(spec) = (row.spec)(&offer) {
                registry.specs.push(spec);
                registry.entries.push((Some(row.toolset), Parser::BuiltIn(row.parse)));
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
        self.specs.iter().zip(self.entries.iter().map(|(toolset, _)| *toolset))
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.specs.iter().map(|spec| spec.name.as_str())
    }

    pub fn offers(&self, toolset: Toolset) -> bool {
        self.tools().any(|(_, set)| set == Some(toolset))
    }

    /// An error tells the model what would be valid.
    pub fn parse(&self, name: &str, arguments: &Value, cx: &Context) -> Parsed {
        let mut tools = self.specs.iter().zip(&self.entries);
        let Some((spec, (_, parser))) = tools.find(|(spec, _)| spec.name == name) else {
            let names = Vec::from_iter(self.names()).join(", ");
            return Err(format!(
                "There is no tool `{}`. The tools are: {names}.",
                text::one_line(name, 80)
            ));
        };
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        match parser {
            Parser::BuiltIn(parse) => parse(loosen(arguments, &spec.parameters), cx)
                .map_err(|cause| self.invalid(name, &cause)),
            Parser::External(tool) => Ok(Box::new(External { tool: Arc::clone(tool), arguments })),
        }
    }

    pub fn invalid(&self, name: &str, cause: &str) -> String {
        let spec = self.specs.iter().find(|spec| spec.name == name);
        let schema = spec.map(|spec| format!(" It takes: {}", spec.parameters)).unwrap_or_default();
        format!("Invalid arguments for {name}: {}.{schema}", text::one_line(cause, 300))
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
