//! Schedules and time zones. Nothing here reads the clock.

use std::fmt;
use std::num::NonZero;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::config::Environment;

const FORMS: &str = "give a delay such as `90s` or `2h`, an interval such as `every 30m`, a cron \
    expression of five fields such as `0 9 * * mon-fri`, or a time such as `09:00` or `2030-01-31T09:00`";
/// A time that passed while it was being typed still counts.
const GRACE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Schedule {
    Once(Timestamp),
    /// Seconds of real time, whatever the clocks do.
    Every(NonZero<u32>),
    /// The expression as it was given, and its meaning.
    Cron(String, Box<Cron>),
}

/// A time zone's name, or none for this machine's zone. It is looked up at each use, so that a
/// zone that has gone missing stops only its own jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone(Option<String>);

impl Schedule {
    /// Reads a schedule as a person gives it.
    pub fn parse(typed: &str, zone: &Zone, now: Timestamp) -> Result<Self, String> {
        let typed = typed.trim();
        let rules = zone.rules()?;
        let delay = typed.strip_prefix("in ").unwrap_or(typed);
        let at = if let Some(time) = time_of_day(typed)? {
            next_showing(time, &rules, now)
        } else if let Ok(seconds) = parse_seconds(delay) {
            now.checked_add(SignedDuration::from_secs(seconds.get().into()))
        } else if let Ok(at) = typed.parse() {
            Ok(at)
        } else if let Ok(at) = typed.parse::<jiff::ZonedDateTime>() {
            Ok(at.timestamp())
        } else if !typed.contains('[')
            && let Ok(local) = typed.parse::<DateTime>()
        {
            rules.to_timestamp(local)
        } else {
            return typed.to_owned().try_into();
        };
        match at.map_err(|_| format!("`{typed}` is too far away"))? {
            at if now.duration_since(at) > GRACE => {
                Err(format!("{} has passed; it is now {}", zone.show(at), zone.show(now)))
            }
            at => Ok(Self::Once(at)),
        }
    }

    /// When a job that starts or resumes at `now` is first due.
    pub fn first(&self, zone: &Zone, now: Timestamp) -> Result<Timestamp, String> {
        match self {
            Self::Once(at) => Ok(*at),
            _ => self
                .after(now, zone, now)?
                .ok_or_else(|| format!("`{self}` names no time that will ever come")),
        }
    }

    /// The time that follows `due`. It lies after `now`, so missed runs collapse into one.
    pub fn after(
        &self,
        due: Timestamp,
        zone: &Zone,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, String> {
        Ok(match self {
            Self::Once(_) => None,
            // Counting from `due` keeps late ticks from adding up.
            Self::Every(seconds) => {
                let step = i64::from(seconds.get());
                let missed = now.duration_since(due).as_secs().max(0) / step;
                let wait = SignedDuration::from_secs((missed + 1) * step);
                due.checked_add(wait).ok()
            }
            Self::Cron(_, cron) => {
                let start = Timestamp::from_second(now.max(due).as_second()).unwrap_or(now);
                let next =
                    cron.find_next_occurrence(&start.to_zoned_datetime(zone.rules()?), false);
                next.ok().map(|next| next.timestamp())
            }
        })
    }
}

/// The stored forms, whose meaning does not depend on when they are read.
impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(stored: String) -> Result<Self, String> {
        let words: Vec<_> = stored.split_whitespace().collect();
        let lower = words.join(" ").to_lowercase();
        let shown = text::one_line(&stored, 80);
        if let Some(length) = lower.strip_prefix("every ") {
            if length.contains(':') {
                return Err(format!(
                    "`{shown}` could be a time or a length; write `0 9 * * *` for nine each day, or `every 9h`"
                ));
            }
            let one = if length.starts_with(char::is_alphabetic) { "1 " } else { "" };
            let seconds = parse_seconds(&format!("{one}{length}"));
            return seconds
                .map(Self::Every)
                .map_err(|_| format!("`{shown}` is not a schedule; {FORMS}"));
        }
        if let Ok(at) = stored.parse() {
            return Ok(Self::Once(at));
        }
        // Programs disagree on whether a sixth field comes first or last.
        if words.len() != 5 && !(words.len() == 1 && lower.starts_with('@')) {
            return Err(format!("`{shown}` is not a schedule; {FORMS}"));
        }
        // A job with fixed times runs once when clocks skip or repeat them, as in Vixie cron.
        let parser =
            CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true);
        match parser.build().parse(&lower) {
            Ok(cron) => Ok(Self::Cron(lower, Box::new(cron))),
            Err(error) => Err(format!("`{shown}` is not a schedule ({error}); {FORMS}")),
        }
    }
}

