//! Windows.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Component, Path, Prefix};
use std::sync::Once;

use rt_core::Handle;
use rt_core::driver::{setting, yes_or_no};
use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ;

use super::NoReader;
use crate::stderr::print_line;

/// A named pipe or a device.
pub(crate) struct AppendStream(File);

impl AppendStream {
    /// Gives `None` if `path` is that of an ordinary file, or of nothing.
    pub(crate) fn open(path: &Path, _: NoReader) -> io::Result<Option<Self>> {
        // This comes first, since asking for a pipe's metadata would use up one of its instances.
        if is_pipe_or_device(&std::path::absolute(path)?) {
            return File::options().write(true).open(path).map(|file| Some(Self(file)));
        }
        let last = path.as_os_str().as_encoded_bytes().last();
        if path.is_dir() || last.is_some_and(|it| b"/\\".contains(it)) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(None)
    }

    /// Each writer has a pipe of its own, so none is kept open, and none is locked.
    pub(crate) fn keep_open(&self) -> Option<File> {
        None
    }

    pub(crate) fn lock_for_append(self) -> Self {
        self
    }
}

impl Write for AppendStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `path` must be absolute, which spells `NUL` and `CON` as `\\.\NUL` and `\\.\CON`.
fn is_pipe_or_device(path: &Path) -> bool {
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    match prefix.kind() {
        // `\\.\C:\run.json` is an ordinary file.
        Prefix::DeviceNS(name) => !name.as_encoded_bytes().ends_with(b":"),
        Prefix::Verbatim(name) | Prefix::UNC(_, name) => name.eq_ignore_ascii_case("pipe"),
        _ => false,
    }
}

/// It is [`open_locked`] that finds a file which this process is writing.
pub(crate) fn is_open(_: &Metadata) -> bool {
    false
}

/// Opens or creates a file as its only writer. Gives `None` if it has another.
pub(crate) fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let mut options = File::options();
    match options.write(true).create(true).truncate(false).share_mode(FILE_SHARE_READ).open(path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32) => Ok(None),
        opened => opened.map(Some),
    }
}

pub(crate) fn dump_on_signal(_: &Handle) {
    static SAID: Once = Once::new();
    if let Some(value) = setting("RT_DUMP").filter(|value| yes_or_no(value) != Some(false)) {
        SAID.call_once(|| {
            print_line(format_args!(
                "rt: RT_DUMP is {value:?}, but Windows has no signals: call `Handle::dump`"
            ))
        });
    }
}

/// A DLL's exit handlers run after the other threads have been ended, whatever locks they held.
pub(crate) fn other_threads_were_killed() -> bool {
    // SAFETY: it only reads a flag of the loader's.
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// Windows has no set-user-ID programs.
pub(crate) fn is_privileged() -> bool {
    false
}
