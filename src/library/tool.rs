//! A program's own tools.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use crate::base::schema::{self, Renames};
use crate::host;
use crate::message::{Part, ToolSpec};

/// A tool of your own. Like an MCP tool, it asks for approval unless a rule, a grant or
/// `full_access` allows it.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Up to 64 ASCII letters, digits, `_` and `-`. It replaces a built-in tool of the same name.
    fn name(&self) -> &str;

    /// Tells the model what it is for.
    fn description(&self) -> &str;

    /// A JSON Schema of type `object`. By default it takes no arguments.
    fn parameters(&self) -> Value {
        json!({ "type": "object", "properties": {} })
    }

    /// A tool that changes nothing may run in `plan` mode, and beside other such calls.
    fn read_only(&self) -> bool {
        false
    }

    /// Runs a call. The model gets the text of a result or of an error alike. `arguments` is an
    /// object, and is not checked against the schema. A cancel drops the future, and a panic fails
    /// this call alone.
    async fn call(&self, arguments: Value) -> Result<String, String>;
}

struct Adopted {
    tool: Box<dyn Tool>,
    spec: ToolSpec,
    renames: Renames,
}

/// Makes a tool one of the core's. It refuses now what a provider would refuse at every request.
pub fn adopt(tool: Box<dyn Tool>) -> Result<Arc<dyn host::Tool>, String> {
    let name = tool.name().to_owned();
    let parameters = tool.parameters();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if !(1..=64).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(format!(
            "{name:?} cannot name a tool; use up to 64 ASCII letters, digits, `_` and `-`"
        ));
    }
    if parameters["type"] != "object" {
        return Err(format!("The parameters of {name} must be a JSON Schema of type `object`"));
    }
    let (parameters, renames) = schema::normalise(&parameters)
        .map_err(|cause| format!("{name} cannot be offered: {cause}"))?;
    let spec = ToolSpec { name, description: tool.description().to_owned(), parameters };
    Ok(Arc::new(Adopted { tool, spec, renames }))
}

#[async_trait]
impl host::Tool for Adopted {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn title(&self) -> String {
        self.spec.name.clone()
    }

    fn read_only(&self) -> bool {
        self.tool.read_only()
    }

    async fn call(
        &self,
        arguments: Map<String, Value>,
        _: host::Caller<'_>,
    ) -> Result<Vec<Part>, String> {
        Ok(vec![Part::text(self.tool.call(self.renames.restore(arguments.into())).await?)])
    }
}
