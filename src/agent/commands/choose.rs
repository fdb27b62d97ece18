//! `/model`, `/mode` and `/title`.

use super::bullets;
use crate::agent::turn_state::Turn;
use crate::agent::{Error, title};
use crate::base::text::{self, code};
use crate::config::Mode;
use crate::host::Event;
use crate::store::SessionOverrides;

impl Turn<'_> {
    pub(super) async fn model_command(&self, argument: &str) -> Result<String, Error> {
        self.cancel
            .run_until_cancelled(self.agent.discover_models_briefly())
            .await
            .ok_or(Error::Cancelled)?;
        if argument.is_empty() {
            let choices = self.agent.choices();
            let list = bullets(choices.models.iter().map(|id| code(&id.to_string())));
            return Ok(format!(
                "The model is {}. Change it with `/model NAME`.\n\n{list}",
                code(&self.agent.model()?.to_string())
            ));
        }
        let model = self.agent.parse_model(argument)?;
        let reply = format!("The model is now {}.", code(&model.to_string()));
        self.apply(SessionOverrides { model: Some(model), ..SessionOverrides::default() }).await?;
        Ok(reply)
    }

    pub(super) async fn mode_command(&self, argument: &str) -> Result<String, Error> {
        if argument.is_empty() {
            let list =
                bullets(Mode::ALL.iter().map(|mode| format!("`{mode}`: {}", mode.description())));
            return Ok(format!(
                "The mode is `{}`. Change it with `/mode NAME`.\n\n{list}",
                self.agent.mode()
            ));
        }
        let mode: Mode = argument.parse().map_err(Error::Invalid)?;
        self.apply(SessionOverrides { mode: Some(mode), ..SessionOverrides::default() }).await?;
        Ok(format!("The mode is now `{mode}`. {}.", mode.description()))
    }

    pub(super) async fn title_command(&self, argument: &str) -> Result<String, Error> {
        if !argument.is_empty() {
            let title = text::one_line(argument, title::MAX_CHARS);
            self.agent
                .choose(SessionOverrides {
                    title: Some(title.clone()),
                    ..SessionOverrides::default()
                })
                .await?;
            self.emit(Event::Title(title)).await;
        }
        let title = self.agent.state.lock().settings.title.clone();
        Ok(title.map_or("There is no title yet.".into(), |title| {
            format!("The title is {}.", code(&title))
        }))
    }

    async fn apply(&self, change: SessionOverrides) -> Result<(), Error> {
        self.agent.choose(change).await?;
        self.emit(Event::SettingsChanged).await;
        Ok(())
    }
}
