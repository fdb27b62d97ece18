//! Long tasks and large outputs in a small window.

use super::*;

const WINDOW: u64 = 8_192;
const TASK: &str = "Read all two hundred files, in order.";

/// Runs `steps` large reads, and checks that no request overflowed at `bytes_per_token`.
fn run_task(world: World, steps: usize, word: &str, bytes_per_token: u64) -> World {
    let world = world
        .with("TALARIA_CONTEXT_WINDOW", &WINDOW.to_string())
        .with("TALARIA_MAX_ITERATIONS", "250");
    for number in 0..steps {
        world.write(number.to_string(), filler(&format!("{word}{number}"), 30_000));
    }
    let tokens = move |request: &Request| request.raw.len() as u64 / bytes_per_token;
    let mut files = 0..steps;
    world.model.respond(move |request| {
        let reply = if is_summary(request) {
            say(&filler("gist", 1_500))
        } else {
            files.next().map_or(say("All read"), |number| {
                say("Next.")
                    .thinking("On we go.")
                    .and("read_file", json!({ "path": number.to_string() }))
            })
        };
        reply.using(tokens(request), 30)
    });
    let turn = world.session().prompt(TASK);

    assert!(turn.text().ends_with("All read"));
    assert_eq!(turn.statuses(), vec!["completed"; steps]);
    let requests = world.model.requests();
    let largest = requests.iter().map(tokens).max().unwrap();
    assert!(largest < WINDOW, "a request took {largest} tokens");
    let (summaries, asked): (Vec<_>, Vec<_>) =
        requests.iter().partition(|request| is_summary(request));
    assert!((1..steps / 2).contains(&summaries.len()), "{} summaries", summaries.len());
    for (number, request) in asked.iter().skip(1).enumerate() {
        assert_has(&request.user_messages().concat(), &[TASK]);
        // The model must get to see each result before it is dropped.
        assert!(request.last_result().matches(&format!("{word}{number} ")).count() > 10);
    }
    world
}

#[test]
fn two_hundred_steps_with_large_outputs_finish_in_a_small_window() {
    run_task(World::new(), 200, "file", 4);
}

#[test]
fn dense_text_and_the_other_formats_stay_within_the_window_too() {
    for world in each_format() {
        run_task(world, 30, "漢字😀", 2);
    }
}

#[test]
fn results_shrink_with_the_window_and_the_whole_can_be_read_unasked() {
    let result_in = |window: &str| {
        let world = World::new().with("TALARIA_CONTEXT_WINDOW", window);
        world.model.script([call("terminal", json!({ "command": "sh -c 'seq 100000'" }))]);
        world.model.respond(|request| match &request.results()[..] {
            [result] => {
                let path = result.split("output is in ").nth(1).unwrap().split(']').next();
                call("read_file", json!({ "path": path, "offset": 50_000, "limit": 1 }))
            }
            _ => say("Done"),
        });
        let turn = world.session().prompt("Go");
        let results = world.model.last().results();
        assert!(results[1].starts_with("50000|50000\n"), "{}", results[1]);
        assert!(
            turn.approvals()
                .iter()
                .all(|asked| asked["toolCall"]["toolCallId"] == turn.cards()[0]["toolCallId"])
        );
        results[0].len()
    };
    assert!(result_in("8192") < 5_000);
    assert!((40_000..51_000).contains(&result_in("200000")));
}

#[test]
fn many_results_in_one_step_share_the_window() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", &WINDOW.to_string());
    world.write("a", filler("long", 30_000));
    let reads = (1..=10).fold(say(""), |reply, offset| {
        reply.and("read_file", json!({ "path": "a", "offset": offset }))
    });
    world.model.script([reads, say("Done")]);
    assert_eq!(world.session().prompt("Go").text(), "Done");
    assert!(world.model.last().tokens() < WINDOW);
}
