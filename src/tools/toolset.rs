//! The groups in which tools are switched on and off.

use crate::config::file::ToolsetsTable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    File,
    Terminal,
    Process,
    Todo,
    Clarify,
    Plan,
    Memory,
    Skills,
    Sessions,
    Web,
    Images,
    Cron,
    Delegate,
    Mcp,
}

impl Toolset {
    pub const ALL: [Self; 14] = [
        Self::File,
        Self::Terminal,
        Self::Process,
        Self::Todo,
        Self::Clarify,
        Self::Plan,
        Self::Memory,
        Self::Skills,
        Self::Sessions,
        Self::Web,
        Self::Images,
        Self::Cron,
        Self::Delegate,
        Self::Mcp,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Terminal => "terminal",
            Self::Process => "process",
            Self::Todo => "todo",
            Self::Clarify => "clarify",
            Self::Plan => "plan",
            Self::Memory => "memory",
            Self::Skills => "skills",
            Self::Sessions => "sessions",
            Self::Web => "web",
            Self::Images => "images",
            Self::Cron => "cron",
            Self::Delegate => "delegate",
            Self::Mcp => "mcp",
        }
    }

    /// Whether the toolset is on by default even for a small model.
    pub fn is_core(self) -> bool {
        matches!(self, Self::File | Self::Terminal)
    }

    /// A subagent has no user to talk to, and leaves nothing behind but its work.
    pub fn suits_subagent(self) -> bool {
        !matches!(
            self,
            Self::Todo | Self::Clarify | Self::Plan | Self::Memory | Self::Cron | Self::Delegate
        )
    }

    /// What the settings say of this toolset, if anything.
    pub fn switch(self, table: &ToolsetsTable) -> Option<bool> {
        match self {
            Self::File => table.file,
            Self::Terminal => table.terminal,
            Self::Process => table.process,
            Self::Todo => table.todo,
            Self::Clarify => table.clarify,
            Self::Plan => table.plan,
            Self::Memory => table.memory,
            Self::Skills => table.skills,
            Self::Sessions => table.sessions,
            Self::Web => table.web,
            Self::Images => table.images,
            Self::Cron => table.cron,
            Self::Delegate => table.delegate,
            Self::Mcp => table.mcp,
        }
    }
}
