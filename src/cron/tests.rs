use std::fs;
use std::path::{Path, PathBuf};

use tokio::sync::mpsc;

use super::hermes::import_at;
use super::*;
use crate::config::{Environment, Home, Mode};
use crate::schedule::{Outcome, Schedule, Zone};

/// Written by Hermes Agent 0.19.0, at `WRITTEN`.
const HERMES_JOBS: &str = include_str!("../../tests/fixtures/hermes-cron/jobs.json");
const WRITTEN: &str = "2026-12-25T04:34:35Z";

struct Outbox(mpsc::UnboundedSender<String>);

#[async_trait]
impl Courier for Outbox {
    async fn deliver(&self, platform: &str, chat: &str, text: &str) -> Result<(), String> {
        let sent = self.0.send(format!("{platform} {chat} {text}"));
        sent.map_err(|error| error.to_string())
    }
}

fn environment(root: &Path) -> Environment {
    Environment {
        vars: Default::default(),
        cwd: root.into(),
        user_home: Some(root.into()),
        temp_dir: root.into(),
        executable: "talaria".into(),
        home: Home::at(root.join("talaria")),
    }
}

fn hermes_home(root: &Path, jobs: &str) -> PathBuf {
    let home = root.join("hermes");
    fs::create_dir_all(home.join("cron")).unwrap();
    fs::write(home.join("cron/jobs.json"), jobs).unwrap();
    fs::write(home.join("config.yaml"), "model: {default: x}\ntimezone: Europe/Berlin\n").unwrap();
    fs::write(home.join(".env"), "TELEGRAM_HOME_CHANNEL=77\n").unwrap();
    home
}

fn due_job(folder: &Path) -> Job {
    let now = Timestamp::now();
    let job = Job::new(Schedule::Once(now), Zone::default(), "Look", folder, Mode::Default, now);
    Job { deliver: "telegram:42".parse().ok(), ..job.unwrap() }
}

#[test]
fn hermes_jobs_come_over_paused_and_only_once() {
    let root = tempfile::tempdir().unwrap();
    let (env, source) = (environment(root.path()), hermes_home(root.path(), HERMES_JOBS));
    let a_day_later = WRITTEN.parse::<Timestamp>().unwrap() + jiff::SignedDuration::from_hours(24);
    let import = |dry_run| import_at(a_day_later, &source, &env, dry_run).unwrap();

    let foreseen = import(true);
    assert!(!env.home.config.exists());
    let (added, skipped) = import(false);
    assert_eq!(foreseen, (added.clone(), skipped.clone()));
    let jobs = Jobs::new(&env.home).list().unwrap();
    let summary = |job: &Job| {
        let deliver = job.deliver.as_ref().map(ToString::to_string);
        format!("{} | {} | {:?}", job.when(), deliver.unwrap_or_default(), job.runs_left)
    };
    assert_eq!(
        jobs.iter().map(summary).collect::<Vec<_>>(),
        [
            "0 9 * * 1-5 (Europe/Berlin) | telegram:123456789 | None",
            "every 30m | telegram:-1001234567890 | Some(4)",
            "once, at 2099-03-01 14:00:00 CET |  | Some(1)",
            "every 1d | telegram:77 | None",
            "30 17 * * 5 (Europe/Berlin) |  | None",
        ]
    );
    assert!(jobs.iter().all(|job| job.paused && job.mode == Mode::Default));
    assert_eq!(jobs[0].folder, Path::new("/usr/src"));
    assert_eq!(jobs[2].prompt, "Renew the café's certificate.\nThen say so.");
    assert!(jobs[3].prompt.ends_with("news, arxiv.\n\nWrite the digest."));
    assert!(added[3].contains("in place of some-model"), "{added:?}");
    assert!(added[4].contains("does not deliver to discord:42"));
    let reasons = ["a script", "other jobs' output", "five fields", "has passed"];
    assert_eq!(skipped.len(), reasons.len());
    for (line, reason) in skipped.iter().zip(reasons) {
        assert!(line.contains(reason), "{line}");
    }

    let resumed = Jobs::new(&env.home).resume("standup").unwrap();
    let (added, skipped) = import(false);
    assert_eq!((added.len(), skipped.len()), (0, 9));
    assert_eq!(Jobs::new(&env.home).find("standup"), Ok(resumed));
    assert_eq!(fs::read_to_string(source.join("cron/jobs.json")).unwrap(), HERMES_JOBS);
    assert_eq!(fs::read_dir(source.join("cron")).unwrap().count(), 1);
}

#[test]
fn an_odd_hermes_entry_costs_only_itself() {
    let root = tempfile::tempdir().unwrap();
    let env = environment(root.path());
    assert_eq!(import_hermes(root.path(), &env, false), Ok(Default::default()));
    let jobs = r#"[7, {"id": "a", "schedule": "daily"},
        {"id": "../b", "prompt": "Go", "schedule": {"kind": "interval", "minutes": 5}}]"#;
    let source = hermes_home(root.path(), jobs);
    let counts = || import_hermes(&source, &env, false).map(|it| (it.0.len(), it.1.len()));
    assert_eq!((counts(), counts()), (Ok((1, 2)), Ok((0, 3))));
    hermes_home(root.path(), "{");
    assert!(counts().unwrap_err().contains("jobs.json cannot be read"));
}

#[tokio::test]
async fn the_ticker_finds_new_jobs_and_delivers_their_failures() {
    let root = tempfile::tempdir().unwrap();
    let services = Services::new(environment(root.path()));
    let (jobs, stop) = (Jobs::new(&services.env.home), CancellationToken::new());
    let (outbox, mut sent) = mpsc::unbounded_channel();
    let ticker = tokio::spawn(keep_ticking(services, Arc::new(Outbox(outbox)), stop.clone()));
    for _ in 0..2 {
        let job = due_job(&root.path().join("gone"));
        jobs.add(job.clone()).unwrap();
        let message = sent.recv().await.unwrap();
        assert!(message.starts_with(&format!("telegram 42 Look (job {}, failed)", job.id)));
        assert!(message.ends_with("gone is not a folder"), "{message}");
    }
    stop.cancel();
    ticker.await.unwrap();
    assert_eq!(sent.recv().await, None);
}

#[tokio::test]
async fn a_silent_answer_is_kept_back_unless_something_was_refused() {
    let root = tempfile::tempdir().unwrap();
    let (outbox, mut sent) = mpsc::unbounded_channel();
    let runner = Runner {
        services: Services::new(environment(root.path())),
        courier: Arc::new(Outbox(outbox)),
        stop: CancellationToken::new(),
    };
    let job = due_job(root.path());
    runner.jobs().add(job.clone()).unwrap();
    let mut run = runner.jobs().claim_now(&job.id).unwrap().run;
    let cases =
        [("Green", None, true), ("[SILENT]", None, false), ("[SILENT]", Some("make"), true)];
    for (text, refused, is_sent) in cases {
        (run.outcome, run.text) = (Outcome::Ok, text.into());
        run.refused.extend(refused.map(String::from));
        runner.deliver(&job, &run).await.unwrap();
        let ending = sent.try_recv().ok().map(|it| it.ends_with(refused.unwrap_or(text)));
        assert_eq!(ending, is_sent.then_some(true), "{text}");
    }
}
