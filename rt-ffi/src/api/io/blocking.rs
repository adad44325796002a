//! A descriptor whose calls block, and so are made on the pool: a file, or a terminal.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::fs::File as StdFile;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use rt_core::Handle;
use rt_io::fs::File;

use super::drive::on_pool;
use super::sys;
use crate::boundary::error::Result;
use crate::runtime::in_runtime;

pub(super) struct BlockingFile {
    file: Mutex<File>,
    /// The file's descriptor, for jobs that do not use or move its position.
    fd: c_int,
    runtime: Handle,
    /// Held by a job that changes the file, so that one whose op was cancelled is not overtaken.
    changing: Arc<rt_sync::Mutex<()>>,
}

impl BlockingFile {
    pub(super) fn new(runtime: &Handle, file: StdFile) -> Arc<Self> {
        let (fd, file) = (crate::sys::number_of(&file), Mutex::new(file.into()));
        Arc::new(Self { file, fd, runtime: runtime.clone(), changing: Arc::default() })
    }

    pub(super) fn poll<R>(&self, poll: impl FnOnce(Pin<&mut File>) -> R) -> R {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        in_runtime(&self.runtime, || poll(Pin::new(&mut file)))
    }

    /// Makes a call on the pool, and keeps the file open until that returns.
    pub(super) async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&StdFile) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let blocking = Arc::clone(self);
        on_pool(&self.runtime, move || sys::lend(blocking.fd, call)).await
    }

    /// [`call`](Self::call), after the changes before it.
    pub(super) async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&StdFile) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let changing = Arc::clone(&self.changing).lock_owned().await;
        self.call(move |file| (change(file), drop(changing)).0).await
    }
}
