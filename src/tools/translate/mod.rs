//! Turns a call as a model sent it into the call that it meant. Models are trained on other agents'
//! tools, and small ones misspell. Rules, hooks and cards see only the translation.
//!
//! Nothing here lists a tool's arguments: those come from its schema, so a new tool needs no entry.

mod arguments;
mod coerce;
mod line_breaks;
mod names;
mod paths;
mod shell;

use serde_json::{Map, Value};

use super::{Paths, Registry, late};
pub(super) use arguments::is_remark;
pub use names::without_markup;

type Arguments = Map<String, Value>;

/// A call in the terms of a real tool.
pub struct Translation {
    pub name: String,
    pub arguments: Arguments,
    /// What the model should know of the changes.
    pub notes: Vec<String>,
}

/// What cannot be translated is left as it is, for the registry to refuse. It reads the disk.
pub fn translate(
    name: &str,
    arguments: Arguments,
    tools: &Registry,
    paths: &Paths,
) -> Result<Translation, String> {
    let mut call = Translation { name: name.to_owned(), arguments, notes: Vec::new() };
    names::resolve(&mut call, tools)?;
    if call.name == late::CALL && tools.is_built_in(late::CALL) {
        conform(&mut call, tools);
        (call.name, call.arguments) =
            late::inner_call(call.arguments).map_err(|cause| tools.invalid(late::CALL, &cause))?;
        names::resolve(&mut call, tools)?;
    }
    conform(&mut call, tools);
    if tools.is_built_in(&call.name) {
        shell::recognise_patch(&mut call, tools)?;
        paths::respell(&mut call, paths);
        line_breaks::mend(&mut call)?;
    }
    Ok(call)
}

/// Gives the arguments the names and types of the tool's schema. A server's tool may take more than
/// its schema says, so its arguments keep their names.
fn conform(call: &mut Translation, tools: &Registry) {
    let Some(spec) = tools.spec(&call.name) else {
        return;
    };
    if tools.is_built_in(&call.name) {
        arguments::rename(&mut call.arguments, &spec.parameters);
        arguments::convert(&call.name, &mut call.arguments);
    }
    coerce::fields(&mut call.arguments, &spec.parameters);
}

/// A name without its case and separators, so that `filePath` and `file_path` are one.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `name` is one of the space-separated `spellings`.
pub(super) fn is_among(name: &str, spellings: &str) -> bool {
    let name = folded(name);
    spellings.split_whitespace().any(|spelling| folded(spelling) == name)
}

/// Removes the argument that has one of these spellings.
fn take(arguments: &mut Arguments, spellings: &str) -> Option<Value> {
    let name = arguments.keys().find(|name| is_among(name, spellings))?.clone();
    arguments.shift_remove(&name)
}
