//! Build and test commands, whose further arguments only say what to work on. Any other command,
//! be it an interpreter or a wrapper, has no family and is granted exactly.

use super::Word;
use super::options::{Arguments, is_number, listed};
use super::prefixes::command_behind;

/// Each row has the words that some families start with, and the last word of each.
/// `_` stands for any name.
const BUILDS: &[(&str, &str)] = &[
    ("cargo", "bench build check clippy doc fmt test tree"),
    ("cargo nextest", "run"),
    ("go", "build fmt test vet"),
    ("dotnet", "build test"),
    ("swift", "build test"),
    ("zig", "build test"),
    ("dart", "analyze format test"),
    ("flutter", "analyze test"),
    ("mix", "compile format test"),
    ("ruff", "check format"),
    ("biome", "check format lint"),
    ("playwright", "test"),
    ("rails", "test"),
    ("deno", "check fmt lint test"),
    ("node", "--test"),
    ("python -m", "unittest"),
    ("python manage.py", "check test"),
    ("bun", "test"),
    ("npm", "test"),
    ("pnpm", "build lint test typecheck"),
    ("yarn", "build lint test typecheck"),
    ("bun run", "_"),
    ("npm run", "_"),
    ("pnpm run", "_"),
    ("yarn run", "_"),
    ("", PYTHON_TOOLS),
    ("", "ctest eslint jest mocha phpunit prettier rspec rubocop tsc vitest"),
];
const PYTHON_TOOLS: &str = "black flake8 isort mypy pylint pyright pytest";

/// No runner may come before these, since they are no tools of the project.
const CHORES: &[(&str, &str)] = &[("git", "add commit"), ("", "mkdir touch")];

/// Programs whose every operand is a task, with their harmless options. Each task is a family.
const TASK_RUNNERS: &[(&str, &str)] = &[
    ("make", "-Bks -j? -C= --jobs? --keep-going --silent --no-print-directory"),
    ("just task rake", "-q --quiet --verbose"),
    (
        "gradle gradlew",
        "-iqs -x= --tests= --console= --quiet --info --stacktrace --continue --offline --no-daemon \
         --rerun-tasks",
    ),
    ("mvn mvnw", "-Beoq -D= --batch-mode --offline --quiet --no-transfer-progress"),
];

/// Words that run the command after them in the project's environment.
const RUNNERS: &[&str] = &[
    "uv run",
    "poetry run",
    "pipenv run",
    "pdm run",
    "hatch run",
    "bundle exec",
    "npm exec",
    "pnpm exec",
    "yarn exec",
    "npx",
    "bunx",
];
const RUNNER_FLAGS: &str = "-- -q --quiet --frozen --locked --no-sync --offline --dev --all-extras \
    --all-groups --no-install";

const RUN_PROJECT_CODE: &str =
    "bash cargo flask git go node npm pip pnpm python sh uv uvicorn yarn";

/// Options by which a member of a family runs a program that the command line chooses.
const CHOOSE_PROGRAM: &str = "config Z exec toolexec vettool ldflags gcflags script-shell \
    node-options build-and-test test-command python-executable init-hook eval import loader";

pub struct Membership<'a> {
    /// The words of each family that the command belongs to.
    pub families: Vec<Vec<String>>,
    /// What follows the program's name.
    pub arguments: &'a [Word],
}

pub fn membership(words: &[Word]) -> Option<Membership<'_>> {
    let words = command_behind(words);
    if let Some(family) = family_in(CHORES, &texts(words)) {
        let arguments = words.get(1..)?;
        return Some(Membership { families: vec![family], arguments });
    }
    let (program, arguments) = behind_runners(words)?;
    let mut command = vec![program];
    command.extend(texts(arguments));
    let families = match TASK_RUNNERS.iter().find(|(programs, _)| listed(programs, program)) {
        Some((_, options)) => tasks(program, Arguments::parse(options, arguments)?)?,
        None => vec![family_in(BUILDS, &command)?],
    };
    Some(Membership { families, arguments })
}

/// Whether whoever grants this command trusts the project's code: its tests, scripts or hooks.
pub fn runs_project_code(words: &[Word]) -> bool {
    let Some((program, arguments)) = behind_runners(words) else {
        return false;
    };
    let mut command = vec![program];
    command.extend(texts(arguments));
    listed(RUN_PROJECT_CODE, program)
        || program.starts_with("./")
        || TASK_RUNNERS.iter().any(|(programs, _)| listed(programs, program))
        || family_in(BUILDS, &command).is_some()
}

