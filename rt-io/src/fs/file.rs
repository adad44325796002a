//! [`File`].

use std::fmt;
use std::fs::{File as StdFile, Metadata, Permissions};
use std::future::poll_fn;
use std::io::{IoSlice, Result, SeekFrom};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::SystemTime;

use rt_sync::{Mutex, oneshot};

use super::jobs::FileJobs;
use super::unwritten::Unwritten;
use super::{FileTimes, OpenOptions};
use crate::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use crate::offload::DEFAULT_MAX_CHUNK;
use crate::sys::device::Device;

/// An open file. Its operations reach the OS one at a time, in order.
///
/// A write is accepted into the file's buffer and goes on in the background. If it fails, the next
/// operation gives the error, so end with `flush`, which waits for the OS, or
/// [`sync_all`](Self::sync_all), which waits for the disk.
///
/// Bytes that the OS refused stay in the buffer, so do not write them again. Each later operation
/// tries them first, and one that depends on them fails until they are written. To give them up,
/// cut them off with [`set_len`](Self::set_len). A drop tries them one last time. Bytes that it
/// rejects as invalid are not kept: later writes go on, but every flush and sync gives that error.
///
/// Dropping a regular file ends its last write, blocking the thread if need be, so that any reader
/// then sees the bytes. A write to a pipe or a device goes on in the background.
///
/// Reads and writes are cancel-safe. What a dropped read had fetched goes to the next read, and
/// does not count towards the position.
pub struct File {
    /// Locked only by the methods that take `&self`. It is first, as its drop needs the device.
    jobs: Mutex<FileJobs>,
    device: Arc<Device>,
    max_buf_size: usize,
}

impl File {
    /// Opens a file to read. Cancel-safe.
    pub async fn open(path: impl AsRef<Path>) -> Result<File> {
        Self::options().read(true).open(path).await
    }

    /// Opens a file to write, creating or emptying it. Not cancel-safe: a dropped call may still do so.
    pub async fn create(path: impl AsRef<Path>) -> Result<File> {
        Self::options().write(true).create(true).truncate(true).open(path).await
    }

    /// Creates a file to read and write, and fails if anything is there. Not cancel-safe: a dropped
    /// call may still create it.
    pub async fn create_new<P: AsRef<Path>>(path: P) -> Result<File> {
        Self::options().read(true).write(true).create_new(true).open(path).await
    }

    /// [`OpenOptions::new`].
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over an open file. It needs no runtime until it is used.
    pub fn from_std(std: StdFile) -> File {
        let device = Arc::new(Device::new(std));
        Self { jobs: Mutex::new(FileJobs::new(&device)), device, max_buf_size: DEFAULT_MAX_CHUNK }
    }

    /// Waits until all that was written, and the metadata, is on the disk.
    ///
    /// Not cancel-safe: the OS reports a failure only once, and a dropped call may have had it.
    pub async fn sync_all(&self) -> Result<()> {
        self.sync(StdFile::sync_all).await
    }

    /// [`sync_all`](Self::sync_all), without metadata that reading does not need. Not cancel-safe.
    pub async fn sync_data(&self) -> Result<()> {
        self.sync(StdFile::sync_data).await
    }

    /// Cuts the file to `size`, or pads it with zeros. The position stays where it is.
    ///
    /// Bytes that the OS has refused are given up if they all lie beyond `size`.
    ///
    /// Not cancel-safe: a dropped call may still take effect, though before any later operation.
    pub async fn set_len(&self, size: u64) -> Result<()> {
        self.call_in_order(move |device, unwritten| unwritten.set_len(device, size)).await
    }

    /// Changes the permissions. Not cancel-safe, as [`set_len`](Self::set_len).
    pub async fn set_permissions(&self, perm: Permissions) -> Result<()> {
        self.call_in_order(|device, _| device.std.set_permissions(perm)).await
    }

    /// Changes the timestamps. Not cancel-safe, as [`set_len`](Self::set_len).
    pub async fn set_times(&self, times: FileTimes) -> Result<()> {
        self.call_in_order(move |device, unwritten| {
            unwritten.retry(device)?;
            device.std.set_times(times.0)
        })
        .await
    }

