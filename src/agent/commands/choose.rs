//! `/model`, `/mode` and `/title`.

use super::{CommandEnv, CommandResult, bullets, say};
use crate::agent::Error;
use crate::agent::session::{Session, picker, title};
use crate::base::text::{self, code};
use crate::config::Mode;
use crate::host::Event;
use crate::store::SessionOverrides;

pub async fn model(env: CommandEnv<'_, '_>) -> CommandResult {
    let CommandEnv { argument, session, cancel, .. } = env;
    let discovering = picker::discover_models_briefly(session);
    cancel.run_until_cancelled(discovering).await.ok_or(Error::Cancelled)?;
    if argument.is_empty() {
        let current = code(&session.model()?.to_string());
        let list = bullets(picker::state(session).models.iter().map(|id| code(&id.to_string())));
        return say(format!("The model is {current}. Change it with `/model NAME`.\n\n{list}"));
    }
    let model = picker::parse_model(session, argument)?;
    let reply = format!("The model is now {}.", code(&model.to_string()));
    apply(session, SessionOverrides { model: Some(model), ..SessionOverrides::default() }).await?;
    say(reply)
}

pub async fn mode(env: CommandEnv<'_, '_>) -> CommandResult {
    if env.argument.is_empty() {
        let list =
            bullets(Mode::ALL.iter().map(|mode| format!("`{mode}`: {}", mode.description())));
        return say(format!(
            "The mode is `{}`. Change it with `/mode NAME`.\n\n{list}",
            env.session.mode()
        ));
    }
    let mode: Mode = env.argument.parse().map_err(Error::Invalid)?;
    let change = SessionOverrides { mode: Some(mode), ..SessionOverrides::default() };
    apply(env.session, change).await?;
    say(format!("The mode is now `{mode}`. {}.", mode.description()))
}

pub async fn title(env: CommandEnv<'_, '_>) -> CommandResult {
    if !env.argument.is_empty() {
        title::set(env.session, text::one_line(env.argument, title::MAX_CHARS)).await?;
    }
    match env.session.choices.get().title {
        Some(title) => say(format!("The title is {}.", code(&title))),
        None => say("There is no title yet."),
    }
}

async fn apply(session: &Session, change: SessionOverrides) -> Result<(), Error> {
    session.choices.choose(change).await?;
    session.emit(Event::SettingsChanged).await;
    Ok(())
}
