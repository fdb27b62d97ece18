//! Windows. This has been run under Wine, and not on Windows itself.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tokio::process::Command;
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
};
use windows_sys::Win32::System::Console::ReadConsoleW;

use crate::config::Environment;
use crate::message::Exit;

/// For want of bash. Unless told, PowerShell writes in the console's legacy code page.
pub const OTHER_SHELL: (&str, &[&str]) = (
    "powershell.exe",
    &[
        "-NoProfile",
        "-NonInteractive",
        "-Command",
        "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new();",
    ],
);

/// Git brings a bash, but usually leaves it off `PATH`. Those of Windows start another machine.
pub fn find_bash(env: &Environment) -> Option<PathBuf> {
    let is_launcher = |path: &Path| {
        let mut names = path.iter();
        names
            .any(|it| it.eq_ignore_ascii_case("System32") || it.eq_ignore_ascii_case("WindowsApps"))
    };
    let of_git = || Some(env.which("git")?.parent()?.parent()?.join(r"bin\bash.exe"));
    let on_path = env.which("bash").filter(|path| !is_launcher(path));
    on_path.or_else(|| of_git().filter(|path| path.is_file()))
}

/// What to start for a bare name. `Command` looks only for `.exe`, but `npx` is a batch file.
pub fn program(name: &str, vars: &BTreeMap<OsString, OsString>) -> PathBuf {
    vars.iter()
        .filter(|(variable, _)| variable.eq_ignore_ascii_case("PATH"))
        .flat_map(|(_, path)| std::env::split_paths(path))
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| ["exe", "cmd", "bat"].map(|kind| folder.join(format!("{name}.{kind}"))))
        .find(|path| path.is_file())
        .unwrap_or_else(|| name.into())
}

pub fn exit_of(status: ExitStatus) -> Exit {
    Exit { code: status.code(), signal: None }
}

pub type Output = tokio::fs::File;

pub fn capture_output(command: &mut Command) -> io::Result<Output> {
    let (reader, writer) = io::pipe()?;
    command.stderr(writer.try_clone()?).stdout(writer);
    Ok(File::from(OwnedHandle::from(reader)).into())
}

/// Without the `\\?\` that the standard library adds, so that it equals an editor's or a tool's path.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = std::fs::canonicalize(path)?;
    let plain = real.to_str().and_then(|it| it.strip_prefix(r"\\?\"));
    let plain = plain.map(|it| match it.strip_prefix(r"UNC\") {
        Some(share) => PathBuf::from(format!(r"\\{share}")),
        None => PathBuf::from(it),
    });
    Ok(plain.filter(|it| it.is_absolute()).unwrap_or(real))
}

pub fn sync_dir(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub fn is_same_file(open: &File, path: &Path) -> bool {
    let named = File::open(path).and_then(|file| file_id(&file));
    matches!((file_id(open), named), (Ok(a), Ok(b)) if a == b)
}

fn file_id(file: &File) -> io::Result<[u32; 3]> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `facts` is the structure that the call fills.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) })?;
    Ok([facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow])
}

pub fn raise_open_file_limit() {}

pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate, mut hangup) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

pub fn wait_for_stdout_hangup() -> bool {
    false
}

pub fn wait_for_stdin() {}

pub fn wait_for_stdout() {}

pub fn raw_stdout() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

/// A console shows escape codes as text until it is asked to obey them.
pub fn enable_escape_codes() {
    crossterm::ansi_support::supports_ansi();
}

pub fn open_keyboard() -> io::Result<impl Read> {
    Ok(Keyboard {
        console: File::options().read(true).write(true).open("CONIN$")?,
        unread: VecDeque::new(),
    })
}

/// The console as UTF-8. Read as a file, it gives its legacy code page.
struct Keyboard {
    console: File,
    unread: VecDeque<u8>,
}

impl Read for Keyboard {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let (mut units, mut count) = ([0u16; 4096], 0);
            // SAFETY: the handle is open, and `units` has room for as many as are asked for.
            checked(unsafe {
                ReadConsoleW(
                    self.console.as_raw_handle(),
                    units.as_mut_ptr().cast(),
                    units.len() as u32,
                    &mut count,
                    std::ptr::null(),
                )
            })?;
            let text = String::from_utf16_lossy(units.get(..count as usize).unwrap_or_default());
            self.unread = text.into_bytes().into();
        }
        self.unread.read(bytes)
    }
}

pub(super) fn checked(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
