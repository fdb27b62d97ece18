//! `/jobs`.

use futures_util::future::join_all;

use super::{CommandEnv, CommandResult, bullets, say};

const USAGE: &str =
    "Use `/jobs stop all`, or `/jobs stop ID` with a running job's id from `/jobs`.";

pub async fn jobs(env: CommandEnv<'_, '_>) -> CommandResult {
    let mut jobs = env.session.jobs.all();
    if jobs.is_empty() {
        return say("There are no background jobs.");
    }
    let chosen = match env.argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => {
            let lines =
                jobs.iter().map(|job| format!("{}: {}", job.name(), job.status().describe()));
            return say(format!("{}\n\nStop one with `/jobs stop ID`.", bullets(lines)));
        }
        ["stop" | "kill", chosen] => chosen,
        _ => return say(USAGE),
    };
    let is_chosen = |id: &str| chosen == "all" || id == chosen || id == format!("job_{chosen}");
    jobs.retain(|job| job.is_running() && is_chosen(&job.id));
    if jobs.is_empty() {
        return say(format!("No such job is running. {USAGE}"));
    }
    join_all(jobs.iter().map(|job| job.kill())).await;
    say(format!("Stopped:\n\n{}", bullets(jobs.iter().map(|job| job.name()))))
}
