use std::fs;

use super::*;

/// Written by Hermes Agent 0.19.0, at `WRITTEN`.
const HERMES_JOBS: &str = include_str!("../../../tests/fixtures/hermes-cron/jobs.json");
const WRITTEN: &str = "2026-12-25T04:34:35Z";

fn hermes_home(root: &Path, jobs: &str) -> PathBuf {
    let home = root.join("hermes");
    fs::create_dir_all(home.join("cron")).unwrap();
    fs::write(home.join("cron/jobs.json"), jobs).unwrap();
    fs::write(home.join("config.yaml"), "model: {default: x}\ntimezone: Europe/Berlin\n").unwrap();
    fs::write(home.join(".env"), "TELEGRAM_HOME_CHANNEL=77\n").unwrap();
    home
}

#[test]
fn hermes_jobs_come_over_paused_and_only_once() {
    let root = tempfile::tempdir().unwrap();
    let env = Environment::in_folder(root.path());
    let source = hermes_home(root.path(), HERMES_JOBS);
    let a_day_later = WRITTEN.parse::<Timestamp>().unwrap() + jiff::SignedDuration::from_hours(24);
    let import = |dry_run| import_at(a_day_later, &source, &env, dry_run).unwrap();

    let foreseen = import(true);
    assert!(!env.home.config.exists());
    let imported = import(false);
    assert_eq!(foreseen, imported);
    let ImportedJobs { added, skipped } = imported;
    let jobs = ScheduledJobs::new(&env.home).list().unwrap();
    let summary = |job: &ScheduledJob| {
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

    let resumed = ScheduledJobs::new(&env.home).resume("standup").unwrap();
    let ImportedJobs { added, skipped } = import(false);
    assert_eq!((added.len(), skipped.len()), (0, 9));
    assert_eq!(ScheduledJobs::new(&env.home).find("standup"), Ok(resumed));
    assert_eq!(fs::read_to_string(source.join("cron/jobs.json")).unwrap(), HERMES_JOBS);
    assert_eq!(fs::read_dir(source.join("cron")).unwrap().count(), 1);
}

#[test]
fn an_odd_hermes_entry_costs_only_itself() {
    let root = tempfile::tempdir().unwrap();
    let env = Environment::in_folder(root.path());
    assert_eq!(super::import(root.path(), &env, false), Ok(Default::default()));
    let jobs = r#"[7, {"id": "a", "schedule": "daily"},
        {"id": "../b", "prompt": "Go", "schedule": {"kind": "interval", "minutes": 5}}]"#;
    let source = hermes_home(root.path(), jobs);
    let counts =
        || super::import(&source, &env, false).map(|jobs| (jobs.added.len(), jobs.skipped.len()));
    assert_eq!((counts(), counts()), (Ok((1, 2)), Ok((0, 3))));
    hermes_home(root.path(), "{");
    assert!(counts().unwrap_err().contains("jobs.json cannot be read"));
}
