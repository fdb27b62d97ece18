//! What commands destroy and where they write, by their text. None is run.

use super::*;

fn project() -> World {
    let world = World::new();
    let files = "dev.db data/raw.csv build/app.bin node_modules/x/index.js sub/__pycache__/b.pyc \
        test.log third/lib/.git/HEAD third/lib/a.c fresh/raw.csv";
    for file in files.split_whitespace().map(|it| world.path(it)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "content\n").unwrap();
    }
    fs::write(world.path(".gitignore"), "*.db\ndata/\nbuild/\n*.log\n").unwrap();
    fs::File::create(world.path("sub/video.mp4")).unwrap().set_len(11 << 20).unwrap();
    symlink("dev.db", world.path("shortcut")).unwrap();
    world
}

#[test]
fn destroying_what_undo_does_not_cover_asks() {
    let world = project();
    let lines = [
        "rm dev.db",
        "rm -f *.db && make",
        "rm -rf data",
        "rm -r third",
        "rm sub/video.mp4",
        "cd data && rm raw.csv",
        "(cd build; rm app.bin); rm dev.db; echo $?",
        "cd missing; rm -f dev.*",
        "sudo /bin/rm -- dev.db",
        "bash -c 'rm dev.db'",
        "bash <<'EOF'\nrm dev.db\nEOF",
        "DB=dev.db; rm \"$DB\"",
        "for f in *.db; do rm $f; done",
        "shred -n 1 dev.db",
        "truncate -s 0 dev.db",
        "dd if=/dev/zero of=dev.db",
        ": > dev.db",
        "echo x > shortcut",
        "date | tee dev.db",
        "cp a.txt dev.db",
        "mv fresh/raw.csv data",
        "cp -r fresh/. data",
        "ln -sf a.txt dev.db",
        "rsync -a --delete odd/ data",
        "find . -name '*.db' -delete",
        "find . -type d -name data -exec rm -rf {} +",
        "find data -type f | xargs rm",
        "git clean -fdx",
        "git -C data clean -fX",
        "git clean -fd",
    ];
    world.check_commands(&world.policy(), lines, "n???y");
}

#[test]
fn removing_build_output_or_covered_files_does_not_ask() {
    let world = project();
    let lines = [
        "rm -rf build node_modules sub/__pycache__ test.log a.txt missing.db",
        "cd build && rm -rf *",
        "cd missing && rm -rf *",
        "mkdir out; cd out; rm -rf *",
        "rm shortcut",
        "rm data",
        "make > test.log 2>&1",
        "echo x >> dev.db",
        "date | tee -a dev.db",
        "cp dev.db backup.db",
        "mv dev.db old.db",
        "cp -n a.txt dev.db",
        "cp a.txt data",
        "cp -r odd/. data",
        "find . -name '*.pyc' -delete",
        "find . -name __pycache__ -type d -prune -exec rm -rf {} +",
        "find . -type d -empty -delete",
        "find . -name '*.csv' -not -path './data/*' -delete",
        "git clean -ndx",
        "git clean -fdx build",
        "git clean -fdx -e '*.db' -e data -e '*.mp4'",
        "git clean -fd -e video.mp4",
        "git commit -m 'rm dev.db'",
        "cat > notes <<'EOF'\nrm dev.db\nEOF",
        "rm -rf /tmp/no-such-scratch",
    ];
    world.check_commands(&world.policy(), lines, "n??yy");
}

#[test]
fn the_question_names_the_file() {
    let world = project();
    let verdict = world.policy().judge(Mode::Auto, &world.command("rm -rf data"));
    assert_eq!(verdict.confinement, Confinement::Workspace);
    let Ruling::Ask { reason: Some(reason), .. } = verdict.ruling else { panic!() };
    assert_eq!(reason, "It destroys data/raw.csv, which /undo could not bring back.");
}

#[test]
fn plain_programs_write_only_where_they_say() {
    let world = project();
    let written = |line| {
        let paths = writes_only(line, &world.path(""), None)?;
        let names = paths.iter().map(|it| it.strip_prefix(world.path("")).unwrap().display());
        Some(names.map(|it| it.to_string()).collect::<Vec<_>>().join(" "))
    };
    for (line, paths) in [
        ("sleep 2; ls | wc -l", ""),
        ("sleep 1 && echo x > new; touch b", "b new"),
        ("cd sub && rm -f *.rs", "sub"),
        ("mkdir -p x/y/z", "x"),
        ("mv a.txt sub", "a.txt sub/a.txt"),
        ("cp a.txt b.txt", "b.txt"),
        ("ln -s b.rs sub/c && chmod +x a.txt", "a.txt sub/b.rs sub/c"),
        ("sed -i 's/a/b/' a.txt", "a.txt"),
        ("gzip dev.db", "dev.db dev.db.gz"),
        ("date | tee shortcut", "dev.db shortcut"),
    ] {
        assert_eq!(written(line).as_deref(), Some(paths), "{line}");
    }
    for line in [
        "make",
        "rm $X",
        "touch a &",
        "sed -i 'w x' a.txt",
        "sed -i.bak s/a/b/ a.txt",
        "cp -t sub a.txt",
    ] {
        assert_eq!(written(line), None, "{line}");
    }
}
