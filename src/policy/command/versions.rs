//! Asking a tool for its version, or for what it has installed.

use super::options::listed;
use super::readers::Reading;

/// These only print.
const PLAIN: &str = "awk bash cc c++ clang clang++ cmake curl ffmpeg g++ gcc gh git grep java javac \
    jq make ninja node openssl perl php psql python python3 rg ruby sed sqlite3 tar wget zsh";

/// Files in the project can choose the code that these run, as `rust-toolchain.toml` does.
const STEERED_BY_PROJECT: &str = "black bun bundle cargo composer dart deno docker dotnet elixir \
    eslint flutter gem go gradle jest just kotlinc mix mvn mypy npm npx pdm pip pip3 pipenv pnpm \
    poetry prettier pytest rails ruff rustc rustfmt rustup swift terraform tsc uv vitest yarn zig";

const INVENTORIES: &[&str] = &["pip list", "pip freeze", "pip3 list", "pip3 freeze", "npm ls"];

pub fn reading<'a>(program: &str, arguments: &[&str]) -> Option<Reading<'a>> {
    let program = if is_versioned_python(program) { "python3" } else { program };
    let steered = Reading { needs_sandbox: true, ..Reading::default() };
    let is_query = match arguments {
        ["--version"] => true,
        ["-v"] => listed("bun node npm perl php pnpm ruby tsc yarn", program),
        ["-V"] => listed("cargo pip pip3 python python3 rustc uv", program),
        ["-version"] => listed("ffmpeg java javac kotlinc mvn", program),
        ["version"] => listed("git go openssl zig", program),
        ["-m", "pip", rest @ ..] if listed("python python3", program) => {
            return reading("pip", rest);
        }
        ["show", names @ ..] if listed("pip pip3", program) => {
            let is_name = |it: &&str| it.starts_with(char::is_alphabetic) && !it.contains('/');
            return names.iter().all(is_name).then_some(steered);
        }
        [verb] => return INVENTORIES.contains(&&*format!("{program} {verb}")).then_some(steered),
        _ => false,
    };
    if !is_query {
        None
    } else if listed(PLAIN, program) {
        Some(Reading::default())
    } else {
        listed(STEERED_BY_PROJECT, program).then_some(steered)
    }
}

fn is_versioned_python(program: &str) -> bool {
    program.strip_prefix("python3.").is_some_and(super::options::is_number)
}
