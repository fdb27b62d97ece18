use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;

use tempfile::{TempDir, tempdir};

use super::*;

fn file_with_mode(mode: u32) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("file");
    fs::write(&path, "old text").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    (folder, path)
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

#[track_caller]
fn check(path: &Path, text: &str) {
    write(path, text.as_bytes()).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}

#[test]
fn a_new_file_gets_parents_and_the_usual_mode() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a/b").join("n".repeat(255));
    check(&path, "new");
    check(&path, "newer");
    let plain = folder.path().join("plain");
    fs::write(&plain, "").unwrap();
    assert_eq!(mode(&path), mode(&plain));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn mode_and_owner_stay_and_a_reader_keeps_the_whole_old_text() {
    let (_folder, path) = file_with_mode(0o751);
    if rustix::process::geteuid().is_root() {
        chown(&path, Some(1234), Some(5678)).unwrap();
    }
    let properties = || fs::metadata(&path).map(|m| (m.uid(), m.gid(), m.mode()));
    let (before, reader) = (properties().unwrap(), File::open(&path).unwrap());
    check(&path, "new");
    assert_eq!(properties().unwrap(), before);
    assert_eq!(io::read_to_string(reader).unwrap(), "old text");
}

#[cfg(target_os = "linux")]
#[test]
fn extended_attributes_stay() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let (_folder, path) = file_with_mode(0o644);
    setxattr(&path, "user.note", b"kept", XattrFlags::empty()).unwrap();
    check(&path, "new");
    let mut value = [0; 4];
    getxattr(&path, "user.note", &mut value).unwrap();
    assert_eq!(&value, b"kept");
}

#[test]
fn symbolic_links_are_written_through() {
    let folder = tempdir().unwrap();
    let (first, second) = (folder.path().join("first"), folder.path().join("second"));
    symlink("second", &first).unwrap();
    symlink("missing/target", &second).unwrap();
    check(&first, "through a dangling link");
    check(&first, "again");
    assert!(first.is_symlink() && second.is_symlink());
    assert!(folder.path().join("missing/target").is_file());
}

#[test]
fn hard_links_stay_joined() {
    let (folder, path) = file_with_mode(0o644);
    let other = folder.path().join("other");
    fs::hard_link(&path, &other).unwrap();
    for text in ["a good deal longer", "short", "", "back"] {
        check(&path, text);
        assert_eq!(fs::read_to_string(&other).unwrap(), text);
    }
}

#[test]
fn a_writable_file_in_a_closed_folder_is_written() {
    let (folder, path) = file_with_mode(0o644);
    fs::set_permissions(&folder, Permissions::from_mode(0o555)).unwrap();
    check(&path, "new");
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn refusals_leave_everything_as_it_was() {
    let (folder, path) = file_with_mode(0o444);
    let at = |name| folder.path().join(name);
    let _socket = UnixListener::bind(at("socket")).unwrap();
    symlink("loop", at("loop")).unwrap();
    for (name, reason) in [
        ("file", "read-only"),
        (".", "a folder"),
        ("socket", "not a regular file"),
        ("loop", "symbolic links"),
        ("file/below", "Not a directory"),
        ("absent/", "directory"),
    ] {
        let error = write(&at(name), b"new").unwrap_err().to_string();
        assert!(error.contains(reason), "{name}: {error}");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), "old text");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn private_files_are_for_the_owner_alone() {
    let (folder, loose) = file_with_mode(0o644);
    let nested = folder.path().join("home/keys");
    for path in [&loose, &nested] {
        write_private(path, b"key").unwrap();
        assert_eq!((mode(path), fs::read(path).unwrap()), (0o600, b"key".into()));
    }
    assert_eq!(mode(&folder.path().join("home")), 0o700);
}
