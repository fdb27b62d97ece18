//! Two calls in one reply, for each pair of kinds. The test steps in while the second call waits.

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Edit,
    Command,
    Question,
    Wait,
    Delegation,
}

const KINDS: [Kind; 5] = [Kind::Edit, Kind::Command, Kind::Question, Kind::Wait, Kind::Delegation];

/// A session whose first call has ended, and whose second is held up.
struct Paused {
    world: World,
    client: Client,
    pair: [Kind; 2],
    turn: Pending,
    /// The question that holds the second call up, unless that waits for a job.
    question: Option<Value>,
}

impl Kind {
    /// A call that makes the file `name`, if its kind makes any.
    fn add_to(self, reply: Reply, name: &str, job: &str) -> Reply {
        match self {
            Self::Edit => reply.and("write_file", json!({ "path": name, "content": "agent" })),
            Self::Command => reply.and("terminal", json!({ "command": format!("touch {name}") })),
            Self::Question => reply.and("clarify", json!({ "question": name, "choices": ["Yes"] })),
            // As the first call it gives up soon, and as the second it waits for the test.
            Self::Wait => reply.and("process", json!({ "action": "wait", "id": job, "timeout": if name == "first" { 0.01 } else { 600.0 } })),
            Self::Delegation => reply.and("delegate_task", json!({ "goal": name })),
        }
    }

    fn writes(self) -> bool {
        matches!(self, Self::Edit | Self::Command | Self::Delegation)
    }
}

impl Paused {
    fn new(pair: [Kind; 2]) -> Self {
        let world = World::new();
        let mut client = world.session();
        let job = call(
            "terminal",
            json!({ "command": "echo up; until [ -e ../go ]; do sleep 0.01; done", "background": true }),
        );
        let started = world.exchange(&mut client, job).1;
        let job = started[started.find("job_").unwrap()..][.."job_123456".len()].to_owned();
        let both = pair[1].add_to(pair[0].add_to(Reply::default(), "first", &job), "second", &job);
        world.model.respond(move |request| match request.last_user().split_once("Task: ") {
            _ if request.results_this_turn() > 0 => say("Done"),
            Some((_, name)) => write(name.trim(), "subagent"),
            None => both.clone(),
        });

        client.editor.approve = Approve::Later;
        let turn = client.start("Both");
        let mut calls = 0;
        let question = loop {
            let frame = client.read().unwrap();
            let update = &frame["params"]["update"];
            calls += u32::from(update["sessionUpdate"] == "tool_call");
            let is_question = frame["method"] == "session/request_permission";
            match calls {
                1 if is_question => agree(&mut client, &frame),
                2 if is_question => break Some(frame),
                2 if pair[1] == Kind::Wait && update["status"] == "in_progress" => break None,
                _ => {}
            }
        };
        Self { world, client, pair, turn, question }
    }

    #[track_caller]
    fn assert_undo_spares_the_user(mut self) {
        let pair = self.pair;
        assert_eq!(self.world.exists("first"), pair[0].writes(), "{pair:?}");
        let reply = self.client.prompt("/undo").text();
        let left = ["first", "second", "mine"].map(|name| self.world.exists(name));
        assert_eq!(left, [false, false, true], "{pair:?}: {reply}");
        assert_lacks(&reply, &["mine"]);
    }
}

fn agree(client: &mut Client, question: &Value) {
    client.choose(question, question["params"]["options"][0]["optionId"].as_str().unwrap());
}

fn pairs() -> impl Iterator<Item = [Kind; 2]> {
    KINDS.into_iter().flat_map(|first| KINDS.map(|second| [first, second]))
}

#[test]
fn what_the_user_saves_between_two_calls_is_theirs() {
    for pair in pairs() {
        let mut paused = Paused::new(pair);
        paused.world.write("mine", "user");
        match &paused.question {
            Some(question) => agree(&mut paused.client, question),
            None => drop(paused.world.write("../go", "")),
        }
        let turn = paused.client.finish(paused.turn);
        assert_eq!(turn.statuses(), ["completed"; 2], "{pair:?}");
        assert_eq!(paused.world.exists("second"), pair[1].writes(), "{pair:?}");
        paused.assert_undo_spares_the_user();
    }
}

#[test]
fn a_cancel_between_two_calls_keeps_the_first_and_closes_the_second() {
    for pair in pairs() {
        let mut paused = Paused::new(pair);
        paused.world.write("mine", "user");
        paused.client.cancel();
        let turn = paused.client.finish(paused.turn);
        assert_eq!(turn.stop_reason(), "cancelled", "{pair:?}");
        assert_eq!(turn.statuses(), ["completed", "failed"], "{pair:?}");
        assert!(!paused.world.exists("second"), "{pair:?}");
        paused.assert_undo_spares_the_user();
    }
}
