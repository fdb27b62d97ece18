//! Replies that are not what they should be: calls as text, loose reasoning tags, and loops.

use super::*;

const CALL: &str = r#"{"name":"write_file","arguments":{"path":"made","content":"yes"}}"#;
const QUESTION: &str = "If you meant it";
const SENTENCE: &str = "I will now check the file again. ";

fn amid_prose() -> Reply {
    say(&format!("I could send {CALL} for that."))
}

#[test]
fn a_call_written_as_text_runs() {
    let mistral = r#"[TOOL_CALLS]write_file[ARGS]{"path":"made","content":"yes"}"#;
    let alias = format!("<tool_call>{}</tool_call>", CALL.replace("write_file", "create_file"));
    for reply in [say(CALL), say(&alias), say(mistral), say("").thinking(&format!("So: {CALL}"))] {
        let world = World::new();
        let (turn, _) = world.exchange(&mut world.session(), reply);
        assert_eq!((world.read("made").as_str(), turn.text().as_str()), ("yes", "Done"));
    }
}

#[test]
fn a_local_model_is_asked_once_about_a_call_amid_prose() {
    let world = World::new();
    world.model.script([amid_prose(), amid_prose()]);
    assert_eq!(world.session().prompt("Go").stop_reason(), "end_turn");
    assert_has(&world.model.last().last_user(), &[QUESTION]);
    assert!(!world.exists("made"));
}

#[test]
fn a_hosted_model_is_taken_at_its_word() {
    let world = hosted();
    world.model.respond(|_| amid_prose());
    world.session().prompt("Go").result();
    assert!(world.model.requests().iter().all(|request| !request.raw.contains(QUESTION)));
    assert!(!world.exists("made"));
}

#[test]
fn a_model_that_keeps_writing_calls_as_text_is_guided() {
    let world = World::new();
    world.model.script([amid_prose(), amid_prose(), say("OK")]);
    let mut client = world.session();
    client.prompt("Go");
    assert_has(&client.prompt("Well?").text(), &["keeps writing its calls as text"]);
    assert!(world.model.last().body["response_format"].is_object());
}

#[test]
fn reasoning_with_only_a_closing_tag_is_thought_from_the_second_reply_on() {
    let world = World::new();
    world.model.script([say("Pondering.</think>One"), say("Musing.</think>Two"), say("Three")]);
    let mut client = world.session();
    assert_lacks(&client.prompt("Go").text(), &["</think>"]);
    assert_eq!(client.prompt("Go").text(), "Two");
    assert_lacks(&world.model.last().raw, &["Pondering"]);
    assert_eq!(client.prompt("Go").text(), "Three");
}

#[test]
fn a_reply_that_loops_up_to_the_limit_is_not_fed_back() {
    let world = World::new();
    world.model.script([say(&SENTENCE.repeat(100)).finishing("length"), say("OK")]);
    let mut client = world.session();
    assert_has(&client.prompt("Go").text(), &["kept repeating itself"]);
    client.prompt("Again");
    assert_eq!(world.model.last().raw.matches(SENTENCE.trim()).count(), 1);
}

#[test]
fn a_loop_in_reasoning_gets_another_try() {
    let world = World::new();
    world.model.script([say("").thinking(&SENTENCE.repeat(100)).finishing("length"), say("OK")]);
    assert_eq!(world.session().prompt("Go").text(), "OK");
}

#[test]
fn a_loop_with_no_end_is_hung_up_on() {
    use std::io::{Read, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let is_post = |mut stream: &std::net::TcpStream| {
            let mut method = [0; 4];
            stream.read_exact(&mut method).is_ok() && method == *b"POST"
        };
        let mut stream = listener.incoming().flatten().find(|stream| is_post(stream)).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        let event = events(&[json!({ "choices": [{ "delta": { "content": SENTENCE } }] })]);
        while stream.write_all(event.as_bytes()).is_ok() {
            // This is the pace of a model, and waits for nothing.
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    let world = World::new().with("TALARIA_BASE_URL", &url);
    let mut client = world.session();
    assert_eq!(client.prompt("Go").stop_reason(), "max_tokens");
    server.join().unwrap();
}

#[test]
fn a_cycle_of_calls_is_warned_of_and_then_stopped() {
    let world = World::new();
    world.model.respond(|request| match request.results().len() % 2 {
        _ if request.tools().is_empty() => say("Stuck"),
        0 => read("a"),
        _ => read("b"),
    });
    let turn = world.session().prompt("Go");
    assert_eq!((turn.stop_reason(), turn.cards().len()), ("max_turn_requests", 12));
    assert_eq!(world.model.last().raw.matches("the same calls three times").count(), 1);
}
