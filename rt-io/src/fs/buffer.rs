//! A file's buffer, and the one large spare that each runtime keeps.
//!
//! A program that reads or writes whole files frees a large vector of its own for each. If our
//! buffers were freed with it, glibc would trim the heap and fault it in again for the next file,
//! which costs more than the I/O.

#![forbid(unsafe_code)]

use std::mem::{swap, take};
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::Mutex;

use rt_core::Handle;
use rt_core::driver::{self, Service};

use crate::mutex::lock;
use crate::offload::DEFAULT_MAX_CHUNK;

/// The sizes of a spare. A smaller one is not worth a lock that all threads share, and the upper
/// end is what an idle runtime may keep.
const SPARE_SIZES: RangeInclusive<usize> = 64 << 10..=DEFAULT_MAX_CHUNK;

struct SpareBuffer(Mutex<Vec<u8>>);

impl Service for SpareBuffer {
    fn open(_: &Handle) -> Self {
        Self(Mutex::default())
    }
}

fn with_spare<R>(size: usize, change: impl FnOnce(&mut Vec<u8>) -> Option<R>) -> Option<R> {
    if !SPARE_SIZES.contains(&size) {
        return None;
    }
    driver::with_current(|runtime, _| {
        change(&mut lock(&driver::service::<SpareBuffer>(runtime).0))
    })?
}

#[derive(Default)]
pub(super) struct FileBuffer(Vec<u8>);

impl FileBuffer {
    /// Empties it, and makes room for `len` bytes.
    pub(super) fn prepare(&mut self, len: usize) {
        if self.0.capacity() < len {
            let spare = with_spare(len, |spare| (spare.capacity() >= len).then(|| take(spare)));
            self.0 = spare.unwrap_or_default();
        }
        self.0.clear();
        self.0.reserve_exact(len);
    }
}

impl Drop for FileBuffer {
    fn drop(&mut self) {
        let size = self.0.capacity();
        with_spare(size, |spare| (spare.capacity() < size).then(|| swap(spare, &mut self.0)));
    }
}

impl Deref for FileBuffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for FileBuffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
