//! The bytes that a file has accepted and the OS has not.
//!
//! They are one write's, since the next is accepted only when they are gone. Whoever holds the lock
//! may write them: the write's own job, a later job, or the file's drop.
//!
//! While the OS refuses them, a call on a regular file either gives what it would had they been
//! written, or fails with their error.

#![forbid(unsafe_code)]

use std::io::{Error, IoSlice, Result, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::buffer::FileBuffer;
use crate::mutex::lock;
use crate::sys::device::{Device, NOT_WRITABLE};
use crate::sys::retry::write_some;

#[derive(Default)]
pub(super) struct Unwritten(Mutex<UnwrittenState>);

#[derive(Default)]
struct UnwrittenState {
    bytes: FileBuffer,
    /// How many of `bytes` the OS has.
    done: usize,
    /// Where the rest belongs, once that is no longer the file's position.
    offset: Option<u64>,
    /// For the write's job. It is here, and not in the job, so that a drop which does the
    /// job's work first can close the file.
    job_device: Option<Arc<Device>>,
}

/// The part of a file that is missing, and why.
struct Gap {
    range: Range<u64>,
    error: Error,
}

impl Unwritten {
    /// Copies at most `limit` bytes in place of the last write's, and gives the count.
    pub(super) fn accept(&self, bufs: &[IoSlice<'_>], limit: usize) -> usize {
        let mut state = lock(&self.0);
        state.clear();
        let len = bufs.iter().fold(0, |len, buf| buf.len().saturating_add(len)).min(limit);
        state.bytes.prepare(len);
        for buf in bufs {
            let room = len - state.bytes.len();
            state.bytes.extend_from_slice(&buf[..buf.len().min(room)]);
        }
        len
    }

    /// A job that writes the bytes, unless [`finish`](Self::finish) comes first.
    pub(super) fn job(
        self: &Arc<Self>,
        device: &Arc<Device>,
    ) -> impl FnOnce() -> Result<()> + use<> {
        lock(&self.0).job_device = Some(device.clone());
        let this = self.clone();
        move || {
            let mut state = lock(&this.0);
            state.job_device.take().map_or(Ok(()), |device| state.write(&device))
        }
    }

    /// Takes the device back from a [`job`](Self::job) that never ran.
    pub(super) fn cancel_job(&self) {
        lock(&self.0).job_device = None;
    }

    /// Gives the bytes up.
    pub(super) fn discard(&self) {
        lock(&self.0).clear();
    }

    /// Waits for a job that is writing, or does the work of one that has not begun. What the OS
    /// refuses is given up.
    pub(super) fn finish(&self, device: &Device) {
        let mut state = lock(&self.0);
        let _unreportable = state.write(device);
        state.clear();
    }

    pub(super) fn write(&self, device: &Device) -> Result<()> {
        lock(&self.0).write(device)
    }

    /// Writes the bytes, for a call that they may change.
    pub(super) fn retry(&self, device: &Device) -> Result<()> {
        lock(&self.0).retry(device)
    }

    pub(super) fn read(&self, device: &Device, buf: &mut Vec<u8>, limit: usize) -> Result<usize> {
        let Some(gap) = self.gap(device)? else { return device.read(buf, limit) };
        let position = (&device.std).stream_position()?;
        if position >= gap.range.end {
            return device.read(buf, limit);
        }
        let limit = gap.range.start.saturating_sub(position).min(limit as u64);
        match device.read(buf, limit as usize)? {
            0 => Err(gap.error),
            count => Ok(count),
        }
    }

    pub(super) fn seek(&self, device: &Device, to: SeekFrom) -> Result<u64> {
        match (self.gap(device)?, to) {
            (Some(gap), SeekFrom::End(_)) => Err(gap.error),
            _ => (&device.std).seek(to),
        }
    }

    /// It can cut the bytes off, which is how a program backs out of a full disk.
    pub(super) fn set_len(&self, device: &Device, size: u64) -> Result<()> {
        match self.gap(device)? {
            None => device.std.set_len(size),
            Some(gap) if size > gap.range.start => Err(gap.error),
            Some(_) => device.std.set_len(size).map(|()| self.discard()),
        }
    }

    /// Retries the bytes. If the OS still refuses them, it notes their place and moves the position
    /// past it, as the write would have.
    fn gap(&self, device: &Device) -> Result<Option<Gap>> {
        let mut state = lock(&self.0);
        let Err(error) = state.retry(device) else { return Ok(None) };
        let len = (state.bytes.len() - state.done) as u64;
        let start = match state.offset {
            Some(offset) => offset,
            None => {
                let from = if device.appends() { SeekFrom::End } else { SeekFrom::Current };
                let Ok(end) = (&device.std).seek(from(len as i64)) else { return Err(error) };
                *state.offset.insert(end - len)
            }
        };
        Ok(Some(Gap { range: start..start + len, error }))
    }
}

impl UnwrittenState {
    fn clear(&mut self) {
        self.bytes.clear();
        (self.done, self.offset, self.job_device) = (0, None, None);
    }

    fn write(&mut self, device: &Device) -> Result<()> {
        while let rest @ [_, ..] = &self.bytes[self.done..] {
            let count = write_some(&device.std, || match self.offset {
                Some(offset) => device.write_at(rest, offset),
                None => device.write(rest),
            })?;
            self.done += count;
            self.offset = self.offset.map(|offset| offset + count as u64);
        }
        Ok(())
    }

    /// No call depends on what is written to a stream, or to a file that is not open for writing.
    fn retry(&mut self, device: &Device) -> Result<()> {
        if self.done == self.bytes.len() || !device.is_storage() {
            return Ok(());
        }
        match self.write(device) {
            Err(error) if error.raw_os_error() == Some(NOT_WRITABLE) => Ok(()),
            result => result,
        }
    }
}
