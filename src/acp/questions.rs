//! The two ways to put a question to the user: a form, or buttons on the call that asks.

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind as Kind};
use serde::Deserialize;
use serde_json::json;

use super::channel::Channel;
use crate::host::{Answer, Form, FormAnswer, Question};

const ANSWER_FIELD: &str = "answer";

pub async fn in_form(channel: &Channel, question: &Question<'_>) -> Result<Answer, String> {
    let choices = Some(question.choices.to_vec()).filter(|choices| !choices.is_empty());
    let field = acp::StringPropertySchema::new().title("Answer").enum_values(choices);
    let schema = acp::ElicitationSchema::new().property(ANSWER_FIELD, field, true);
    let action = elicit(channel, question.call_id, question.text, schema).await?;
    let acp::ElicitationAction::Accept(accepted) = action else {
        return Ok(Answer::Declined);
    };
    Ok(match accepted.content.and_then(|mut content| content.remove(ANSWER_FIELD)) {
        Some(acp::ElicitationContentValue::String(answer)) if !answer.trim().is_empty() => {
            Answer::Text(answer)
        }
        _ => Answer::Declined,
    })
}

pub async fn with_buttons(channel: &Channel, question: &Question<'_>) -> Result<Answer, String> {
    let choices = question.choices.iter().enumerate();
    let choices = choices.map(|(index, choice)| {
        acp::PermissionOption::new(format!("choice_{index}"), choice, Kind::AllowOnce)
    });
    let options =
        choices.chain([acp::PermissionOption::new("skip", "Skip", Kind::RejectOnce)]).collect();
    let card = channel.converter.lock().cards.questioned(question);
    let picked = channel.pick(card, options).await?;
    Ok(picked
        .and_then(|index| question.choices.get(index))
        .map_or(Answer::Declined, |choice| Answer::Text(choice.clone())))
}

/// Shows a tool's form. Returns `None` if the protocol cannot express the form, or the
/// editor fails to show it.
pub async fn fill(channel: &Channel, form: &Form<'_>) -> Option<FormAnswer> {
    let schema = acp::ElicitationSchema::deserialize(form.schema).ok()?;
    Some(match elicit(channel, form.call_id, form.message, schema).await.ok()? {
        acp::ElicitationAction::Accept(accepted) => {
            let values = accepted.content.into_iter().flatten();
            FormAnswer::Filled(values.map(|(name, value)| (name, json!(value))).collect())
        }
        acp::ElicitationAction::Decline => FormAnswer::Declined,
        _ => FormAnswer::Dismissed,
    })
}

async fn elicit(
    channel: &Channel,
    call_id: &str,
    message: &str,
    schema: acp::ElicitationSchema,
) -> Result<acp::ElicitationAction, String> {
    let scope = acp::ElicitationSessionScope::new(channel.session_id.clone())
        .tool_call_id(acp::ToolCallId::new(call_id));
    let mode = acp::ElicitationFormMode::new(scope, schema);
    let request = acp::CreateElicitationRequest::new(mode, message);
    let response: acp::CreateElicitationResponse =
        channel.peer.request("elicitation/create", request).await?;
    Ok(response.action)
}
