//! A command in the editor's own terminal.

use super::Command;
use crate::host::{self, Ending, HostedCommand};
use crate::tools::Context;
use crate::workspace::shell::{SHELL_HOOKS, UNATTENDED};

impl Command {
    pub(super) async fn run_hosted(
        &self,
        terminal: &dyn host::Terminal,
        cx: &Context,
        call_id: &str,
    ) -> Result<(String, Ending), String> {
        let shell = &cx.bench.shell;
        let mut words = Vec::new();
        if cfg!(unix) {
            // The editor's environment is not ours to filter, so `env` does it on the way in.
            let unset = cx.config.secret_vars().chain(SHELL_HOOKS.iter().copied());
            words.extend(
                ["env"].into_iter().chain(unset.flat_map(|name| ["-u", name])).map(String::from),
            );
        }
        words.push(shell.program.display().to_string());
        words.extend(shell.args.iter().map(ToString::to_string).chain([self.line.clone()]));
        let command = HostedCommand {
            call_id,
            program: words.remove(0),
            args: words,
            env: UNATTENDED
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            cwd: self.cwd.clone(),
            timeout: self.timeout,
        };
        let outcome = terminal.run(command, &cx.cancel).await;
        let outcome = outcome.map_err(|cause| format!("The editor's terminal failed: {cause}"))?;
        Ok((anstream::adapter::strip_str(outcome.output.trim_end()).to_string(), outcome.ending))
    }
}
