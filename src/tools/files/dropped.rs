//! Small models rewrite a file to change one part of it, and leave out the rest without a word.

use super::Loaded;
use crate::base::text;
use crate::workspace::text::dropped_definitions;

/// A warning, if `content` replaces a file and lacks definitions that the file has.
pub fn dropped_note(file: &Loaded, content: &str) -> Option<String> {
    let dropped = dropped_definitions(&file.path, file.file.as_ref()?.text(), content);
    let names = text::one_line(&dropped.join(", "), 300);
    (!dropped.is_empty())
        .then(|| format!("It no longer defines {names}. Unless that was meant, put that back."))
}
