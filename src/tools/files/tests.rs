use std::fs;
use std::os::unix::fs::PermissionsExt;

use tokio_util::sync::CancellationToken;

use super::*;
use crate::config::Environment;
use crate::host::{Approval, Decision, Event, EventSink};

struct NoEditor;

#[async_trait::async_trait]
impl EventSink for NoEditor {
    async fn emit(&self, _: Event) {}
}

#[async_trait::async_trait]
impl Host for NoEditor {
    async fn approve(&self, _: &Approval<'_>) -> Decision {
        Decision::Unanswered
    }
}

/// An edit that changes `changed`, deletes `deleted`, moves `script` and then creates `new/file`.
async fn edit_in(root: &Path) -> (Files, Edit) {
    for name in ["changed", "deleted", "script"] {
        fs::write(root.join(name), name).unwrap();
    }
    fs::set_permissions(root.join("script"), fs::Permissions::from_mode(0o750)).unwrap();
    let env = Arc::new(Environment::in_folder(root));
    let policy =
        Policy::new(&env, &Default::default(), &Default::default(), &[root.into()], root, true)
            .unwrap();
    let files = Files::new(
        Paths::new(root.into(), env),
        Arc::new(NoEditor),
        Arc::new(policy),
        Arc::default(),
        Arc::default(),
    );
    let load = async |name: &str| files.load_text(&root.join(name)).await.unwrap();
    let text = |text: &str| TextFile::from_text(text.into());
    let mut edit = Edit::default();
    edit.write(load("changed").await, Content::Text(text("new text")));
    edit.delete(load("deleted").await);
    edit.rename(load("script").await, load("moved").await, text("script"));
    edit.write(load("new/file").await, Content::Text(text("")));
    (files, edit)
}

fn texts(root: &Path) -> [Option<String>; 4] {
    ["changed", "deleted", "script", "moved"].map(|name| fs::read_to_string(root.join(name)).ok())
}

fn mode(path: PathBuf) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn one_edit_changes_deletes_moves_and_creates() {
    let root = tempfile::tempdir().unwrap();
    let (files, edit) = edit_in(root.path()).await;
    assert!(write(&files, edit, &CancellationToken::new()).await.stopped.is_none());
    assert_eq!(texts(root.path()), [Some("new text".into()), None, None, Some("script".into())]);
    assert_eq!(mode(root.path().join("moved")), 0o750);
}

#[tokio::test]
async fn an_edit_whose_last_change_fails_leaves_every_file_as_it_was() {
    let root = tempfile::tempdir().unwrap();
    let (files, mut edit) = edit_in(root.path()).await;
    fs::write(root.path().join("locked"), "").unwrap();
    fs::set_permissions(root.path().join("locked"), fs::Permissions::from_mode(0o444)).unwrap();
    edit.write(
        files.load_text(&root.path().join("locked")).await.unwrap(),
        Content::Text(TextFile::from_text("x".into())),
    );
    let before = texts(root.path());
    let written = write(&files, edit, &CancellationToken::new()).await;
    assert!(matches!(written.stopped, Some(Stopped::Failed(cause)) if cause.contains("read-only")));
    assert_eq!((texts(root.path()), written.made.changes.len()), (before, 0));
    assert_eq!(mode(root.path().join("script")), 0o750);
}
