//! Random work by an agent and a user, judged by listings that the code under test has no part in.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

type Contents = BTreeMap<PathBuf, String>;

const PATHS: &[&str] = &["a", "b", "c", ".d", "a/x", "a/y", "b/x", "a/x/z", "e f/é"];

#[derive(Clone, Debug)]
enum Action {
    Write(u8),
    Remove,
    MakeFolder,
    Chmod(u32),
    Link(&'static str),
    Move(&'static str),
}

fn actions(most: usize) -> impl Strategy<Value = Vec<(&'static str, Action)>> {
    let action = prop_oneof![
        4 => any::<u8>().prop_map(Action::Write),
        2 => Just(Action::Remove),
        1 => Just(Action::MakeFolder),
        1 => select(&[0o700, 0o755]).prop_map(Action::Chmod),
        1 => select(&["../outside", "a", "nowhere"]).prop_map(Action::Link),
        2 => select(PATHS).prop_map(Action::Move),
    ];
    vec((select(PATHS), action), 0..=most)
}

/// An action that does not fit the files as they are does nothing.
fn perform(world: &World, actions: &[(&str, Action)]) {
    let make_way = |name: &str| {
        let path = world.project.join(name);
        let is_direct = !path.ancestors().skip(1).any(Path::is_symlink);
        (is_direct && fs::create_dir_all(path.parent()?).is_ok()).then_some(path)
    };
    let remove = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    for (name, action) in actions {
        let Some(path) = make_way(name) else { continue };
        let _ = match action {
            Action::Write(byte) if path.is_symlink() || path.is_dir() => {
                remove(&path).and_then(|()| fs::write(&path, [*byte]))
            }
            Action::Write(byte) => fs::write(&path, [*byte]),
            Action::Remove => remove(&path),
            Action::MakeFolder => fs::create_dir(&path),
            Action::Chmod(_) if path.is_symlink() => continue,
            Action::Chmod(mode) => fs::set_permissions(&path, fs::Permissions::from_mode(*mode)),
            Action::Link(target) => remove(&path).and_then(|()| symlink(target, &path)),
            Action::Move(to) => make_way(to).map_or(Ok(()), |to| fs::rename(&path, to)),
        };
    }
}

fn differing(old: &Contents, new: &Contents) -> BTreeSet<PathBuf> {
    let paths = old.keys().chain(new.keys());
    paths.filter(|p| old.get(*p) != new.get(*p)).cloned().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn undo_takes_back_the_agents_work_alone(
        setup in actions(10),
        steps in vec((actions(4), actions(1)), 1..5),
    ) {
        let world = World::new("");
        perform(&world, &setup);
        // The files as they would be without the agent: the start, and the user's last word.
        let mut expected = world.contents();
        let mut changes = Vec::new();
        let (mut by_agent, mut by_user) = (BTreeSet::new(), BTreeSet::new());
        for (agent, user) in &steps {
            let before = world.contents();
            changes.extend(world.record(|| perform(&world, agent)));
            let between = world.contents();
            by_agent.extend(differing(&before, &between));
            perform(&world, user);
            let after = world.contents();
            for path in differing(&between, &after) {
                expected.remove(&path);
                expected.extend(after.get(&path).map(|state| (path.clone(), state.clone())));
                by_user.insert(path);
            }
        }
        let left = world.contents();

        let undone = world.revert(&changes);
        let reported: BTreeSet<_> = (undone.conflicts.iter())
            .map(|conflict| conflict.path.strip_prefix(&world.top).unwrap().to_owned())
            .collect();
        let related = |a: &PathBuf, b: &PathBuf| a.starts_with(b) || b.starts_with(a);
        let overlap = by_user.iter().any(|u| by_agent.iter().any(|a| related(u, a)));
        prop_assert!(overlap || reported.is_empty(), "{undone:?}");
        prop_assert!(reported.is_subset(&by_agent), "{undone:?}");
        let now = world.contents();
        for path in differing(&expected, &now) {
            // Whatever is not as expected was reported, and left as it was unless the user needs it
            // as a folder or did away with a folder above it.
            prop_assert!(reported.contains(&path), "{path:?} {undone:?}");
            let is_inside = |mine: &&PathBuf| **mine != path && mine.starts_with(&path);
            let is_needed = by_user.iter().filter(is_inside).any(|mine| now.contains_key(mine));
            let is_orphan = !now.contains_key(&path)
                && path.ancestors().skip(1).any(|folder| by_user.contains(folder));
            let is_untouched = now.get(&path) == left.get(&path);
            prop_assert!(is_untouched || is_needed || is_orphan, "{path:?} {undone:?}");
        }

        let redone = world.revert(&undone.applied);
        prop_assert_eq!(redone.conflicts, []);
        prop_assert_eq!(world.contents(), left);
    }
}
