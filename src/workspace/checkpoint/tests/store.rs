use std::time::Duration;

use super::*;

const MONTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);

fn object(world: &World, content: &[u8]) -> PathBuf {
    let hex = blake3::hash(content).to_hex();
    let objects = world.top.join("store/objects");
    objects.join(&hex[..2]).join(&hex[2..])
}

#[test]
fn catches_edits_that_keep_size_and_time() {
    let world = World::new("printf 00 > a");
    let path = world.project.join("a");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    for round in 10..100 {
        if round == 50 {
            world.settle();
        }
        let changes = world.record(|| {
            fs::write(&path, round.to_string()).unwrap();
            fs::File::open(&path).unwrap().set_modified(modified).unwrap();
        });
        assert_eq!(changes.len(), 1, "round {round}");
    }
}

#[test]
fn a_new_process_reads_only_what_the_cache_lacks() {
    let world = World::new("printf a > a");
    world.settle();
    world.step("");
    // Had the file been read again, its content would be back.
    fs::remove_file(object(&world, b"a")).unwrap();
    let world = World { checkpoints: open(&world.top), ..world };
    world.step("");
    assert!(!object(&world, b"a").exists());

    world.run("for cache in ../store/caches/*; do echo damage >> $cache; done");
    let world = World { checkpoints: open(&world.top), ..world };
    world.step("");
    assert!(object(&world, b"a").exists());
}

#[test]
fn a_cached_hash_does_not_outlive_its_content() {
    let removals: [fn(&World); 3] = [
        |world| open(&world.top).store.prune(SystemTime::now() + MONTH).unwrap(),
        |world| world.run("rm -r ../store"),
        |world| world.run("rm -r ../store/objects"),
    ];
    for remove in removals {
        let world = World::new("printf a > a");
        world.settle();
        world.step("");
        remove(&world);
        assert!(!object(&world, b"a").exists());
        assert_eq!(world.revert(&world.step("rm a")).conflicts, []);
        assert_eq!(world.read("a"), "a");
    }
}

#[test]
fn nothing_is_pruned_during_a_step() {
    let world = World::new("printf a > a");
    let changes = world.record(|| {
        world.run("rm a");
        open(&world.top).store.prune(SystemTime::now() + MONTH).unwrap();
    });
    assert_eq!(world.revert(&changes).conflicts, []);
    assert_eq!(world.read("a"), "a");
}

#[test]
fn expired_or_damaged_content_is_never_restored() {
    let world = World::new("printf a > a; printf b > b");
    let changes = world.step("printf 1 > a; printf 2 > b");
    fs::write(object(&world, b"a"), "x").unwrap();
    fs::remove_file(object(&world, b"b")).unwrap();
    let undone = world.revert(&changes);
    assert_eq!((undone.applied.len(), undone.conflicts.len()), (0, 2));
    assert_eq!([world.read("a"), world.read("b")], ["1", "2"]);
    let diff = world.checkpoints.diff(&changes, &world.project);
    assert_eq!(diff.matches("the content has expired").count(), 2);
}

#[test]
fn pruning_drops_the_least_recently_used_and_what_a_crash_left() {
    let world = World::new("");
    let store = &world.checkpoints.store;
    let contents = [0, 1, 2, 3, 4, 5].map(|byte| vec![byte; 1_000_000]);
    for (minutes, content) in (1..7).rev().zip(&contents) {
        store.put(content).unwrap();
        let used = SystemTime::now() - Duration::from_secs(60 * minutes);
        let file = fs::File::open(object(&world, content)).unwrap();
        file.set_modified(used).unwrap();
    }
    store.touch(&blake3::hash(&contents[0]));
    world.run("touch ../store/tmp/left");
    world.checkpoints.prune().unwrap();
    let kept = contents.map(|content| object(&world, &content).exists());
    assert_eq!(kept, [true, false, false, false, true, true]);
    assert!(!world.top.join("store/tmp/left").exists());

    world.run("touch ../store/tmp/left");
    open(&world.top).prune().unwrap();
    assert!(world.top.join("store/tmp/left").exists(), "too soon to prune again");
}

#[test]
fn the_store_is_for_its_owner_alone() {
    let world = World::new("echo a > a");
    world.settle();
    world.step("echo b > a");
    world.checkpoints.prune().unwrap();
    let walk = ignore::WalkBuilder::new(world.top.join("store")).standard_filters(false).build();
    let modes: HashSet<_> = walk.map(|e| platform::mode(&e.unwrap().metadata().unwrap())).collect();
    assert_eq!(modes, [0o700, 0o600].into());
}

#[test]
fn sessions_share_a_store_while_it_is_pruned() {
    let shared = World::new("");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let world = World { checkpoints: open(&shared.top), ..World::new("printf a > a") };
                for round in 0..20 {
                    // Stands in for the age that protects a real step's content.
                    let lease = world.checkpoints.store.lease().unwrap();
                    let write = || fs::write(world.project.join("a"), round.to_string()).unwrap();
                    assert_eq!(world.revert(&world.record(write)).conflicts, []);
                    assert_eq!(world.read("a"), "a");
                    drop(lease);
                    world.checkpoints.store.prune(SystemTime::now() + MONTH).unwrap();
                }
            });
        }
    });
}

#[test]
fn refusals_name_their_cause() {
    let refusal = |world: &World| world.try_snapshot().err().unwrap();
    assert!(refusal(&World::new("touch ../store")).contains("cannot write checkpoints to"));

    let world = World::new("for name in a b c d e; do head -c 1000000 /dev/zero > $name; done");
    assert!(refusal(&world).contains("too big"));
    assert!(!object(&world, &vec![0; 1_000_000]).exists());
    world.run("rm *");
    assert!(refusal(&world).contains("too big"), "it is remembered");
    world.checkpoints.forget_refusals();
    assert!(world.try_snapshot().is_ok());

    let world = World::new("touch a");
    let (roots, cancel) = ([world.project.clone()], CancellationToken::new());
    cancel.cancel();
    let cancelled = world.checkpoints.snapshot(&roots, &[], &cancel).err().unwrap();
    assert!(cancelled.contains("cancelled") && world.try_snapshot().is_ok());
}

#[test]
fn a_flood_of_new_files_does_not_hide_damage_to_old_ones() {
    let mut world = World::new("printf a > a");
    world.checkpoints.bounds.entries = 10;
    let changes = world.step("rm a; mkdir flood; cd flood; touch $(seq 20)");
    assert_eq!(world.revert(&changes).conflicts, []);
    assert_eq!(world.read("a"), "a");
}

#[test]
fn a_wide_tree_is_scanned_whole() {
    let world = World::new("mkdir $(seq 100); for d in *; do echo $d > $d/f; done");
    let original = world.contents();
    let changes = world.step("rm -r *");
    assert_eq!(changes.len(), 200);
    world.revert(&changes);
    assert_eq!(world.contents(), original);
}