    /// Changes when the file was last written. Not cancel-safe, as [`set_len`](Self::set_len).
    pub async fn set_modified(&self, time: SystemTime) -> Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    /// What is known of the file, once the operations before it have ended. Cancel-safe.
    pub async fn metadata(&self) -> Result<Metadata> {
        self.call_in_order(|device, unwritten| {
            // A failure has been reported, and `flush` will report it again.
            let _ = unwritten.retry(device);
            device.std.metadata()
        })
        .await
    }

    /// A second handle to the open file. The two share one position. Cancel-safe.
    pub async fn try_clone(&self) -> Result<File> {
        let std = self
            .call_in_order(|device, unwritten| {
                unwritten.retry(device).and_then(|()| device.std.try_clone())
            })
            .await?;
        Ok(Self { max_buf_size: self.max_buf_size, ..Self::from_std(std) })
    }

    /// Waits for what is in flight, and gives the file back. Flush first to learn whether the last
    /// write failed.
    ///
    /// Not cancel-safe: dropping it closes the file.
    pub async fn into_std(mut self) -> StdFile {
        let _unreportable = poll_fn(|cx| self.jobs.get_mut().poll_idle(cx)).await;
        self.try_into_std().expect("no job is in flight")
    }

    /// Gives the file back, unless an operation is in flight or a write's error is still to be
    /// reported. Bytes that the OS has refused get one last try, as at a drop.
    #[expect(clippy::result_large_err, reason = "the error is the file")]
    pub fn try_into_std(mut self) -> std::result::Result<StdFile, Self> {
        if !self.jobs.get_mut().is_idle() {
            return Err(self);
        }
        self.jobs.get_mut().rewind(&self.device);
        drop(self.jobs);
        Ok(Arc::into_inner(self.device).expect("only a job shares the device").std)
    }

    /// Sets the most bytes that one read or write moves. The default is 2 MiB.
    ///
    /// # Panics
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(max_buf_size > 0, "`max_buf_size` must be greater than 0");
        self.max_buf_size = max_buf_size;
    }

    /// The most bytes that one read or write moves.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }

    /// Makes a call after the operations before it, and before any later one.
    async fn call_in_order<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Device, &Unwritten) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut jobs = self.jobs.lock().await;
        poll_fn(|cx| jobs.poll_idle(cx)).await?;
        let (sender, mut result) = oneshot::channel();
        jobs.start_call(&self.device, move |device, unwritten| {
            let _ = sender.send(call(device, unwritten));
            Ok(None)
        })?;
        poll_fn(|cx| jobs.poll_call(cx)).await?;
        result.try_recv().expect("the call has run")
    }

    async fn sync(&self, sync: fn(&StdFile) -> Result<()>) -> Result<()> {
        let call = move |device: &Device, unwritten: &Unwritten| {
            unwritten.write(device)?;
            sync(&device.std)
        };
        let result = self.call_in_order(call).await;
        self.jobs.lock().await.check_rejection().and(result)
    }
}

impl AsyncRead for File {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let this = self.get_mut();
        this.jobs.get_mut().poll_read(cx, &this.device, buf, this.max_buf_size)
    }
}

impl AsyncWrite for File {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let this = self.get_mut();
        this.jobs.get_mut().poll_write(cx, &this.device, bufs, this.max_buf_size)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.get_mut();
        this.jobs.get_mut().poll_flush(cx, &this.device)
    }

    #[inline]
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    #[inline]
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> Result<()> {
        let this = self.get_mut();
        this.jobs.get_mut().start_call(&this.device, move |device, unwritten| {
            unwritten.seek(device, position).map(Some)
        })
    }

    #[inline]
    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        self.jobs.get_mut().poll_call(cx)
    }
}

impl From<StdFile> for File {
    fn from(std: StdFile) -> Self {
        Self::from_std(std)
    }
}

impl_from_file!(File);
impl_as_file!(File, |file| file.device.std);

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.std.fmt(f)
    }
}
