//! The llama-server that Talaria starts. A script stands in for it, and the test listens on the
//! port that the script was given.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use super::*;

const SERVES: &str = r#"echo "$*" >args; env >env; echo $$ >pid; exec sleep 600"#;

fn managed(model: &str, script: &str) -> World {
    let world = World::new().unconfigured().with("TALARIA_MODEL", model);
    let script = format!("#!/bin/sh\ncd '{}'\n{script}\n", world.project.display());
    let program = world.write(world.root.join("bin/llama-server"), script);
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    world.write(world.root.join("my model.gguf"), "");
    world.model.page("/health", page(json!({})));
    world.model.page("/props", page(json!({ "default_generation_settings": { "n_ctx": 9_000 } })));
    world.model.respond(|_| say("OK"));
    let path = format!("{}:{}", program.parent().unwrap().display(), world.env["PATH"]);
    world.with("PATH", &path)
}

/// Once the script has started, passes its port on to the scripted model. Returns its process id.
fn finish_loading(world: &World) -> u32 {
    let pid = world.pid_in("pid");
    std::fs::remove_file(world.project.join("pid")).unwrap();
    let args = world.read("args");
    let port = args.split_whitespace().skip_while(|word| *word != "--port").nth(1);
    let listener = TcpListener::bind(format!("127.0.0.1:{}", port.unwrap())).unwrap();
    let target = world.model.origin().replace("http://", "");
    std::thread::spawn(move || {
        for near in listener.incoming().flatten().take_while(|_| is_running(pid)) {
            let far = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    pid
}

fn first_turn(world: &World, client: &mut Client) -> (u32, Turn) {
    let pending = client.start("Go");
    (finish_loading(world), client.finish(pending))
}

#[test]
fn a_gguf_file_is_served_on_loopback_shared_and_stopped_on_exit() {
    let world = managed("my model.gguf", SERVES).with("TALARIA_API_KEY", "sk-0123456789");
    let mut client = world.session();
    let (pid, turn) = first_turn(&world, &mut client);
    assert_has(&turn.text(), &["Loading my model.gguf", "OK"]);
    wait_for_context(&mut client, "of 9000 tokens");
    let file = format!("-m {}/my model.gguf", world.root.display());
    assert_has(&world.read("args"), &[&file, "--host 127.0.0.1", "--jinja"]);
    let key = world.model.last().headers["authorization"].replace("Bearer ", "LLAMA_API_KEY=");
    assert_has(&world.read("env"), &[&key]);
    assert_lacks(&world.read("env"), &["sk-0123456789"]);

    client.new_session(json!({}));
    assert_eq!(client.prompt("Again").text(), "OK");
    client.quit();
    wait_until("llama-server to stop", || !is_running(pid));
}

#[test]
fn a_hub_model_beats_the_stored_provider_and_a_killed_agent_leaves_no_server() {
    let world = managed("hf:owner/repo", SERVES)
        .config("provider = 'vllm'\nmodel = 'stored'\n[models.'hf:owner/repo']\nserver_args = ['-ngl', '9']");
    let mut client = world.session();
    let (pid, _) = first_turn(&world, &mut client);
    assert_has(&world.read("args"), &["-hf owner/repo", "-ngl 9"]);
    client.signal(rustix::process::Signal::KILL);
    wait_until("llama-server to stop", || !is_running(pid));
}

#[test]
fn a_server_gets_its_own_models_window() {
    let world = managed("vllm:stored", SERVES)
        .with("TALARIA_CONTEXT_WINDOW", "200000")
        .config("[models.'hf:owner/repo']\ncontext_window = 20000");
    let mut client = world.session();
    client.prompt("/model hf:owner/repo");
    first_turn(&world, &mut client);
    assert_has(&world.read("args"), &["-c 20000\n"]);
}

#[test]
fn loading_can_be_cancelled_and_a_dead_server_is_started_again() {
    let world = managed("my model.gguf", SERVES);
    let mut client = world.session();
    let pending = client.start("Go");
    client.wait_for_update("agent_message_chunk");
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");

    let (pid, _) = first_turn(&world, &mut client);
    let process = rustix::process::Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(process, rustix::process::Signal::KILL).unwrap();
    wait_until("the agent to reap it", || rustix::process::test_kill_process(process).is_err());
    let (new_pid, turn) = first_turn(&world, &mut client);
    assert_ne!(new_pid, pid);
    assert_has(&turn.text(), &["Loading", "OK"]);
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let fails = managed("my model.gguf", "echo 'error: bad magic' >&2; exit 1");
    let absent = managed("my model.gguf", "").with("PATH", "/nowhere");
    for (world, words) in [
        (fails, "error: bad magic"),
        (absent, "not on PATH; install llama.cpp"),
        (managed("other.gguf", SERVES), "other.gguf does not exist"),
    ] {
        assert_has(world.session().prompt("Go").error().1, &[words]);
    }
}
