//! What a shell command would do, as far as its text tells.
//!
//! Allowing rests on [`syntax::parse`] and [`readers`], which know a small part of bash exactly and
//! give up on the rest. Refusing rests on [`loose`], which makes the best of any text.
//! Asking before a loss rests on [`steps`] and [`losses`], which guess at what any text will do.

pub mod families;
mod find;
mod git;
pub mod glob;
mod heredoc;
pub mod loose;
pub mod losses;
pub mod names;
mod nodes;
pub mod options;
pub mod prefixes;
mod readers;
pub mod scripts;
mod sed;
pub mod steps;
pub mod syntax;
#[cfg(test)]
pub mod tests;
pub mod touched;
mod versions;
mod word;
mod writers;

pub use word::Word;
pub use writers::writes_only;

/// Whether the text alone shows that `line` only reads, wherever that may be.
///
/// This runs all of the analysis that needs no file system, which makes it the target for fuzzing.
#[cfg(any(test, fuzzing))]
pub fn only_reads(line: &str) -> bool {
    std::hint::black_box((loose::LooseParse::of(line), names::pieces(line)));
    syntax::parse(line).is_some_and(|parts| {
        let reads = |part: &syntax::Part| readers::reading(&part.words).is_some();
        parts.iter().all(|it| it.outputs.is_empty() && reads(it))
    })
}
