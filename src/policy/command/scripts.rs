//! Programs that run other commands, and the text that they may be given to run.

use super::options::listed;

/// Programs and keywords that run one of their arguments.
const WRAPPERS: &str = "! { if then elif else while until do time coproc builtin command exec eval \
    trap env nice nohup ionice chrt taskset setsid stdbuf timeout sudo doas su runuser pkexec \
    chroot unshare nsenter flock watch xargs parallel find fd strace busybox script ssh npx bunx \
    uv uvx poetry pipenv bundle sh bash dash zsh ksh fish cmd powershell pwsh";

const SHELLS: &str = "sh bash dash zsh ksh fish powershell pwsh eval source .";

/// A program's name without its folder, as the platform would match it.
pub fn program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

pub fn wraps(words: &[String]) -> bool {
    let runs_more = |first: &String| first.contains('=') || listed(WRAPPERS, &program_name(first));
    words.first().is_some_and(runs_more)
}

/// The arguments of the last shell that this command starts, if it starts one.
pub fn shell_arguments(words: &[String]) -> Option<&[String]> {
    let candidates = if wraps(words) { words } else { words.get(..1)? };
    let is_shell = |(at, word): &(usize, &String)| {
        listed(SHELLS, &program_name(word)) && (*at == 0 || *word != ".")
    };
    let (at, _) = candidates.iter().enumerate().rfind(is_shell)?;
    words.get(at + 1..)
}

/// Whether this command may take a script from its input, or from what another command prints.
pub fn takes_script(words: &[String]) -> bool {
    let program = words.first().map(|first| program_name(first)).unwrap_or_default();
    let has = |options| words.iter().any(|word| listed(options, word));
    if listed("su ssh at batch parallel", &program) || listed("sudo doas", &program) && has("-s -i")
    {
        return true;
    }
    let Some(arguments) = shell_arguments(words) else {
        return false;
    };
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix(['-', '+']) {
            Some(long) if long.starts_with('-') => {}
            Some(letters) if letters.is_empty() || letters.contains('s') => return true,
            Some(letters) if letters.ends_with(['o', 'O']) => drop(arguments.next()),
            Some(_) => {}
            None => {
                return listed("/dev/stdin /dev/fd/0 /proc/self/fd/0 {}", argument)
                    || ["$(", "<(", "`"].iter().any(|start| argument.starts_with(start));
            }
        }
    }
    true
}

/// What this command prints, if it is `echo` or `printf`.
pub fn printed(words: &[String]) -> Option<String> {
    let (program, arguments) = words.split_first()?;
    let mut arguments = arguments.iter().map(String::as_str).skip_while(|it| it.starts_with('-'));
    let text = match program_name(program).as_str() {
        "echo" => arguments.collect::<Vec<_>>().join(" "),
        "printf" => {
            let format = arguments.next()?.replace("%b", "%s");
            let mut pieces = format.split("%s");
            let mut text = pieces.next()?.to_owned();
            for piece in pieces {
                text.extend([arguments.next().unwrap_or_default(), piece]);
            }
            // The format is used again for the arguments that are left.
            let separator = if format.contains("\\n") { "\n" } else { " " };
            text.extend(arguments.flat_map(|argument| [separator, argument]));
            text
        }
        _ => return None,
    };
    Some(text.replace("\\n", "\n").replace("\\t", " "))
}
