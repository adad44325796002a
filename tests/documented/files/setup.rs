//! Folders, runtimes and polls for the tests.

use std::fmt::Debug;
use std::io::{ErrorKind, Result};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{Builder, Runtime};

/// A temporary folder that has the file `file`, which holds "text", and the empty folder `dir`.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::write(folder.at("file"), "text").unwrap();
        std::fs::create_dir(folder.at("dir")).unwrap();
        folder
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.at(name)).unwrap()
    }

    /// The file `file`, open to read and write.
    pub fn open(&self) -> tokio::fs::File {
        std::fs::File::options().read(true).write(true).open(self.at("file")).unwrap().into()
    }
}

#[cfg(unix)]
pub fn mode(path: impl AsRef<Path>) -> u32 {
    std::fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, expected: ErrorKind) {
    assert_eq!(result.unwrap_err().kind(), expected);
}

/// What the system says to a seek to before the start.
pub fn negative_seek() -> ErrorKind {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Seek::seek_relative(&mut file, -1).unwrap_err().kind()
}

/// Polls once, and drops the future.
pub fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// A runtime whose pool [`hold_pool`] can fill.
pub fn with_one_pool_thread() -> Runtime {
    Builder::new_current_thread().max_blocking_threads(1).build().unwrap()
}

/// Occupies the current runtime's only pool thread, after the jobs before, until the result is dropped.
pub fn hold_pool() -> mpsc::Sender<()> {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    tokio::task::spawn_blocking(move || start.send(()).map(|()| released.recv()));
    started.recv().unwrap();
    release
}
