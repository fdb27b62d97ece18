//! What the model reads. Apart from gathering files, all of it is functions of the [`history`].

pub mod briefing;
pub mod carry_over;
pub mod changed_files;
pub mod compaction;
pub mod history;
pub mod instructions;
pub mod likely_files;
pub mod meter;
pub mod opening;
mod pruning;
pub mod remarks;
pub mod reminders;
mod server_instructions;
pub mod summary;
pub mod system_prompt;
#[cfg(test)]
mod tests;
pub mod user_prompt;
