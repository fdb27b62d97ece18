//! Finds the part of a request that a server will not take.
//!
//! Parts are taken away one after another, and stay away until the request passes. Only the last
//! one is then sure to be at fault, so only that is remembered. If an earlier one was at fault too,
//! the next request finds it in the same way.

use super::error::Blame;
use super::images::{self, ImagePlace};
use super::wire::{Extra, TemplateRule};
use super::{Model, ModelRequest};
use crate::config::Effort;

/// When the server's words name no part, this many levels of effort are tried before none is sent.
const BLIND_LEVELS: usize = 2;
/// The least valuable come first, since each is also missing from the tries after it.
const EXTRAS: [Extra; 7] = [
    Extra::CacheKey,
    Extra::ThoughtSummaries,
    Extra::TokenCounts,
    Extra::EncryptedReasoning,
    Extra::CacheMarks,
    Extra::ThinkingSettings,
    Extra::EarlierReasoning,
];
const TEMPLATE_RULES: [TemplateRule; 3] =
    [TemplateRule::StrictTurns, TemplateRule::OneCallInAMessage, TemplateRule::NoSystemRole];

/// One way in which a model's requests differ from the usual ones.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    Without(Extra),
    WithoutLevel(Effort),
    WithoutEffort,
    WithoutCap,
    AdaptiveThinking,
    PlainSchemas,
    Follow(TemplateRule),
    WithoutImages(Vec<ImagePlace>),
    NewestImages(usize),
    NoVision,
}

/// The remedies that have been tried on one request.
#[derive(Clone, Default)]
pub struct Trial {
    steps: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    remedy: Remedy,
    /// The server's words for the rejection that this answers.
    cause: String,
    /// Those words pointed at this very part.
    was_named: bool,
}

impl Trial {
    pub fn remedies(&self) -> impl Iterator<Item = Remedy> {
        self.steps.iter().map(|step| step.remedy.clone())
    }

    /// Adds the next remedy for which `changes_request` holds. Returns whether there was one.
    /// With `Blame::Unclear`, or once the blamed part is gone, any part may be the next.
    pub fn advance(
        &mut self,
        rejection: Rejection,
        model: &Model,
        request: &ModelRequest,
        changes_request: impl Fn(&Remedy) -> bool,
    ) -> bool {
        let named = named(rejection.blame, model, request).into_iter().find(&changes_request);
        let was_named = named.is_some();
        let remedy = match named {
            None if rejection.is_certain => {
                self.suspects(model, request).into_iter().find(&changes_request)
            }
            named => named,
        };
        let Some(remedy) = remedy else {
            return false;
        };
        self.steps.push(Step { remedy, cause: rejection.words, was_named });
        true
    }

    /// The remedies to keep if the request now passes.
    pub fn proven(&self) -> Vec<Remedy> {
        self.proven_steps().map(|step| step.remedy.clone()).collect()
    }

    /// What the user is told if the request now passes.
    pub fn report(&self, model: &Model, request: &ModelRequest) -> Option<String> {
        let cause = &self.steps.last()?.cause;
        let mut changes = Vec::from_iter(self.proven_steps().map(|step| step.remedy.describe()));
        if changes.is_empty() {
            changes.push(Remedy::WithoutEffort.describe());
        }
        let effort = model.effort_for(request.effort);
        if self.remedies().any(|remedy| remedy.is_level()) && effort != Effort::Default {
            changes.push(format!("asking for `{effort}` instead"));
        }
        Some(format!(
            "{} refused the request, so Talaria is {} ({cause})",
            model.id,
            changes.join(", and ")
        ))
    }

    fn proven_steps(&self) -> impl Iterator<Item = &Step> {
        let is_about_effort =
            |step: &Step| step.remedy.is_level() || step.remedy == Remedy::WithoutEffort;
        let steps = self.steps.iter().enumerate();
        let proven = steps.filter(move |(index, step)| {
            let later = &self.steps[index + 1..];
            match (&step.remedy, later.first()) {
                // Two refused levels do not show that the model takes none.
                (Remedy::WithoutEffort, _) if !step.was_named => false,
                (_, None) => true,
                (Remedy::WithoutLevel(_), _) if later.iter().all(is_about_effort) => true,
                (_, Some(next)) => step.was_named && next.cause != step.cause,
            }
        });
        proven.map(|(_, step)| step)
    }

