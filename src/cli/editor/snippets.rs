//! Neovim and Emacs are configured in code, so their users get text to paste.

const CODECOMPANION: &str = include_str!("../../../editors/neovim/codecompanion.lua");
const AVANTE: &str = include_str!("../../../editors/neovim/avante.lua");
const AGENT_SHELL: &str = include_str!("../../../editors/emacs/talaria.el");
const PLACEHOLDER: &str = "/path/to/talaria";

pub fn neovim(program: &str) -> String {
    let program = escape(program, |code| format!("\\{code:03}"));
    format!("-- Use the part for your plug-in.\n\n{CODECOMPANION}\n{AVANTE}")
        .replace(PLACEHOLDER, &program)
}

pub fn emacs(program: &str) -> String {
    AGENT_SHELL.replace(PLACEHOLDER, &escape(program, |code| format!("\\{code:03o}")))
}

/// The inside of a string literal. Lua numbers control characters in decimal, and Lisp in octal.
fn escape(text: &str, control: fn(u32) -> String) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => control(c.into()),
        _ => c.into(),
    });
    escaped.collect()
}
