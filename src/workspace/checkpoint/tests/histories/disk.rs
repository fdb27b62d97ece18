//! The files of a history, and the things that commands do to them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

/// The histories' checkpoints keep no copy of a larger file.
pub const HUGE_BYTES: usize = 400;

const NAMES: [&str; 11] = [
    "project/a",
    "project/b",
    "project/c",
    "project/d/a",
    "project/d/b",
    "project/e/a",
    "project/x.private",
    "project/y.private",
    "project/d/x.private",
    "project/private/a",
    "outside/a",
];
const FOLDERS: [&str; 3] = ["project/d", "project/e", "project/private"];

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// SplitMix64, so that a seed means the same history with every version of every crate.
pub struct Dice(pub u64);

pub struct Disk {
    _temp: TempDir,
    pub top: PathBuf,
    pub project: PathBuf,
    last_line: u32,
}

/// One that does not fit the files as they are does nothing.
#[derive(Debug)]
pub enum Command {
    Write(PathBuf),
    Append(PathBuf),
    MakeHuge(PathBuf),
    Remove(PathBuf),
    Move(PathBuf, PathBuf),
    Copy(PathBuf, PathBuf),
    /// Adds the first to the second in a form that no hash recognises, and removes the first.
    Compress(PathBuf, PathBuf),
    /// As `sed -i` does, with a new file.
    Rewrite(PathBuf),
    Commit,
    Checkout,
}

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) as usize % bound
    }
}

impl Command {
    pub fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Write(path)
            | Self::Append(path)
            | Self::MakeHuge(path)
            | Self::Remove(path)
            | Self::Rewrite(path) => vec![path.clone()],
            Self::Move(from, to) | Self::Copy(from, to) | Self::Compress(from, to) => {
                vec![from.clone(), to.clone()]
            }
            Self::Commit | Self::Checkout => Vec::new(),
        }
    }
}

impl Disk {
    pub fn new(dice: &mut Dice) -> Self {
        let temp = TempDir::new().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let mut disk = Self { _temp: temp, project: top.join("project"), top, last_line: 0 };
        fs::create_dir(disk.top.join("outside")).unwrap();
        disk.write(&disk.project.join(".gitignore"), b"*private\n");
        disk.write(&disk.project.join(".git/HEAD"), b"ref: refs/heads/main\n");
        for name in NAMES {
            match dice.below(6) {
                0 => disk.run(&Command::MakeHuge(disk.top.join(name))),
                1..=3 => disk.run(&Command::Write(disk.top.join(name))),
                _ => {}
            }
        }
        disk
    }

    pub fn pick(&self, dice: &mut Dice) -> PathBuf {
        self.top.join(NAMES[dice.below(NAMES.len())])
    }

    pub fn random_command(&self, dice: &mut Dice) -> Command {
        let (one, other) = (self.pick(dice), self.pick(dice));
        let [folder, other_folder] =
            [(); 2].map(|()| self.top.join(FOLDERS[dice.below(FOLDERS.len())]));
        match dice.below(16) {
            0 => Command::Write(one),
            1..=2 => Command::Append(one),
            3 => Command::MakeHuge(one),
            4 => Command::Remove(one),
            5 => Command::Remove(folder),
            6..=7 => Command::Move(one, other),
            8 => Command::Move(folder, other_folder),
            9..=10 => Command::Copy(one, other),
            11..=12 => Command::Compress(one, other),
            13 => Command::Rewrite(one),
            14 => Command::Commit,
            _ => Command::Checkout,
        }
    }

    pub fn run(&mut self, command: &Command) {
        let line = self.new_line();
        let read = |path: &Path| fs::read(path).unwrap_or_default();
        match command {
            Command::Write(path) => self.write(path, &line),
            Command::Append(path) => self.write(path, &[read(path), line].concat()),
            Command::MakeHuge(path) => {
                self.write(path, &[read(path), line, vec![b'\n'; HUGE_BYTES]].concat())
            }
            Command::Remove(path) => {
                drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)))
            }
            Command::Move(from, to) if from.exists() => {
                drop(fs::create_dir_all(to.parent().unwrap()).and_then(|()| fs::rename(from, to)))
            }
            Command::Copy(from, to) if from.exists() => self.write(to, &read(from)),
            Command::Compress(from, to) if from.exists() && from != to => {
                let packed: String =
                    lines_in([&read(from)]).iter().map(|line| format!("z{line}\n")).collect();
                self.write(to, &[read(to), packed.into_bytes()].concat());
                fs::remove_file(from).unwrap();
            }
            Command::Rewrite(path) if path.exists() => {
                let next = path.with_extension("next");
                self.write(&next, &[read(path), line].concat());
                fs::rename(next, path).unwrap();
            }
            Command::Commit => self.write(
                &self.project.join(".git/HEAD"),
                format!("{:040}\n", self.last_line).as_bytes(),
            ),
            Command::Checkout => {
                self.write(
                    &self.project.join(".git/HEAD"),
                    format!("ref: refs/heads/b{}\n", self.last_line).as_bytes(),
                );
                self.write(&self.project.join("c"), &line);
            }
            Command::Move(..) | Command::Copy(..) | Command::Compress(..) | Command::Rewrite(_) => {
            }
        }
    }

    pub fn new_line(&mut self) -> Vec<u8> {
        self.last_line += 1;
        format!("{}\n", self.last_line).into_bytes()
    }

    /// A history runs within a few ticks of the file system's clock, so each file gets the exact time.
    pub fn write(&self, path: &Path, bytes: &[u8]) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        for written in path.ancestors().take(2) {
            fs::File::open(written).unwrap().set_modified(SystemTime::now()).unwrap();
        }
    }

    pub fn files(&self) -> Files {
        let mut files = Files::new();
        let mut pending = vec![self.project.clone(), self.top.join("outside")];
        while let Some(path) = pending.pop() {
            if path.ends_with(".git") || path.ends_with(".gitignore") {
                continue;
            }
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => drop(files.insert(path.clone(), fs::read(&path).unwrap())),
            }
        }
        files
    }
}

/// The numbered lines in these texts, compressed or not.
pub fn lines_in<'a>(texts: impl IntoIterator<Item = &'a Vec<u8>>) -> BTreeSet<u32> {
    let lines = texts.into_iter().flat_map(|text| str::from_utf8(text).unwrap().lines());
    lines.filter_map(|line| line.trim_start_matches('z').parse().ok()).collect()
}