    fn suspects(&self, model: &Model, request: &ModelRequest) -> Vec<Remedy> {
        let mut efforts = vec![Remedy::WithoutEffort];
        if self.remedies().filter(Remedy::is_level).count() < BLIND_LEVELS {
            efforts.insert(0, Remedy::WithoutLevel(model.effort_for(request.effort)));
        }
        // A title or a summary has only its effort to add to what the conversation has tried.
        if !request.shown && request.tools.is_empty() {
            return efforts;
        }
        let others = [
            Remedy::WithoutCap,
            Remedy::PlainSchemas,
            Remedy::Follow(TemplateRule::StrictTurns),
            Remedy::Follow(TemplateRule::OneCallInAMessage),
            older_half_of_images(model, request),
        ];
        EXTRAS.map(Remedy::Without).into_iter().chain(efforts).chain(others).collect()
    }
}

/// A server's rejection of a request.
pub struct Rejection {
    pub blame: Blame,
    pub words: String,
    /// The status says that the request is at fault, and not perhaps the server.
    pub is_certain: bool,
}

fn named(blame: Blame, model: &Model, request: &ModelRequest) -> Vec<Remedy> {
    match blame {
        Blame::Unclear => Vec::new(),
        Blame::Extra(extra) => vec![Remedy::Without(extra)],
        Blame::OutputCap => vec![Remedy::WithoutCap],
        Blame::Effort => vec![Remedy::WithoutLevel(model.effort_for(request.effort))],
        Blame::AnyEffort => vec![Remedy::WithoutEffort],
        Blame::ThinkingBudget => vec![Remedy::AdaptiveThinking],
        Blame::Schema => vec![Remedy::PlainSchemas],
        Blame::Template => TEMPLATE_RULES.map(Remedy::Follow).into(),
        Blame::Images => vec![older_half_of_images(model, request)],
        Blame::TooManyImages { most } => {
            vec![Remedy::NewestImages(most), older_half_of_images(model, request)]
        }
        Blame::NoVision => vec![Remedy::NoVision],
    }
}

fn older_half_of_images(model: &Model, request: &ModelRequest) -> Remedy {
    let mut sent = images::kept(&request.messages, &model.remedies);
    sent.truncate(sent.len().div_ceil(2));
    Remedy::WithoutImages(sent)
}

impl Remedy {
    fn is_level(&self) -> bool {
        matches!(self, Self::WithoutLevel(_))
    }

    fn describe(&self) -> String {
        let without = |part: &str| format!("leaving out {part}");
        match self {
            Self::Without(Extra::CacheKey) => without("the cache key"),
            Self::Without(Extra::TokenCounts) => without("the request for token counts"),
            Self::Without(Extra::ThoughtSummaries) => without("the request to show its thoughts"),
            Self::Without(Extra::EncryptedReasoning) => without("the request for its reasoning"),
            Self::Without(Extra::ThinkingSettings) => without("the thinking settings"),
            Self::Without(Extra::EarlierReasoning) => without("its earlier reasoning"),
            Self::Without(Extra::CacheMarks) => {
                without("the cache marks, which makes input dearer")
            }
            Self::WithoutLevel(level) => format!("no longer offering the effort `{level}`"),
            Self::WithoutEffort => without("the reasoning effort"),
            Self::WithoutCap => without("the output cap"),
            Self::AdaptiveThinking => "asking for adaptive thinking".into(),
            Self::PlainSchemas => "simplifying tool schemas".into(),
            Self::Follow(TemplateRule::StrictTurns) => "making turns alternate strictly".into(),
            Self::Follow(TemplateRule::OneCallInAMessage) => "sending one call to a message".into(),
            Self::Follow(TemplateRule::NoSystemRole) => {
                "sending the system prompt as a message".into()
            }
            Self::WithoutImages(images) => without(&format!("{} of the images", images.len())),
            Self::NewestImages(most) => without(&format!("all but the newest {most} images")),
            Self::NoVision => without("images, which this model cannot take"),
        }
    }
}
