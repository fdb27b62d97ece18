//! Finds the top-level definitions of source code by the look of their first lines, which is much
//! the same in most languages.

use std::collections::HashSet;
use std::path::Path;

const LANGUAGES: &str = "py pyi js jsx mjs cjs ts tsx rs go rb php java kt swift scala cs c h cc cpp hpp lua pl sh bash ex";
const MODIFIERS: &str = "pub pub(crate) pub(super) export default declare async unsafe local public \
                         private internal abstract final sealed data";
const KEYWORDS: &str = "def class fn func fun function function* sub struct enum union trait \
                        interface type mod module defmodule object record const let var val";

/// The top-level names that `before` defines and `after` does not, in their order.
pub fn dropped_definitions<'a>(path: &Path, before: &'a str, after: &str) -> Vec<&'a str> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    if !is_among(&extension, LANGUAGES) {
        return Vec::new();
    }
    let mut known: HashSet<_> = after.lines().filter_map(defined_name).collect();
    let top_level = before.lines().filter(|line| !line.starts_with(char::is_whitespace));
    top_level.filter_map(defined_name).filter(|name| known.insert(name)).collect()
}

fn defined_name(line: &str) -> Option<&str> {
    let mut rest = line.trim();
    let mut has_keyword = false;
    while let Some((word, after)) = rest.split_once(' ')
        && (is_among(word, KEYWORDS) || is_among(word, MODIFIERS))
    {
        has_keyword |= is_among(word, KEYWORDS);
        rest = after.trim_start();
    }
    if has_keyword {
        // A method in Go has its receiver first.
        let receiver = rest.strip_prefix('(').and_then(|rest| rest.split_once(") "));
        return leading_name(receiver.map_or(rest, |(_, rest)| rest));
    }
    if let Some((name, _)) = rest.split_once(" = ")
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    {
        return leading_name(name);
    }
    // What is left is a function in the style of C or of a shell.
    if !rest.ends_with('{') {
        return None;
    }
    let (head, _) = rest.split_once('(')?;
    let name = head.trim_end().rsplit([' ', '*', '&']).next()?;
    let is_declared = head.trim_end() != name || rest.ends_with("() {");
    let is_statement = head.contains(['=', '#', '/', '}']) || head.starts_with("if ");
    if !is_declared || is_statement {
        return None;
    }
    leading_name(name).filter(|word| *word == name)
}

fn leading_name(text: &str) -> Option<&str> {
    let name = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').next()?;
    (!name.is_empty()).then_some(name)
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_of_a_definition_gives_its_name() {
        for line in [
            "async def it(a):",
            "class it(Base):",
            "pub(crate) const fn it<T>() {",
            "export const it = () => {",
            "func (s *Server) it(a int) {",
            "static char *it(void) {",
            "it() {",
        ] {
            assert_eq!(defined_name(line), Some("it"), "{line}");
        }
    }

    #[test]
    fn a_statement_defines_nothing() {
        for line in ["print(a)", "if (a) {", "describe('a', () => {", "import it", "x = 1"] {
            assert_eq!(defined_name(line), None, "{line}");
        }
    }

    #[test]
    fn only_what_is_gone_from_the_top_level_counts() {
        let before = "MAX = 1\ndef a():\n  def inner(): pass\ndef b(): pass\n";
        let after = "class C:\n  def b(self): pass\n";
        assert_eq!(dropped_definitions(Path::new("a.py"), before, after), ["MAX", "a"]);
        assert_eq!(dropped_definitions(Path::new("a.md"), before, after), [""; 0]);
    }
}