impl From<Schedule> for String {
    fn from(schedule: Schedule) -> Self {
        schedule.to_string()
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(at) => write!(f, "{at}"),
            Self::Every(seconds) => write!(f, "every {}", spell_seconds(seconds.get())),
            Self::Cron(expression, _) => f.write_str(expression),
        }
    }
}

impl Zone {
    /// The zone called `name`, or else the user's. The user's is stored by name, because the
    /// process that runs the job may have another `TZ`.
    pub fn choose(name: Option<&str>, env: &Environment) -> Result<Self, String> {
        if let Some(name) = name {
            let zone = TimeZone::get(name.trim()).map_err(|_| unknown_zone(name))?;
            return Ok(Self(Some(zone.iana_name().unwrap_or(name).to_owned())));
        }
        let tz = env.var("TZ");
        let zone = TimeZone::try_system_with_tz_env(tz.map(str::as_bytes)).ok();
        let name = zone.as_ref().and_then(TimeZone::iana_name);
        let rule = tz.filter(|rule| TimeZone::posix(rule).is_ok());
        Ok(Self(name.or(rule).map(str::to_owned)))
    }

    /// A time as this zone's clocks show it.
    pub fn show(&self, time: Timestamp) -> String {
        let local = time.to_zoned_datetime(self.rules().unwrap_or(TimeZone::UTC));
        local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }

    pub fn name(&self) -> &str {
        self.0.as_deref().unwrap_or("this machine's time")
    }

    fn rules(&self) -> Result<TimeZone, String> {
        match &self.0 {
            Some(name) => TimeZone::get(name)
                .or_else(|_| TimeZone::posix(name))
                .map_err(|_| unknown_zone(name)),
            None => Ok(TimeZone::try_system_with_tz_env(None).unwrap_or(TimeZone::UTC)),
        }
    }
}

/// Reads a time such as `9:00` or `at 09:00:00`, which would otherwise pass for a delay of nine
/// hours.
fn time_of_day(typed: &str) -> Result<Option<Time>, String> {
    let clock = typed.strip_prefix("at ").unwrap_or(typed).trim();
    if !clock.contains(':') || !clock.chars().all(|c| c.is_ascii_digit() || ":.".contains(c)) {
        return Ok(None);
    }
    let time = Time::strptime("%H:%M:%S", clock).or_else(|_| Time::strptime("%H:%M", clock));
    let shown = text::one_line(typed, 80);
    time.map(Some).map_err(|_| format!("`{shown}` is not a time of day; {FORMS}"))
}

/// When the zone's clocks next show `time`.
fn next_showing(time: Time, rules: &TimeZone, now: Timestamp) -> Result<Timestamp, jiff::Error> {
    let today = rules.to_datetime(now).date();
    let at = rules.to_timestamp(today.to_datetime(time))?;
    if now.duration_since(at) <= GRACE {
        return Ok(at);
    }
    rules.to_timestamp(today.tomorrow()?.to_datetime(time))
}

/// A length of time such as `90s`, `1h30m` or `2 days`. A day is 24 hours.
pub fn parse_seconds(typed: &str) -> Result<NonZero<u32>, String> {
    let span = typed.trim().to_lowercase().parse::<Span>();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let seconds = length.ok().and_then(|length| u32::try_from(length.as_secs()).ok());
    seconds.and_then(NonZero::new).ok_or_else(|| {
        let typed = text::one_line(typed, 80);
        format!(
            "`{typed}` is not a length of time; give a second or more, as in 90s, 30m, 2h or 1d"
        )
    })
}

pub fn spell_seconds(seconds: u32) -> String {
    let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')].into_iter();
    let mut whole = units.filter(|(size, _)| seconds >= *size && seconds.is_multiple_of(*size));
    let (size, unit) = whole.next().unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

fn unknown_zone(name: &str) -> String {
    let name = text::one_line(name, 80);
    format!(
        "`{name}` is not a time zone that this machine knows; use a name such as Europe/Paris or UTC"
    )
}
