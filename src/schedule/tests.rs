use jiff::Timestamp;

use super::*;
use crate::config::{Home, Mode};

fn zone(name: &str) -> Zone {
    serde_json::from_value(name.into()).unwrap()
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// The first times of a job that is added at `now`, with a ticker that is always a little late.
#[track_caller]
fn check(typed: &str, zone_name: &str, now: &str, expected: &[&str]) {
    let zone = zone(zone_name);
    let schedule = Schedule::parse(typed, &zone, time(now)).unwrap();
    assert_eq!(Schedule::try_from(schedule.to_string()).as_ref(), Ok(&schedule));
    let late = jiff::SignedDuration::from_millis(1_500);
    let times = std::iter::successors(schedule.first(&zone, time(now)).ok(), |&due| {
        schedule.after(due, &zone, due + late).unwrap()
    });
    let shown = times.take(expected.len().max(2)).map(|due| zone.show(due));
    assert_eq!(shown.map(|date| date[5..].to_owned()).collect::<Vec<_>>(), expected, "{typed}");
}

#[test]
fn every_form_is_read() {
    let check =
        |typed, expected: &[&str]| check(typed, "Europe/Paris", "2030-01-04T11:00Z", expected);
    check("90s", &["01-04 12:01:30 CET"]);
    check("in 1h30m", &["01-04 13:30:00 CET"]);
    check(" 2 Days ", &["01-06 12:00:00 CET"]);
    check("2030-02-01T09:00", &["02-01 09:00:00 CET"]);
    check("2030-02-01 09:00:00Z", &["02-01 10:00:00 CET"]);
    check("2030-02-01T09:00-05:00", &["02-01 15:00:00 CET"]);
    check("2030-02-01T09:00[Asia/Tokyo]", &["02-01 01:00:00 CET"]);
    check("09:00:00", &["01-05 09:00:00 CET"]);
    check("at 9:30", &["01-05 09:30:00 CET"]);
    check("17:45", &["01-04 17:45:00 CET"]);
    check("in 09:00:00", &["01-04 21:00:00 CET"]);
    check("Every  30m", &["01-04 12:30:00 CET", "01-04 13:00:00 CET"]);
    check("every hour", &["01-04 13:00:00 CET", "01-04 14:00:00 CET"]);
    check("0 9 * * mon-fri", &["01-07 09:00:00 CET", "01-08 09:00:00 CET"]);
    check("0 0 31 * *", &["01-31 00:00:00 CET", "03-31 00:00:00 CET"]);
    check("0 0 5 * 7", &["01-05 00:00:00 CET", "01-06 00:00:00 CET"]);
    check("@daily", &["01-05 00:00:00 CET", "01-06 00:00:00 CET"]);
}

#[test]
fn what_is_no_schedule_is_refused() {
    let zone = zone("UTC");
    let now = time("2030-01-04T11:00Z");
    for typed in [
        "",
        "5",
        "0s",
        "-5m",
        "5m ago",
        "every",
        "every 0m",
        "every 09:00:00",
        "25:00:00",
        "every 1 month",
        "99999999999d",
        "soon",
        "61 * * * *",
        "*/0 * * * *",
        "* * * *",
        "* * * * * *",
        "0 0 30 2 *",
        "@reboot",
        "é é é é é",
        "2029-01-01T00:00",
        "2030-02-30T00:00",
        "2031-01-01T00:00[Mars/Olympus]",
    ] {
        let first =
            Schedule::parse(typed, &zone, now).and_then(|schedule| schedule.first(&zone, now));
        assert!(first.is_err(), "{typed}: {first:?}");
    }
}

#[test]
fn a_time_that_the_clocks_skip_runs_once_after_the_gap() {
    let check = |typed, expected: &[&str]| {
        check(typed, "America/New_York", "2030-03-10T01:10-05:00", expected)
    };
    check("30 2 * * *", &["03-10 03:00:00 EDT", "03-11 02:30:00 EDT"]);
    check("15,45 2 * * *", &["03-10 03:00:00 EDT", "03-11 02:15:00 EDT"]);
    check("*/30 * * * *", &["03-10 01:30:00 EST", "03-10 03:00:00 EDT", "03-10 03:30:00 EDT"]);
    check("every 1h", &["03-10 03:10:00 EDT", "03-10 04:10:00 EDT"]);
    check("2030-03-10T02:30", &["03-10 03:30:00 EDT"]);
}

#[test]
fn a_time_that_the_clocks_repeat_runs_once() {
    let early = |typed, expected: &[&str]| {
        check(typed, "America/New_York", "2030-11-03T00:50-04:00", expected)
    };
    early("30 1 * * *", &["11-03 01:30:00 EDT", "11-04 01:30:00 EST"]);
    early("30 1,13 * * *", &["11-03 01:30:00 EDT", "11-03 13:30:00 EST"]);
    early("0 * * * *", &["11-03 01:00:00 EDT", "11-03 01:00:00 EST", "11-03 02:00:00 EST"]);
    early("every 1h", &["11-03 01:50:00 EDT", "11-03 01:50:00 EST"]);
    early("2030-11-03T01:30", &["11-03 01:30:00 EDT"]);
}

#[test]
fn a_ticker_that_comes_only_in_the_repeated_hour_makes_up_for_one_run() {
    let zone = zone("America/New_York");
    let due = time("2030-11-03T01:30-04:00");
    let schedule = Schedule::try_from("30 1 * * *".to_owned()).unwrap();
    let next = schedule.after(due, &zone, time("2030-11-03T01:10-05:00"));
    assert_eq!(next, Ok(Some(time("2030-11-04T01:30-05:00"))));
}

#[test]
fn changes_at_midnight_and_by_half_an_hour_are_handled() {
    let at_midnight = ["03-10 01:00:00 CDT", "03-11 00:00:00 CDT"];
    check("0 0 * * *", "America/Havana", "2024-03-09T12:00Z", &at_midnight);
    let by_half = ["04-07 01:45:00 +11", "04-08 01:45:00 +1030"];
    check("45 1 * * *", "Australia/Lord_Howe", "2024-04-06T00:00Z", &by_half);
}

#[test]
fn missed_runs_collapse() {
    let (due, now) = (time("2030-01-01T09:00Z"), time("2031-06-01T09:10:00.5Z"));
    for (stored, next) in [("every 30m", "2031-06-01T09:30Z"), ("0 9 * * *", "2031-06-02T09:00Z")] {
        let schedule = Schedule::try_from(stored.to_owned()).unwrap();
        assert_eq!(schedule.after(due, &zone("UTC"), now), Ok(Some(time(next))));
    }
}

#[test]
fn the_log_keeps_the_latest_fifty_runs() {
    let folder = tempfile::tempdir().unwrap();
    let jobs = ScheduledJobs::new(&Home::at(folder.path().into()));
    let now = Timestamp::now();
    let job =
        ScheduledJob::new(Schedule::Once(now), zone("UTC"), "Go", folder.path(), Mode::Plan, now)
            .unwrap();
    jobs.add(job.clone()).unwrap();
    (0..52).for_each(|_| drop(jobs.claim_now("Go").unwrap()));
    let numbers: Vec<_> = jobs.runs(&job, 99).unwrap().iter().map(|run| run.number).collect();
    assert_eq!(numbers, (3..=52).rev().collect::<Vec<_>>());
}
