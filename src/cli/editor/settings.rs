//! The settings files of Zed and JetBrains, which are JSON with comments.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::Editor;
use crate::config::Environment;

/// The syntax is no more lenient than the editors', which ignore a file that they cannot parse.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Where the editor keeps its settings. `system` is a value of [`std::env::consts::OS`].
pub fn usual_path(editor: Editor, env: &Environment, system: &str) -> Option<PathBuf> {
    let in_home = |path| Some(env.user_home.as_ref()?.join(path).components().collect::<PathBuf>());
    let folder = |name| env.var(name).map(PathBuf::from).filter(|path| path.is_absolute());
    match (editor, system) {
        (Editor::Jetbrains, _) => in_home(".jetbrains/acp.json"),
        (_, "macos") => in_home(".config/zed/settings.json"),
        (_, "windows") => {
            let roaming = folder("APPDATA").or_else(|| in_home("AppData/Roaming"))?;
            Some(roaming.join("Zed").join("settings.json"))
        }
        _ => {
            let config = folder("XDG_CONFIG_HOME").or_else(|| in_home(".config"))?;
            Some(config.join("zed/settings.json"))
        }
    }
}

/// Returns `text` with Talaria's entry added or brought up to date, and with LF line ends.
pub fn with_agent(text: &str, editor: Editor, program: &str) -> Result<String, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let root = CstRootNode::parse(&text, &SYNTAX).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        let cause = error.kind();
        format!(
            "line {line}, column {column}: {cause}. Nothing was changed; fix that and try again"
        )
    })?;
    let settings = root.object_value_or_create().ok_or_else(|| not_an_object("the top level"))?;
    let entry = child(&child(&settings, "agent_servers")?, "Talaria")?;
    if editor == Editor::Zed {
        set(&entry, "type", "custom", |kind| kind == "custom");
    }
    set(&entry, "command", program, |command| command == program);
    // The user may have added flags.
    set(&entry, "args", vec!["acp"], |args| {
        args.as_array().is_some_and(|args| args.iter().any(|arg| arg == "acp"))
    });
    Ok(root.to_string())
}

/// Finds a property. If two have the name, the last one counts.
fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    let mut properties = object.properties().into_iter();
    properties.rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn child(parent: &CstObject, name: &str) -> Result<CstObject, String> {
    match property(parent, name) {
        None => Ok(parent.object_value_or_set(name)),
        Some(null) if null.to_serde_value() == Some(Value::Null) => Ok(null.object_value_or_set()),
        Some(property) => {
            property.object_value().ok_or_else(|| not_an_object(&format!("\"{name}\"")))
        }
    }
}

/// Sets a property, unless it has a value that `will_do` accepts.
fn set(
    object: &CstObject,
    name: &str,
    value: impl Into<CstInputValue>,
    will_do: impl Fn(&Value) -> bool,
) {
    match property(object, name) {
        Some(property) if property.to_serde_value().is_some_and(|old| will_do(&old)) => {}
        Some(property) => property.set_value(value.into()),
        None => {
            object.append(name, value.into());
        }
    }
}

fn not_an_object(what: &str) -> String {
    format!("{what} is not a JSON object. Nothing was changed; make it one and try again")
}
