mod histories;
mod property;
mod store;
mod undo;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::*;

/// A project, a folder outside it and a store, side by side.
struct World {
    _temp: TempDir,
    top: PathBuf,
    project: PathBuf,
    checkpoints: Checkpoints,
}

impl World {
    fn new(setup: &str) -> Self {
        let temp = TempDir::new().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let project = top.join("project");
        fs::create_dir(&project).unwrap();
        fs::create_dir(top.join("outside")).unwrap();
        let world = Self { _temp: temp, checkpoints: open(&top), top, project };
        world.run(setup);
        world
    }

    fn run(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.project);
        assert!(shell.status().unwrap().success(), "{script}");
    }

    fn try_snapshot(&self) -> Result<Snapshot, String> {
        let roots = [self.project.clone()];
        self.checkpoints.snapshot(&roots, &[], &CancellationToken::new())
    }

    fn record(&self, action: impl FnOnce()) -> Vec<Change> {
        let before = self.try_snapshot().unwrap();
        action();
        self.changes_since(before)
    }

    /// The changes come back by way of JSON, as they do from a session log.
    fn changes_since(&self, before: Snapshot) -> Vec<Change> {
        let activity = self.checkpoints.announce(Reach::Within(before.roots.clone()));
        let changes = self.checkpoints.work_since(before, activity, &[]).unwrap().changes;
        serde_json::from_str(&serde_json::to_string(&changes).unwrap()).unwrap()
    }

    fn step(&self, script: &str) -> Vec<Change> {
        self.record(|| self.run(script))
    }

    fn revert(&self, changes: &[Change]) -> Reverted {
        revert(&self.checkpoints, changes, &HashSet::new())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap()
    }

    /// Everything in and beside the project, read without the code under test.
    fn contents(&self) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        let mut pending = vec![self.project.clone(), self.top.join("outside")];
        while let Some(path) = pending.pop() {
            let Ok(metadata) = fs::symlink_metadata(&path) else {
                continue;
            };
            let mut text = format!("{:o} ", metadata.permissions().mode());
            if metadata.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|e| e.unwrap().path()));
            } else if metadata.is_symlink() {
                text += &format!("{:?}", fs::read_link(&path).unwrap());
            } else if metadata.is_file() {
                text += &blake3::hash(&fs::read(&path).unwrap()).to_hex()[..8];
            }
            found.insert(path.strip_prefix(&self.top).unwrap().into(), text);
        }
        found
    }

    /// Waits until the file system's clock has moved on from every file's last change.
    fn settle(&self) {
        let now = || platform::nanoseconds(SystemTime::now());
        let written = now() | 1;
        let tree = || Tree { folders: HashMap::new(), started: now() };
        while !tree().began_after(written) {
            std::thread::yield_now();
        }
    }
}

fn open(top: &Path) -> Checkpoints {
    let limits =
        CheckpointsTable { max_store_mb: 4, max_file_mb: 1, ..CheckpointsTable::default() };
    Checkpoints::new(top.join("store"), &limits, vec![top.join("project/own")])
}

/// Takes the changes back one by one, with no regard to what else their calls did.
fn revert(checkpoints: &Checkpoints, changes: &[Change], unsaved: &HashSet<PathBuf>) -> Reverted {
    let recorded = Recorded { changes: changes.to_vec(), ..Recorded::default() };
    let work = Work { calls: vec![CallWork { recorded, is_edit: true }], ..Work::default() };
    checkpoints.apply(&checkpoints.plan(&work, unsaved).unwrap(), |_| {}).unwrap()
}
