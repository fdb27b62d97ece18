//! The two ways to put the model's question to the user.

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind as Kind};

use super::channel::Channel;
use crate::host::{Answer, Question};

const ANSWER_FIELD: &str = "answer";

pub async fn in_form(channel: &Channel, question: &Question<'_>) -> Result<Answer, String> {
    let choices = Some(question.choices.to_vec()).filter(|choices| !choices.is_empty());
    let field = acp::StringPropertySchema::new().title("Answer").enum_values(choices);
    let scope = acp::ElicitationSessionScope::new(channel.session_id.clone())
        .tool_call_id(acp::ToolCallId::new(question.call_id));
    let form = acp::ElicitationFormMode::new(
        scope,
        acp::ElicitationSchema::new().property(ANSWER_FIELD, field, true),
    );
    let request = acp::CreateElicitationRequest::new(form, question.text);
    let response: acp::CreateElicitationResponse =
        channel.peer.request("elicitation/create", request).await?;
    let acp::ElicitationAction::Accept(accepted) = response.action else {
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
    // Buttons show only on a pending call.
    let fields =
        acp::ToolCallUpdateFields::new().title(question.text).status(acp::ToolCallStatus::Pending);
    let picked = channel
        .pick(acp::ToolCallUpdate::new(question.call_id.to_owned(), fields), options)
        .await?;
    Ok(picked
        .and_then(|index| question.choices.get(index))
        .map_or(Answer::Declined, |choice| Answer::Text(choice.clone())))
}
