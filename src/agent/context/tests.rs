use super::carry_over::CarryOver;
use super::compaction::{Cut, Pruning, Trigger, cut, judge_pruning};
use super::history::History;
use super::meter::TokenMeter;
use super::system_prompt;
use crate::config::Mode;
use crate::message::{Assistant, Block, Call, Message, Outcome, Part, ToolCall, Usage, text_of};
use crate::store::{Briefing, Record, Tool, User};

fn prompt(text: &str) -> Record {
    let shown = vec![Block::Text { text: text.into() }];
    Record::User(User {
        content: vec![Part::text(text)],
        shown,
        starts_turn: true,
        ..User::default()
    })
}

fn reply(call_ids: &[&str], usage: Option<Usage>) -> Record {
    let call = |id: &&str| ToolCall { id: id.to_string(), ..ToolCall::default() };
    let message =
        Assistant { tool_calls: call_ids.iter().map(call).collect(), ..Assistant::default() };
    Record::Assistant { message, usage, interrupted: false }
}

fn result(id: &str, bytes: usize) -> Record {
    let call = Call { id: id.into(), ..Call::default() };
    Record::Tool(Box::new(Tool::new(call, Outcome::Done, vec![Part::text("x".repeat(bytes))])))
}

fn history(records: impl IntoIterator<Item = Record>) -> History {
    History::from_records((1..).zip(records).collect())
}

/// Three exchanges of about 1,000 tokens each.
fn long_task() -> Vec<Record> {
    let exchanges =
        ["a", "b", "c"].into_iter().flat_map(|id| [reply(&[id], None), result(id, 3_000)]);
    [prompt("Task")].into_iter().chain(exchanges).collect()
}

#[test]
fn calls_without_a_result_are_open() {
    let open = history([prompt("Go"), reply(&["a", "b"], None), result("a", 1)]).open_calls();
    assert_eq!(Vec::from_iter(open.iter().map(|call| &call.id)), ["b"]);
}

#[test]
fn a_refused_turn_leaves_the_history_but_its_ids_stay_taken() {
    let history =
        history([prompt("One"), prompt("Two"), reply(&["a"], None), Record::Refused { from: 2 }]);
    assert_eq!(*history.messages, [Message::User(vec![Part::text("One")])]);
    assert!(history.call_ids.contains("a"));
}

#[test]
fn folding_record_by_record_gives_the_same_history_as_loading() {
    let records = [long_task(), vec![Record::Pruned { before: 6 }]].concat();
    let mut live = History::default();
    for (seq, record) in (1..).zip(records.clone()) {
        live.push(seq, record);
    }
    let loaded = history(records);
    assert_eq!(live.messages, loaded.messages);
    assert_eq!(live.message_tokens, loaded.tokens_from(0));
}

#[test]
fn the_meter_starts_from_the_providers_count() {
    let usage = Usage { input: 500, output: 20, ..Usage::default() };
    let history = history([prompt("Go"), reply(&["a"], Some(usage)), result("a", 300)]);
    assert_eq!(TokenMeter::default().used(&history, 9_999), 520 + history.tokens_from(2));
}

#[test]
fn the_meter_ignores_a_count_that_cannot_be_true() {
    let (history, mut meter) = (history(long_task()), TokenMeter::default());
    meter.calibrate(10, &history, 0);
    assert_eq!(meter.scale, 1.0);
    meter.calibrate(2 * history.message_tokens, &history, 0);
    assert_eq!(meter.scale, 2.0);
}

#[test]
fn a_cut_keeps_the_newest_result_with_its_call() {
    let cut = cut(&history(long_task()), 3_000, Trigger::Threshold).unwrap();
    assert_eq!(cut.index, 5);
}

#[test]
fn a_lone_prompt_is_never_cut_away() {
    assert!(cut(&history([prompt(&"x".repeat(9_000))]), 100, Trigger::Threshold).is_none());
}

#[test]
fn pruning_suffices_unless_a_summary_was_asked_for() {
    let history = history(long_task());
    let cut = cut(&history, 3_000, Trigger::Threshold).unwrap();
    assert_eq!(judge_pruning(&history, &cut, Trigger::Threshold), Pruning::Suffices);
    assert_eq!(judge_pruning(&history, &cut, Trigger::Asked("")), Pruning::Helps);
}

#[test]
fn a_summary_carries_the_first_and_the_latest_request() {
    let history = history([prompt("First"), prompt("Latest"), reply(&[], None)]);
    let carry_over = CarryOver {
        history: &history,
        cut: &Cut { index: 3, room: 8_000 },
        keep_from: 3,
        window: 10_000,
        trigger: Trigger::Threshold,
        jobs: Vec::new(),
    };
    let carried = text_of(&carry_over.around("So far"));
    assert!(["First", "So far", "Latest"].map(|part| carried.find(part).unwrap()).is_sorted());
}

#[test]
fn only_what_has_changed_is_told() {
    let told = Briefing {
        mode: Mode::Default,
        folders: vec!["/a".into()],
        instructions: Default::default(),
    };
    assert_eq!(system_prompt::changes(&told, &told, &[], String::new), [""; 0]);
    let notes = system_prompt::changes(
        &told,
        &Briefing { mode: Mode::Plan, ..told.clone() },
        &[],
        String::new,
    );
    assert!(matches!(&notes[..], [note] if note.starts_with("The mode is now plan.")));
}

#[test]
fn pruning_in_stages_ends_as_pruning_at_once_does() {
    let after = |records: Vec<Record>| {
        let history = history(long_task().into_iter().chain(records));
        assert_eq!(history.message_tokens, history.tokens_from(0));
        format!("{:?}", history.messages)
    };
    let pruned = |before| Record::Pruned { before };
    assert_eq!(after(vec![pruned(4), pruned(2), pruned(6)]), after(vec![pruned(6)]));
}
