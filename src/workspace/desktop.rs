//! Shows a web page in the user's own browser.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use url::Url;

use crate::config::{Config, Environment};

/// An opener that is still running by then is taken to be the browser itself.
const TIME_TO_FAIL: Duration = Duration::from_secs(1);

/// Returns whether a browser was started. It is not among our children, as it must outlive us.
pub async fn open_page(page: &Url, config: &Config) -> bool {
    let Some((program, args)) = opener(&config.env) else { return false };
    let mut command = Command::new(program);
    command.args(args).arg(page.as_str()).current_dir(&config.env.home.config);
    command.env_clear().envs(config.child_env.iter());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    let Ok(mut child) = command.spawn() else { return false };
    match tokio::time::timeout(TIME_TO_FAIL, child.wait()).await {
        Ok(status) => status.is_ok_and(|status| status.success()),
        Err(_) => true,
    }
}

fn opener(env: &Environment) -> Option<(PathBuf, &'static [&'static str])> {
    let mut named = env.var("BROWSER").into_iter().flat_map(std::env::split_paths);
    let named = named.find_map(|browser| {
        if browser.is_absolute() {
            browser.is_file().then_some(browser)
        } else {
            env.which(browser.to_str()?)
        }
    });
    if let Some(browser) = named {
        return Some((browser, &[]));
    }
    if cfg!(windows) {
        // `start` would read the address's `&` as the end of a command.
        return Some((env.which("rundll32")?, &["url.dll,FileProtocolHandler"]));
    }
    if cfg!(target_os = "macos") {
        return Some((env.which("open")?, &[]));
    }
    // With no display, xdg-open would start a text browser that nobody can see.
    let has_display = env.var("DISPLAY").or(env.var("WAYLAND_DISPLAY")).is_some();
    let on_desktop = if has_display { env.which("xdg-open") } else { None };
    Some((on_desktop.or_else(|| env.which("wslview"))?, &[]))
}
