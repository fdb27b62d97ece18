//! A scratch machine, a strict scripted model and a strict ACP client, around the real binary.

pub mod chatgpt;
mod client;
mod editor;
mod exchange;
mod http;
mod model;
mod neovim;
#[cfg(unix)]
pub mod pty;
mod reply;
mod schema;
pub mod site;
mod strict;
pub mod telegram;
mod turn;
mod world;

pub use client::{Client, Pending, capabilities};
pub use editor::Approve;
pub use exchange::{card_text, patch, read, sh, utf8, write};
pub use model::{Model, Request};
pub use neovim::{Avante, Plugin};
pub use reply::{Gate, Reply, call, say};
pub use schema::Checker;
pub use turn::Turn;
#[cfg(unix)]
pub use world::is_running;
#[cfg(target_os = "linux")]
pub use world::peak_mebibytes;
pub use world::{World, pixel_png, wait_until};

/// The longest that a test waits for an event. It only turns a hang into a failure.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);

/// Asserts that `text` contains each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Asserts that `text` contains none of `parts`.
#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
    }
}

/// Says that the running test cannot run here. The test harness would hide what `eprintln!` prints.
pub fn say_skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("SKIPPED {test}: {why}\n").as_bytes(),
    );
}
