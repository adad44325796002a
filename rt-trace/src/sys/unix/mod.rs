//! Unix.

mod dump_signal;
mod stream;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;

pub(crate) use self::dump_signal::dump_on_signal;
pub(crate) use self::stream::{AppendStream, is_open};

/// Opens or creates a file for writing, and locks it. Gives `None` if somebody else has.
pub(crate) fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    // SAFETY: the call takes no pointers.
    let failed = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
    // A file system with no locks fails otherwise.
    let is_taken = failed && io::Error::last_os_error().kind() == ErrorKind::WouldBlock;
    Ok((!is_taken).then_some(file))
}

/// Threads run on while exit handlers do.
pub(crate) fn other_threads_were_killed() -> bool {
    false
}

/// Whether the program has rights that its caller lacks.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it only reads what the kernel gave the process.
    #[cfg(target_os = "linux")]
    return unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    // SAFETY: it only reads a flag of the process.
    #[cfg(not(target_os = "linux"))]
    return unsafe { libc::issetugid() } != 0;
}