/// The script, if this command activates a Python virtual environment.
pub fn activation(words: &[Word]) -> Option<&Word> {
    let [source, script] = words else {
        return None;
    };
    let is_activation_script =
        ["/bin/activate", "/Scripts/activate"].iter().any(|it| script.text.ends_with(it));
    (listed("source .", &source.text) && is_activation_script && !script.is_glob).then_some(script)
}

fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

/// The usual name of the program that does the work, and its arguments.
fn behind_runners(mut words: &[Word]) -> Option<(&str, &[Word])> {
    loop {
        let (first, arguments) = command_behind(words).split_first()?;
        let program = usual_name(first);
        let is_its_runner = |runner: &&&str| match runner.split_once(' ') {
            Some((name, verb)) => {
                name == program && arguments.first().is_some_and(|it| it.text == verb)
            }
            None => **runner == program,
        };
        let is_tool = |word: &Word| listed(PYTHON_TOOLS, &word.text) || word.text == "ruff";
        words = match (RUNNERS.iter().find(is_its_runner), arguments) {
            (Some(runner), _) => {
                let rest = arguments.get(runner.matches(' ').count()..)?;
                let flags = rest.iter().take_while(|it| listed(RUNNER_FLAGS, &it.text)).count();
                rest.get(flags..)?
            }
            (_, [flag, tool, ..]) if program == "python" && flag.text == "-m" && is_tool(tool) => {
                &arguments[1..]
            }
            _ if first.text.strip_prefix("PYTHONPATH=").is_some_and(stays_below) => arguments,
            _ => return Some((program, arguments)),
        };
    }
}

/// A program's name, without the folder in which a project keeps its tools or a Python's version.
fn usual_name(word: &Word) -> &str {
    let path = word.text.strip_prefix("./").unwrap_or(&word.text);
    let name = match path.rsplit_once('/') {
        Some((folder, name)) if !word.is_glob && stays_below(folder) => {
            let holds_tools = folder.ends_with("env/bin")
                || folder.ends_with("node_modules/.bin")
                || listed("bin vendor/bin", folder);
            if holds_tools { name } else { &word.text }
        }
        None if listed("gradlew mvnw", path) => path,
        _ => &word.text,
    };
    match name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.') {
        "python" => "python",
        _ => name,
    }
}

fn stays_below(paths: &str) -> bool {
    paths.split(':').all(|path| !path.starts_with(['/', '~']) && !path.contains(".."))
}

fn family_in(table: &[(&str, &str)], command: &[&str]) -> Option<Vec<String>> {
    let chooses_program = |word: &&str| {
        let option = word.trim_start_matches('-').split('=').next();
        word.starts_with('-') && option.is_some_and(|it| listed(CHOOSE_PROGRAM, it))
    };
    if command.iter().any(chooses_program) {
        return None;
    }
    table.iter().find_map(|(start, members)| {
        let family = command.get(..=start.split_whitespace().count())?;
        let (member, before) = family.split_last()?;
        let is_member = if *members == "_" { is_name(member) } else { listed(members, member) };
        let is_family = is_member && before.iter().copied().eq(start.split_whitespace());
        is_family.then(|| family.iter().map(ToString::to_string).collect())
    })
}

fn tasks(program: &str, arguments: Arguments) -> Option<Vec<Vec<String>>> {
    let selects_tests = |it: &&str| it.starts_with("test=") || it.starts_with("skipTests");
    if !arguments.values(&["D"]).iter().all(selects_tests) || arguments.operands.is_empty() {
        return None;
    }
    let mut families = Vec::new();
    for operand in &arguments.operands {
        let task = operand.text.as_str();
        // The count in `make -j 4` is no task.
        if is_number(task) && arguments.has(&["j", "jobs"]) {
            continue;
        }
        if !is_name(task.trim_start_matches(':')) {
            return None;
        }
        families.push(vec![program.to_owned(), task.to_owned()]);
    }
    (!families.is_empty()).then_some(families)
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && !text.contains(['*', '?', '[', '=', ' '])
}
