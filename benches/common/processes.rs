//! An agent's process tree: its peak memory and its end.

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::lock;

const INTERVAL: Duration = Duration::from_millis(20);
const GRACE: Duration = Duration::from_secs(3);
/// Between fork and exec a child shows its parent's memory as its own. One that stays so for
/// longer than this is a worker, and counts.
const LONGEST_SPAWN: Duration = Duration::from_millis(500);
const FORKED_WITHOUT_EXEC: u64 = 0x40;

/// The benchmark has a process namespace to itself and runs one agent at a time, so the tree is
/// every process that appears after the watch begins, daemons included.
pub struct Tree(Arc<Mutex<Watch>>);

struct Watch {
    earlier: HashSet<u32>,
    first_seen: HashMap<u32, Instant>,
    peak_kib: u64,
}

struct Process {
    id: u32,
    has_own_program: bool,
    resident_kib: u64,
    peak_kib: u64,
}

impl Tree {
    pub fn watch() -> Self {
        let watch = Arc::new(Mutex::new(Watch {
            earlier: ids().collect(),
            first_seen: HashMap::new(),
            peak_kib: 0,
        }));
        let sampled = Arc::downgrade(&watch);
        thread::spawn(move || {
            loop {
                thread::sleep(INTERVAL);
                match sampled.upgrade() {
                    Some(watch) => lock(&watch).sample(),
                    None => break,
                }
            }
        });
        Self(watch)
    }

    pub fn peak_mib(&self) -> f64 {
        let mut watch = lock(&self.0);
        watch.sample();
        watch.peak_kib as f64 / 1024.0
    }

    /// Waits for the tree to end by itself, then asks it to, then makes it.
    pub fn end(&self) {
        let watch = lock(&self.0);
        for signal in ["TERM", "KILL"] {
            let deadline = Instant::now() + GRACE;
            while !watch.members().is_empty() && Instant::now() < deadline {
                thread::sleep(INTERVAL);
            }
            for process in watch.members() {
                let kill = format!("kill -s {signal} {}", process.id);
                let _ = Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status();
            }
        }
    }
}

impl Watch {
    fn members(&self) -> Vec<Process> {
        let new = ids().filter(|id| !self.earlier.contains(id));
        new.filter_map(Process::read).collect()
    }

    /// The largest process counts with the kernel's high-water mark, so that a short run's peak
    /// cannot fall between samples. The others count as they are now.
    fn sample(&mut self) {
        let mut members = self.members();
        members.retain(|process| {
            let seen = self.first_seen.entry(process.id).or_insert_with(Instant::now);
            process.has_own_program || seen.elapsed() > LONGEST_SPAWN
        });
        members.sort_by_key(|process| process.peak_kib);
        let largest = members.pop().map_or(0, |process| process.peak_kib);
        let others: u64 = members.iter().map(|process| process.resident_kib).sum();
        self.peak_kib = self.peak_kib.max(largest + others);
    }
}

impl Process {
    /// `None` if it has ended.
    fn read(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (_, after_name) = stat.rsplit_once(')')?;
        let flags: u64 = after_name.split_whitespace().nth(6)?.parse().ok()?;
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        let kib = |key| status.split_once(key)?.1.split_whitespace().next()?.parse().ok();
        Some(Self {
            id,
            has_own_program: flags & FORKED_WITHOUT_EXEC == 0,
            resident_kib: kib("VmRSS:")?,
            peak_kib: kib("VmHWM:")?,
        })
    }
}

fn ids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
