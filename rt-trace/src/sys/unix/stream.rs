//! A destination that is not ours to replace: a pipe, a socket, a device, or a file that the process
//! was given to write to. A timeline is added to it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{iter, mem};

use crate::sys::NoReader;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(crate) struct AppendStream {
    file: File,
    /// It is a FIFO that the process had no descriptor for.
    is_own_fifo: bool,
}

impl AppendStream {
    /// Gives `None` if `path` is that of an ordinary file, or of nothing.
    pub(crate) fn open(path: &Path, no_reader: NoReader) -> io::Result<Option<Self>> {
        let descriptor = descriptor_named(path);
        let target = match path.metadata() {
            Ok(target) => target,
            // There can be no `/dev/fd/9.2`, and a folder must fail under its own name.
            Err(error) if descriptor.is_some() || path.to_string_lossy().ends_with('/') => {
                return Err(error);
            }
            Err(_) => return Ok(None),
        };
        // A copy shares the descriptor's offset, so that neither writer overwrites the other.
        let mut candidates = descriptor.into_iter().chain([1, 2]).filter_map(copy_if_writable);
        if let Some(file) = candidates.find(|file| is_same(file.metadata(), &target)) {
            return Ok(Some(Self { file, is_own_fifo: false }));
        }
        if target.is_file() && descriptor.is_none() {
            return Ok(None);
        }
        let flags = libc::O_NOCTTY | if no_reader == NoReader::Fail { libc::O_NONBLOCK } else { 0 };
        let is_own_fifo = target.file_type().is_fifo();
        match File::options().append(true).custom_flags(flags).open(path) {
            Err(error) if is_own_fifo && error.raw_os_error() == Some(libc::ENXIO) => {
                Err(io::Error::new(ErrorKind::NotConnected, "nothing reads it"))
            }
            opened => opened.map(|file| Some(Self { file, is_own_fifo })),
        }
    }

    /// Another descriptor for it, if a reader would otherwise see the end when this one is dropped.
    pub(crate) fn keep_open(&self) -> Option<File> {
        self.is_own_fifo.then(|| self.file.try_clone().ok())?
    }

    /// Goes to the end, once no other process is writing a timeline here. The lock is held until
    /// this is dropped.
    pub(crate) fn lock_for_append(mut self) -> Self {
        // Unlike `flock`, a record lock keeps apart processes that share one open file.
        const BYTE: libc::off_t = libc::off_t::MAX - 1;
        // SAFETY: a `flock` is plain integers.
        let mut lock: libc::flock = unsafe { mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, BYTE, 1);
        let (fd, mut holder) = (self.file.as_raw_fd(), lock);
        // SAFETY: these commands take a pointer to a `flock`, and keep nothing.
        unsafe {
            // Whoever has locked more than that byte is not writing a timeline, and may never unlock.
            if libc::fcntl(fd, libc::F_GETLK, &raw mut holder) == 0 && holder.l_start == BYTE {
                while libc::fcntl(fd, libc::F_SETLKW, &raw const lock) != 0
                    && io::Error::last_os_error().kind() == ErrorKind::Interrupted
                {}
            }
        }
        // Most streams cannot seek, and are always at their end.
        let _ = self.file.seek(SeekFrom::End(0));
        self
    }
}

/// It waits for room even if the descriptor is non-blocking, a mode that others may rely on.
impl Write for AppendStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut room =
            libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
        loop {
            match self.file.write(bytes) {
                // SAFETY: `room` is one `pollfd`. However the wait ends, the next write tells.
                Err(error) if error.kind() == ErrorKind::WouldBlock => unsafe {
                    libc::poll(&raw mut room, 1, -1);
                },
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether some descriptor of this process is for that file.
pub(crate) fn is_open(target: &Metadata) -> bool {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).any(|fd| {
        // On macOS, the entry's own metadata would name the device of `/dev/fd`.
        // SAFETY: a `stat` is plain integers. The call writes only that, and fails on a bad number.
        let (result, found) = unsafe {
            let mut found: libc::stat = mem::zeroed();
            (libc::fstat(fd, &raw mut found), found)
        };
        result == 0 && (found.st_dev, found.st_ino) == (target.dev() as _, target.ino() as _)
    })
}

fn is_same(found: io::Result<Metadata>, target: &Metadata) -> bool {
    found.is_ok_and(|found| (found.dev(), found.ino()) == (target.dev(), target.ino()))
}

/// The `N` of a path that is, or is a link to, `/dev/fd/N` or `/proc/*/fd/N`.
fn descriptor_named(path: &Path) -> Option<RawFd> {
    let follow = |link: &_| Some(Path::parent(link)?.join(fs::read_link(link).ok()?));
    let links = iter::successors(std::path::absolute(path).ok(), |link| follow(link.as_path()));
    links.take(MAX_LINKS).find_map(|link| {
        let number = link.file_name()?.to_str()?.parse().ok()?;
        let folder = link.parent()?.canonicalize().ok()?;
        let is_table = folder.starts_with("/proc") && folder.ends_with("fd");
        (is_table || folder == Path::new("/dev/fd")).then_some(number)
    })
}

fn copy_if_writable(fd: RawFd) -> Option<File> {
    // SAFETY: these commands touch no memory and fail on a bad number, and the copy is ours alone.
    let (file, flags) = unsafe {
        let copy = libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3);
        ((copy >= 0).then(|| File::from_raw_fd(copy))?, libc::fcntl(copy, libc::F_GETFL))
    };
    // An eventfd, an epoll or a timerfd has no file type. One may be the runtime's own, under a mistyped number.
    let has_type = file.metadata().ok()?.mode() as libc::mode_t & libc::S_IFMT != 0;
    (has_type && flags & libc::O_ACCMODE != libc::O_RDONLY).then_some(file)
}
