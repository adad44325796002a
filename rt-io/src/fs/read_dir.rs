//! Listing a directory.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::future::poll_fn;
use std::io::Result;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use rt_core::JoinHandle;
use rt_task::budget::{self, Wait};

use crate::mutex::lock;
use crate::offload::{call, never_ran, with_pool};

/// Entries per trip to the pool. More would save trips, and delay the first entry.
const BATCH: usize = 128;

/// The entries of a directory, but for `.` and `..`, in no particular order. Cancel-safe.
pub async fn read_dir(path: impl AsRef<Path>) -> Result<ReadDir> {
    let path = path.as_ref().to_owned();
    call(move || {
        let mut listing = fs::read_dir(path)?;
        let entries = next_batch(&mut listing);
        let rest = (entries.len() == BATCH).then(|| Arc::new(Mutex::new(listing)));
        Ok(ReadDir { entries, rest, job: None })
    })
    .await
}

type Batch = VecDeque<Result<DirEntry>>;

fn next_batch(listing: &mut fs::ReadDir) -> Batch {
    let entry =
        |std: fs::DirEntry| DirEntry { file_type: std.file_type().ok(), std: Arc::new(std) };
    listing.take(BATCH).map(|found| found.map(entry)).collect()
}

/// The entries of a directory, from [`read_dir`].
#[derive(Debug)]
#[must_use = "entries are read only when you ask for them"]
pub struct ReadDir {
    entries: Batch,
    /// `None` once the last batch has been read.
    rest: Option<Arc<Mutex<fs::ReadDir>>>,
    job: Option<JoinHandle<Batch>>,
}

impl ReadDir {
    /// The next entry, or `None` after the last. Cancel-safe.
    pub async fn next_entry(&mut self) -> Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// [`next_entry`](Self::next_entry), for a hand-written `poll`.
    #[inline]
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<DirEntry>>> {
        budget::poll_op(cx, Wait::Blocking, |cx| {
            if self.entries.is_empty()
                && let Some(rest) = &self.rest
            {
                let job = self.job.get_or_insert_with(|| {
                    let rest = rest.clone();
                    with_pool(|pool| pool.spawn(move || next_batch(&mut lock(&rest))))
                });
                ready!(job.poll_finished(cx.waker()));
                let batch = self.job.take().and_then(|mut job| job.try_join());
                self.entries = batch.expect("the job has ended").map_err(never_ran)?;
                self.rest.take_if(|_| self.entries.len() < BATCH);
            }
            Poll::Ready(self.entries.pop_front().transpose())
        })
    }
}

/// One name in a directory.
#[derive(Debug)]
pub struct DirEntry {
    std: Arc<fs::DirEntry>,
    /// Most file systems give it with the name.
    file_type: Option<FileType>,
}

impl DirEntry {
    /// The path that was given to [`read_dir`], joined with the name.
    pub fn path(&self) -> PathBuf {
        self.std.path()
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        self.std.file_name()
    }

    /// The inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&*self.std)
    }

    /// What is known of the entry. It does not follow a link. Cancel-safe.
    pub async fn metadata(&self) -> Result<Metadata> {
        let std = self.std.clone();
        call(move || std.metadata()).await
    }

    /// What kind of thing the entry is, usually with no trip to the pool. It does not follow a link.
    /// Cancel-safe.
    pub async fn file_type(&self) -> Result<FileType> {
        match self.file_type {
            Some(known) => Ok(known),
            None => Ok(self.metadata().await?.file_type()),
        }
    }
}
