use std::path::Path;

use tokio::sync::mpsc;

use super::*;
use crate::config::{Environment, Mode};
use crate::schedule::{Outcome, Schedule, Zone};

struct Outbox(mpsc::UnboundedSender<String>);

#[async_trait]
impl Courier for Outbox {
    async fn deliver(&self, platform: &str, chat: &str, text: &str) -> Result<(), String> {
        let sent = self.0.send(format!("{platform} {chat} {text}"));
        sent.map_err(|error| error.to_string())
    }
}

fn due_job(folder: &Path) -> ScheduledJob {
    let now = Timestamp::now();
    let job =
        ScheduledJob::new(Schedule::Once(now), Zone::default(), "Look", folder, Mode::Default, now);
    ScheduledJob { deliver: "telegram:42".parse().ok(), ..job.unwrap() }
}

#[tokio::test]
async fn the_ticker_finds_new_jobs_and_delivers_their_failures() {
    let root = tempfile::tempdir().unwrap();
    let services = Services::new(Environment::in_folder(root.path()));
    let jobs = ScheduledJobs::new(&services.env.home);
    let stop = CancellationToken::new();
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
        services: Services::new(Environment::in_folder(root.path())),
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
        super::run::deliver(&runner, &job, &run).await.unwrap();
        let ending = sent.try_recv().ok().map(|message| message.ends_with(refused.unwrap_or(text)));
        assert_eq!(ending, is_sent.then_some(true), "{text}");
    }
}
