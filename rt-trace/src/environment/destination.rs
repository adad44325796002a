//! Where `RT_TRACE` sends one runtime's timeline.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use crate::Timeline;
use crate::sys::{self, AppendStream, NoReader};
use crate::timeline::json::is_from_another_process;

pub(super) enum Destination {
    /// A file of its own, emptied and locked.
    File(File),
    AppendStream(AppendStream),
    /// A FIFO that had no reader, to be tried again.
    Unread(PathBuf),
}

impl Destination {
    /// Opens it now, so that a bad path is reported at once, and a change of directory or of user does
    /// no harm. Also gives the path that was used. `start` is when this process was loaded.
    pub(super) fn open(path: &Path, start: SystemTime) -> (PathBuf, io::Result<Self>) {
        static FILES: AtomicU64 = AtomicU64::new(1);
        let stream = match AppendStream::open(path, NoReader::Fail) {
            Err(error) if error.kind() == ErrorKind::NotConnected => {
                Some(std::path::absolute(path).map(Self::Unread))
            }
            opened => opened.map(|stream| stream.map(Self::AppendStream)).transpose(),
        };
        if let Some(stream) = stream {
            return (path.into(), stream);
        }
        loop {
            let path = numbered(path, FILES.fetch_add(1, Relaxed));
            if let Some(file) = claim(&path, start).transpose() {
                return (path, file.map(Self::File));
            }
        }
    }

    /// A FIFO stays open in `fifo`, since its reader would leave at an end between two timelines.
    pub(super) fn write(self, timeline: &Timeline, fifo: &mut Option<File>) -> io::Result<()> {
        let stream = match self {
            Self::File(file) => {
                timeline.write_json(&file)?;
                // The kernel's own stamp lags by a tick, and so may seem older than the process.
                let _ = file.set_modified(SystemTime::now());
                return Ok(());
            }
            Self::AppendStream(stream) => stream,
            Self::Unread(path) => {
                AppendStream::open(&path, NoReader::Fail)?.ok_or(ErrorKind::NotFound)?
            }
        };
        *fifo = stream.keep_open();
        timeline.write_json(stream.lock_for_append())
    }
}

/// Empties the file, unless the program has it open, or another process, such as our parent or child,
/// has written its timeline there or is going to.
fn claim(path: &Path, start: SystemTime) -> io::Result<Option<File>> {
    let is_recent = |time| (start..=SystemTime::now()).contains(&time);
    if path.metadata().is_ok_and(|found| !found.is_file() || sys::is_open(&found)) {
        return Ok(None);
    }
    let Some(file) = sys::open_locked(path)? else { return Ok(None) };
    let is_recent = file.metadata()?.modified().is_ok_and(is_recent);
    if is_recent && File::open(path).is_ok_and(is_from_another_process) {
        return Ok(None);
    }
    file.set_len(0).map(|()| Some(file))
}

/// `run.json`, `run.2.json`, `run.3.json` and so on.
fn numbered(path: &Path, number: u64) -> PathBuf {
    if number == 1 {
        return path.into();
    }
    let numbered = path.with_extension(number.to_string());
    let Some(extension) = path.extension().filter(|it| !it.is_empty()) else { return numbered };
    let mut numbered = numbered.into_os_string();
    numbered.extend([".".as_ref(), extension]);
    numbered.into()
}
