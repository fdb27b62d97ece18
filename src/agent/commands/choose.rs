//! `/model`, `/mode` and `/title`.

use super::bullets;
use crate::agent::turn_state::Turn;
use crate::agent::{Error, title};
use crate::config::Mode;
use crate::host::Event;
use crate::message::text::{self, code};
use crate::store::Settings;
use crate::workspace::lock;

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
        self.apply(Settings { model: Some(model), ..Settings::default() }).await?;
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
        self.apply(Settings { mode: Some(mode), ..Settings::default() }).await?;
        Ok(format!("The mode is now `{mode}`. {}.", mode.description()))
    }

    pub(super) async fn title_command(&self, argument: &str) -> Result<String, Error> {
        if !argument.is_empty() {
            let title = text::one_line(argument, title::MAX_CHARS);
            self.agent
                .choose(Settings { title: Some(title.clone()), ..Settings::default() })
                .await?;
            self.emit(Event::Title(title)).await;
        }
        let title = lock(&self.agent.state).settings.title.clone();
        Ok(title.map_or("There is no title yet.".into(), |title| {
            format!("The title is {}.", code(&title))
        }))
    }

    async fn apply(&self, change: Settings) -> Result<(), Error> {
        self.agent.choose(change).await?;
        self.emit(Event::SettingsChanged).await;
        Ok(())
    }
}
