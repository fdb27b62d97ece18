//! Random histories of two sessions and a user, judged by an oracle that reads the disk itself.
//!
//! Every piece of content is a numbered line. An undo must leave on disk each line that was there,
//! unless the undone turns wrote it, somebody else has destroyed a copy of it, or a command wrote
//! over it in place. Even those lines must stay recoverable.
//! `TALARIA_HISTORIES` says how many histories to run.

mod disk;

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

use self::disk::{Command, Dice, Disk, Files, HUGE_BYTES, lines_in};
use super::*;

const QUICK_SHARE: u64 = 150;
/// In these, two sessions' commands write to one file at once.
const RARE_SEEDS: [u64; 4] = [5549, 5870, 7824, 8324];
const MAX_FAILURES_SHOWN: usize = 8;

struct History {
    dice: Dice,
    disk: Disk,
    sessions: [Session; 2],
    /// What happened, for whoever must find out why a check failed.
    story: Vec<String>,
}

struct Session {
    checkpoints: Checkpoints,
    turns: Vec<Turn>,
    redoable: Vec<(Vec<Turn>, Vec<Change>)>,
    /// The work of every call, undone or not.
    all_calls: Vec<Recorded>,
    /// The lines of which somebody else has destroyed a copy.
    released: BTreeSet<u32>,
}

#[derive(Default)]
struct Turn {
    /// Each is a place in `all_calls`, and whether the call is an edit.
    calls: Vec<(usize, bool)>,
    first_call: usize,
    written_lines: BTreeSet<u32>,
    /// What each path that it changed had before.
    originals: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// Where HEAD was before its first call that moved it.
    head_before_move: Option<Head>,
}

#[test]
fn no_content_is_lost_and_no_report_is_false() {
    let count =
        std::env::var("TALARIA_HISTORIES").map_or(QUICK_SHARE, |count| count.parse().unwrap());
    let failure = |seed| {
        let mut history = History::new(seed);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| history.run()));
        outcome.is_err().then(|| format!("history {seed}:\n{}", history.story.join("\n")))
    };
    let failures: Vec<_> = RARE_SEEDS
        .into_iter()
        .chain(0..count)
        .filter_map(failure)
        .take(MAX_FAILURES_SHOWN)
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

