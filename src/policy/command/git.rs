//! The uses of `git` that only read.

use super::Word;
use super::options::{Arguments, listed};
use super::readers::{Reading, search};

const HISTORY: &str = "-RWabgimpstuwz -# -n= -S= -G= -U? -M? -C? --oneline --graph --all --branches? \
    --tags? --remotes? --decorate? --no-decorate --pretty? --format? --abbrev? --abbrev-commit \
    --date= --since= --until= --after= --before= --author= --committer= --grep= --max-count= \
    --skip= --reverse --merges --no-merges --first-parent --follow --left-right --count --parents \
    --topo-order --date-order --stat? --shortstat --numstat --dirstat? --summary --name-only \
    --name-status --patch --no-patch --raw --unified? --word-diff? --color? --no-color --cached \
    --staged --merge-base --check --quiet --exit-code --diff-filter= --find-renames? --no-renames \
    --ignore-all-space --ignore-space-change --function-context --no-ext-diff --no-textconv";

const REFERENCES: &str = "-alrv --all --list --remotes --verbose --show-current --no-color \
    --sort= --format= --contains= --merged? --no-merged? --points-at=";

const GREP: &str = "-EFHILPWchilnoqvw -e= -A= -B= -C= --cached --line-number --ignore-case \
    --count --files-with-matches --name-only --fixed-strings --extended-regexp --heading --break";

pub fn reading(mut args: &[Word]) -> Option<Reading<'_>> {
    let mut base = None;
    let (subcommand, args) = loop {
        args = match args {
            [flag, rest @ ..] if listed("--no-pager --no-optional-locks", &flag.text) => rest,
            [flag, folder, rest @ ..] if flag.text == "-C" && base.is_none() => {
                base = Some(folder);
                rest
            }
            _ => break args.split_first()?,
        };
    };
    let mut reading = subcommand_reading(&subcommand.text, args)?;
    for path in &reading.paths {
        // Some subcommands go on reading options after `--`.
        if path.text.starts_with("--") && subcommand.text != "grep" {
            return None;
        }
        // As in `HEAD:.env`, but not in `:!.env`, which leaves it out.
        if let Some((_, name)) = path.text.rsplit_once(':') {
            reading.names.push(name);
        }
    }
    Some(Reading { base, ..reading })
}

fn subcommand_reading<'a>(subcommand: &str, args: &'a [Word]) -> Option<Reading<'a>> {
    let operands = |known, args| Some(Reading::of(Arguments::parse(known, args)?.operands));
    let action = args.split_first().map(|(it, rest)| (it.text.as_str(), rest));
    let known = match (subcommand, action) {
        ("grep", _) => return search(Arguments::parse(GREP, args)?),
        ("branch" | "tag", _) => {
            // A name creates a reference, unless it is a pattern for the list.
            let arguments = Arguments::parse(REFERENCES, args)?;
            let lists = arguments.has(&["list", "merged", "no-merged", "contains"])
                || subcommand == "tag" && arguments.has(&["l"]);
            return (lists || arguments.operands.is_empty()).then(Reading::default);
        }
        ("stash", Some(("list" | "show", rest))) | ("reflog", Some(("show", rest))) => {
            return operands(HISTORY, rest);
        }
        ("reflog", _) => return operands(HISTORY, args).filter(|it| it.paths.is_empty()),
        ("remote", None | Some(("-v", []))) | ("worktree", Some(("list", []))) => {
            return Some(Reading::default());
        }
        ("config", _) => {
            // Other settings can hold a token.
            let is_plain =
                |it: &Word| listed("--get --global --local user.name user.email", &it.text);
            let names = args.iter().filter(|it| !it.text.starts_with('-')).count();
            let ends_with_name = args.last().is_some_and(|it| !it.text.starts_with('-'));
            return (args.iter().all(is_plain) && names == 1 && ends_with_name)
                .then(Reading::default);
        }
        ("log" | "show" | "diff" | "rev-list", _) => HISTORY,
        ("status", _) => {
            "-bsvz -u? --short --branch --porcelain? --untracked-files? --ignored? --show-stash"
        }
        ("blame", _) => "-celsw -L= --porcelain --line-porcelain --date=",
        ("cat-file", _) => "-epst",
        ("check-ignore", _) => "-qv",
        ("describe", _) => "--tags --always --long --all --abbrev?",
        ("ls-files", _) => {
            "-cdimostuz --cached --deleted --modified --others --ignored --stage --eol \
             --exclude-standard --directory --full-name --error-unmatch"
        }
        ("ls-tree", _) => "-dlrtz --name-only --long",
        ("merge-base", _) => "--all --is-ancestor --fork-point",
        ("rev-parse", _) => {
            "-q --abbrev-ref --short? --verify --quiet --show-toplevel --show-prefix --git-dir \
             --is-inside-work-tree --symbolic-full-name"
        }
        ("shortlog", _) => "-ens --all --no-merges --since=",
        ("show-ref", _) => "--heads --tags",
        _ => return None,
    };
    operands(known, args)
}
