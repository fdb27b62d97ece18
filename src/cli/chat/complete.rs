//! The menu that completes slash commands, modes, models and `@paths`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::line::{Line, Style};
use super::mentions;
use crate::agent::CommandInfo;
use crate::base::blocking;
use crate::cli::session_flags::Session;
use crate::config::{Environment, Mode};

/// The commands that only make sense here. The rest are the core's.
pub const OWN_COMMANDS: [(&str, &str); 2] = [("new", "Start a new session"), ("exit", "Leave")];
const MAX_ITEMS: usize = 200;
const MAX_PATHS: usize = 50_000;
const WALK_TIME: Duration = Duration::from_millis(300);

pub struct Menu {
    /// The offset in the draft from which the chosen item replaces the text.
    pub start: usize,
    items: Vec<MenuItem>,
    selected: usize,
}

struct MenuItem {
    text: String,
    about: String,
}

/// Makes menus. It keeps the commands and paths that it has looked up until a turn ends.
#[derive(Default)]
pub struct Completer {
    commands: Option<Vec<CommandInfo>>,
    paths: Option<Vec<String>>,
}

impl Completer {
    pub async fn menu(
        &mut self,
        typed: &str,
        session: &Session,
        env: &Environment,
    ) -> Option<Menu> {
        let (start, items) = if let Some((at, query)) = mentions::unfinished(typed) {
            (at, self.paths(query, &session.folder, env).await)
        } else if let Some(query) = typed.strip_prefix("/mode ") {
            let items = Mode::ALL.iter().map(|mode| item(mode.id(), mode.description()));
            (typed.len() - query.len(), matching(items, query))
        } else if let Some(query) = typed.strip_prefix("/model ") {
            let models = session.agent.choices().models;
            let items = models.iter().map(|id| item(&id.to_string(), ""));
            (typed.len() - query.len(), matching(items, query))
        } else if typed.starts_with('/') && !typed.contains(char::is_whitespace) {
            (0, self.commands(typed, session).await)
        } else {
            return None;
        };
        if items.is_empty() {
            return None;
        }
        Some(Menu { start, items, selected: 0 })
    }

    async fn commands(&mut self, query: &str, session: &Session) -> Vec<MenuItem> {
        if self.commands.is_none() {
            self.commands = Some(session.agent.commands().await);
        }
        let core = self.commands.iter().flatten().map(|info| (&*info.name, &*info.description));
        let items = core.chain(OWN_COMMANDS).map(|(name, about)| item(&format!("/{name}"), about));
        matching(items, query)
    }

    /// Lists the matches in the typed folder, and then those from anywhere in the project.
    async fn paths(&mut self, query: &str, folder: &Path, env: &Environment) -> Vec<MenuItem> {
        let (parent, name) = query.split_at(query.rfind('/').map_or(0, |slash| slash + 1));
        let listed = folder.join(env.expand(Path::new(parent)));
        let mut found = blocking(move || walk(listed, Some(1))).await;
        let wanted = query.to_lowercase();
        let wanted_name = name.to_lowercase();
        found.retain(|entry| {
            entry.to_lowercase().starts_with(&wanted_name)
                && (name.starts_with('.') || !entry.starts_with('.'))
        });
        found.sort_by_key(|entry| (entry != name, entry.to_lowercase()));
        found.truncate(MAX_ITEMS);
        found.iter_mut().for_each(|entry| entry.insert_str(0, parent));
        if !name.is_empty() {
            if self.paths.is_none() {
                let folder = folder.to_owned();
                self.paths = Some(blocking(move || walk(folder, None)).await);
            }
            let all = self.paths.iter().flatten();
            let mut deeper: Vec<_> = all
                .filter(|path| path.to_lowercase().contains(&wanted) && !found.contains(path))
                .collect();
            deeper.sort_by_key(|path| (path.len(), *path));
            let deeper: Vec<_> = deeper.into_iter().take(MAX_ITEMS).cloned().collect();
            found.extend(deeper);
        }
        let spelled = found.iter().map(|path| mentions::spell(path));
        spelled.map(|text| item(&text, "")).collect()
    }
}

impl Menu {
    pub fn step(&mut self, by: isize) {
        let place = (self.selected as isize + by).rem_euclid(self.items.len() as isize);
        self.selected = place as usize;
    }

    pub fn choice(&self) -> &str {
        self.items.get(self.selected).map_or("", |item| &item.text)
    }

    /// The choice as it goes into the draft. A folder stays open, for the next part of the path.
    pub fn completion(&self) -> String {
        let open = self.choice().trim_end_matches('"');
        if open.ends_with('/') { open.to_owned() } else { format!("{} ", self.choice()) }
    }

    pub fn view(&self, width: usize, max_rows: usize) -> Vec<Line> {
        let first = (self.selected + 1).saturating_sub(max_rows);
        let widths = self.items.iter().map(|item| Line::new(Style::PLAIN, &item.text).width());
        let widest = widths.max().unwrap_or(0);
        let visible = self.items.iter().enumerate().skip(first).take(max_rows);
        let rows = visible.map(|(index, item)| {
            let name = if index == self.selected {
                Line::new(Style::ACCENT, "▸ ").with(Style::ACCENT, &item.text)
            } else {
                Line::spaces(2).with(Style::PLAIN, &item.text)
            };
            if item.about.is_empty() {
                return name.cut(width);
            }
            let gap = Line::spaces((widest + 4).saturating_sub(name.width()));
            name.then(&gap).with(Style::FAINT, &item.about).cut(width)
        });
        rows.collect()
    }
}

fn item(text: &str, about: &str) -> MenuItem {
    MenuItem { text: text.to_owned(), about: about.to_owned() }
}

/// Keeps the items that contain `query`. An exact match is first, then those that start with it.
fn matching(items: impl Iterator<Item = MenuItem>, query: &str) -> Vec<MenuItem> {
    let mut items: Vec<_> = items.filter(|item| item.text.contains(query)).collect();
    items.sort_by_key(|item| (item.text != query, !item.text.starts_with(query)));
    items
}

/// Paths below `root` that are not ignored, with `/` after a folder. A huge tree is cut short.
fn walk(root: PathBuf, depth: Option<usize>) -> Vec<String> {
    let started = Instant::now();
    let mut walker = ignore::WalkBuilder::new(&root);
    walker.max_depth(depth).hidden(depth.is_none());
    let entries = walker.require_git(false).build().flatten().skip(1);
    let paths = entries
        .take_while(|_| depth.is_some() || started.elapsed() < WALK_TIME)
        .filter_map(|entry| {
            let path = entry.path().strip_prefix(&root).ok()?.to_str()?;
            let end = if entry.path().is_dir() { "/" } else { "" };
            Some(path.replace(std::path::MAIN_SEPARATOR, "/") + end)
        });
    paths.take(MAX_PATHS).collect()
}