impl History {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let disk = Disk::new(&mut dice);
        let sessions = [(); 2].map(|()| {
            let mut checkpoints = open(&disk.top);
            checkpoints.bounds.file_bytes = HUGE_BYTES as u64;
            Session {
                checkpoints,
                turns: Vec::new(),
                redoable: Vec::new(),
                all_calls: Vec::new(),
                released: BTreeSet::new(),
            }
        });
        Self { story: vec![format!("{:?}", disk.files().keys())], dice, disk, sessions }
    }

    fn run(&mut self) {
        for _ in 0..4 + self.dice.below(8) {
            let who = usize::from(self.dice.below(4) == 0);
            match self.dice.below(10) {
                0..=3 => self.turn(who),
                4 => self.user_saves(None),
                5..=6 => self.undo(who, 1),
                7 => {
                    let turns = 1 + self.dice.below(3);
                    self.undo(who, turns);
                }
                _ => self.redo(who),
            }
        }
        self.undo(0, usize::MAX);
    }

    fn turn(&mut self, who: usize) {
        self.begin_turn(who);
        for _ in 0..=self.dice.below(3) {
            match self.dice.below(7) {
                0..=1 => self.edit(who),
                2 => self.user_saves(None),
                _ => self.command(who, true),
            }
        }
    }

    fn begin_turn(&mut self, who: usize) {
        self.story.push(format!("{who}: new turn"));
        let session = &mut self.sessions[who];
        session.redoable.clear();
        session.turns.push(Turn { first_call: session.all_calls.len(), ..Turn::default() });
    }

    fn user_saves(&mut self, avoiding: Option<&[PathBuf]>) {
        let path = self.disk.pick(&mut self.dice);
        if avoiding.is_some_and(|paths| paths.iter().any(|busy| path.starts_with(busy))) {
            return;
        }
        let command =
            if self.dice.below(3) == 0 { Command::Write(path) } else { Command::Append(path) };
        self.story.push(format!("user: {command:?}"));
        let before = self.disk.files();
        self.disk.run(&command);
        self.release(&before, &[0, 1]);
    }

    fn edit(&mut self, who: usize) {
        let path = self.disk.pick(&mut self.dice);
        self.story.push(format!("{who}: edit {path:?}"));
        let before = self.disk.files();
        let old = before.get(&path).map(Vec::as_slice);
        let new = [old.unwrap_or_default(), &self.disk.new_line()].concat();
        let checkpoints = &self.sessions[who].checkpoints;
        let _activity = checkpoints.announce(Reach::Only(vec![path.clone()]));
        let planned = checkpoints.plan_edit(&path, old, Some(&new)).unwrap();
        self.disk.write(&path, &new);
        let recorded = checkpoints.settle_edit(planned, &[(path, Some(new))].into()).unwrap();
        let turn = self.note_effects(who, &before);
        turn.calls.push((usize::MAX, true));
        self.record(who, recorded);
    }

    /// While it runs, the other session may work, and so may the user where its reach is known.
    fn command(&mut self, who: usize, may_overlap: bool) {
        let commands: Vec<_> =
            (0..=self.dice.below(2)).map(|_| self.disk.random_command(&mut self.dice)).collect();
        let named: Vec<_> = commands.iter().flat_map(Command::paths).collect();
        let is_bounded = self.dice.below(2) == 0
            && !commands.iter().any(|command| matches!(command, Command::Checkout));
        self.story.push(format!("{who}: begins {commands:?}, bounded: {is_bounded}"));
        let roots = vec![self.disk.project.clone()];
        let checkpoints = &self.sessions[who].checkpoints;
        let activity = checkpoints.announce(if is_bounded {
            Reach::Only(named.clone())
        } else {
            Reach::Within(roots.clone())
        });
        let snapshot = checkpoints.snapshot(&roots, &named, &CancellationToken::new()).unwrap();

        let (before, head) = (self.disk.files(), Head::read(&self.disk.project));
        commands.iter().for_each(|command| self.disk.run(command));
        let has_moved = Head::read(&self.disk.project) != head;
        let turn = self.note_effects(who, &before);
        turn.head_before_move = turn.head_before_move.take().or(head.filter(|_| has_moved));
        turn.calls.push((usize::MAX, false));
        match self.dice.below(8) {
            0 if may_overlap => {
                self.begin_turn(1 - who);
                self.edit(1 - who);
            }
            1 if may_overlap => {
                self.begin_turn(1 - who);
                self.command(1 - who, false);
            }
            2 if may_overlap && is_bounded => self.user_saves(Some(&named)),
            _ => {}
        }
        self.story.push(format!("{who}: ends"));
        self.release_overwritten(who, &before);
        let recorded = self.sessions[who].checkpoints.work_since(snapshot, activity, &[]).unwrap();
        self.record(who, recorded);
    }

    fn note_effects(&mut self, who: usize, before: &Files) -> &mut Turn {
        self.release(before, &[1 - who]);
        let after = self.disk.files();
        let turn = self.sessions[who].turns.last_mut().unwrap();
        turn.written_lines.extend(&lines_in(after.values()) - &lines_in(before.values()));
        for path in differing(before, &after) {
            turn.originals.entry(path.clone()).or_insert(before.get(&path).cloned());
        }
        turn
    }

    /// The record comes back by way of JSON, as it does from a session log.
    fn record(&mut self, who: usize, recorded: Recorded) {
        let session = &mut self.sessions[who];
        session.turns.last_mut().unwrap().calls.last_mut().unwrap().0 = session.all_calls.len();
        session
            .all_calls
            .push(serde_json::from_value(serde_json::to_value(recorded).unwrap()).unwrap());
    }

    /// Notes, for the `bystanders`, which lines have gone from a path since `before`.
    fn release(&mut self, before: &Files, bystanders: &[usize]) {
        let after = self.disk.files();
        for (path, old) in before {
            let gone = &lines_in([old]) - &lines_in(after.get(path));
            bystanders.iter().for_each(|&who| self.sessions[who].released.extend(&gone));
        }
    }

    /// A file without a copy that shrinks is known to have lost something, so it releases nothing.
    fn release_overwritten(&mut self, who: usize, before: &Files) {
        for (path, new) in self.disk.files() {
            let Some(old) = before.get(&path) else { continue };
            let has_copy = old.len() <= HUGE_BYTES
                && path.starts_with(&self.disk.project)
                && !path.to_string_lossy().contains("private");
            if has_copy || new.len() >= old.len() {
                self.sessions[who].released.extend(&lines_in([old]) - &lines_in([&new]));
            }
        }
    }

    fn undo(&mut self, who: usize, count: usize) {
        let session = &mut self.sessions[who];
        let turns = session.turns.split_off(session.turns.len().saturating_sub(count));
        let Some(first) = turns.first() else { return };
        self.story.push(format!("{who}: undoes {} turns", turns.len()));
        let places: BTreeMap<_, _> = turns.iter().flat_map(|turn| turn.calls.clone()).collect();
        let calls = places.iter().map(|(&place, &is_edit)| CallWork {
            recorded: session.all_calls[place].clone(),
            is_edit,
        });
        let undone =
            (first.first_call..session.all_calls.len()).filter(|place| !places.contains_key(place));
        let work = Work {
            calls: calls.collect(),
            undone_calls: undone.map(|place| session.all_calls[place].clone()).collect(),
            read: HashSet::new(),
        };

        let before = self.disk.files();
        let Some(reverted) = self.revert(who, &work) else {
            return self.sessions[who].turns.extend(turns);
        };
        let after = self.disk.files();
        let mut lost = &lines_in(before.values()) - &lines_in(after.values());
        lost.retain(|line| {
            !self.sessions[who].released.contains(line)
                && !turns.iter().any(|turn| turn.written_lines.contains(line))
        });
        assert_eq!(lost, BTreeSet::new(), "lines were lost: {reverted:?}");

        let gaps: Vec<_> = work
            .calls
            .iter()
            .flat_map(|call| &call.recorded.gaps)
            .filter(|gap| gap.fate != Fate::Written)
            .collect();
        let arrivals = gaps
            .iter()
            .filter_map(|gap| if let Fate::Moved(place) = &gap.fate { Some(place) } else { None });
        let conflicts = reverted.conflicts.iter().map(|conflict| &conflict.path);
        let reported: Vec<_> =
            gaps.iter().map(|gap| &gap.path).chain(arrivals).chain(conflicts).collect();
        let originals: BTreeMap<_, _> =
            turns.iter().rev().flat_map(|turn| &turn.originals).collect();
        for (path, original) in originals {
            let is_back = after.get(path) == original.as_ref();
            let has_others_work =
                lines_in(after.get(path)) != lines_in(original) && self.has_other_author(who, path);
            assert!(
                is_back || has_others_work || reported.iter().any(|told| path.starts_with(told)),
                "{path:?} is not back, and nothing says so: {reverted:?} {gaps:?}"
            );
        }
        if turns.iter().any(|turn| turn.head_before_move.is_some()) {
            let mut spans = work.calls.iter().flat_map(|call| &call.recorded.heads);
            let first_move = turns.iter().find_map(|turn| turn.head_before_move.as_ref());
            assert!(spans.any(|span| Some(&span.before) == first_move), "HEAD's move is unknown");
        }
        self.sessions[who].redoable.push((turns, reverted.applied));
    }

    /// Whether the story has anyone else at `path`. What they did to it stays, and needs no report.
    fn has_other_author(&self, who: usize, path: &Path) -> bool {
        let (own, name) = (format!("{who}:"), format!("{path:?}"));
        self.story.iter().any(|event| {
            event.contains(&name)
                && (event.starts_with("user")
                    || event.contains(": reverted")
                    || event.contains(": ") && !event.starts_with(&own))
        })
    }

    fn redo(&mut self, who: usize) {
        let Some((turns, applied)) = self.sessions[who].redoable.pop() else { return };
        self.story.push(format!("{who}: redoes"));
        let recorded = Recorded { changes: applied.clone(), ..Recorded::default() };
        let work = Work { calls: vec![CallWork { recorded, is_edit: true }], ..Work::default() };
        let Some(reverted) = self.revert(who, &work) else {
            return self.sessions[who].redoable.push((turns, applied));
        };
        for change in &reverted.applied {
            let is_as_undo_left_it = applied
                .iter()
                .any(|undone| undone.path == change.path && undone.after == change.before);
            assert!(is_as_undo_left_it, "the redo overwrote later work: {change:?}");
        }
        self.sessions[who].turns.extend(turns);
    }

    /// Now and then it is killed part-way, and then finished, or reversed, which gives `None`.
    fn revert(&mut self, who: usize, work: &Work) -> Option<Reverted> {
        let before = self.disk.files();
        let session = &mut self.sessions[who];
        let checkpoints = &session.checkpoints;
        let plan = checkpoints.plan(work, &HashSet::new()).unwrap();
        session.all_calls.push(Recorded {
            gaps: Vec::from_iter(plan.unrestored.clone()),
            ..Recorded::default()
        });
        let plan: Plan = serde_json::from_value(serde_json::to_value(plan).unwrap()).unwrap();
        if self.dice.below(3) == 0 {
            let mut left = self.dice.below(plan.steps.len() + 1);
            self.story.push(format!("{who}: is killed after {left} steps"));
            let die = |_| {
                left = left.checked_sub(1).unwrap_or_else(|| panic::resume_unwind(Box::new(())))
            };
            let _ = panic::catch_unwind(AssertUnwindSafe(|| checkpoints.apply(&plan, die)));
            if self.dice.below(2) == 0 {
                checkpoints.apply(&plan.reversed(), |_| {}).unwrap();
                assert_eq!(self.disk.files(), before, "the reversal is not whole");
                return None;
            }
        }
        let reverted = checkpoints.apply(&plan, |_| {}).unwrap();
        let after = self.disk.files();
        let files =
            reverted.applied.iter().filter(|change| change.before.hash() != change.after.hash());
        assert_eq!(
            files.clone().map(|change| change.path.clone()).collect::<BTreeSet<_>>(),
            differing(&before, &after),
            "the report is false"
        );
        for change in files {
            assert_eq!(
                checkpoints.contents(change),
                [&before, &after].map(|files| files.get(&change.path).cloned()),
                "{change:?} cannot be recovered"
            );
        }
        self.story.push(format!("{who}: reverted {:?}", differing(&before, &after)));
        self.release(&before, &[1 - who]);
        Some(reverted)
    }
}

fn differing(old: &Files, new: &Files) -> BTreeSet<PathBuf> {
    old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).cloned().collect()
}
