//! Medians, and Markdown tables of them.

use std::time::Instant;

pub fn milliseconds(from: Instant, to: Instant) -> f64 {
    to.duration_since(from).as_secs_f64() * 1000.0
}

/// Returns NaN if there are no values.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let at = |index: usize| sorted.get(index).copied().unwrap_or(f64::NAN);
    at(values.len() / 2).midpoint(at(values.len().saturating_sub(1) / 2))
}

/// Formats a figure with at least three significant digits from 1 up, and NaN as a dash.
pub fn number(value: f64) -> String {
    match value {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        0.0.. => format!("{value:.2}"),
        _ => "-".into(),
    }
}

/// The first column is set left and the others right.
pub fn print_table(header: &[&str], rows: &[Vec<String>]) {
    println!("| {} |", header.join(" | "));
    println!("|---|{}", "--:|".repeat(header.len().saturating_sub(1)));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!();
}

/// A line on the runs and the machine, to stand with the figures.
pub fn conditions(runs: usize) -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let named = info.lines().find(|line| line.starts_with("model name"));
    let name = named.and_then(|line| line.split_once(": "));
    let processor = name.map_or(std::env::consts::ARCH, |(_, name)| name);
    let caveat = if cfg!(debug_assertions) {
        " This is a debug build of the benchmark, so the times mean little."
    } else {
        ""
    };
    format!("Runs: {runs}. Cores: {cores} ({processor}).{caveat}")
}
