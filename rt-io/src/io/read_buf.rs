//! A buffer to read into, which need not be initialized first.
//!
//! 1. `filled <= initialized <= bytes.len()`, and the first `initialized` bytes are initialized.
//! 2. No byte that was initialized becomes uninitialized: `bytes` may be a caller's `[u8]`.

use std::fmt;
use std::mem::MaybeUninit;
use std::slice;

/// A borrowed buffer that knows how much of it holds data, and how much is initialized.
///
/// The filled part comes first. The initialized part starts there too, and is at least as long.
pub struct ReadBuf<'a> {
    bytes: &'a mut [MaybeUninit<u8>],
    filled: usize,
    initialized: usize,
}

impl<'a> ReadBuf<'a> {
    /// An empty buffer over initialized bytes.
    #[inline]
    pub fn new(buf: &'a mut [u8]) -> Self {
        let initialized = buf.len();
        // SAFETY: the layouts are the same, and by rule 2 the bytes stay initialized.
        let bytes = unsafe { &mut *(std::ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) };
        Self { bytes, filled: 0, initialized }
    }

    /// An empty buffer over bytes that may be uninitialized.
    #[inline]
    pub fn uninit(buf: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { bytes: buf, filled: 0, initialized: 0 }
    }

    /// The length of the whole buffer.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }

    /// How many more bytes fit.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.capacity() - self.filled
    }

    /// The data.
    #[inline]
    pub fn filled(&self) -> &[u8] {
        &self.initialized()[..self.filled]
    }

    /// The data, to change in place.
    #[inline]
    pub fn filled_mut(&mut self) -> &mut [u8] {
        let filled = self.filled;
        &mut self.initialized_mut()[..filled]
    }

    /// The data, and the initialized bytes after it.
    #[inline]
    pub fn initialized(&self) -> &[u8] {
        // SAFETY: rule 1.
        unsafe { slice::from_raw_parts(self.bytes.as_ptr().cast(), self.initialized) }
    }

    /// The data and the initialized bytes after it, to change in place.
    #[inline]
    pub fn initialized_mut(&mut self) -> &mut [u8] {
        // SAFETY: rule 1.
        unsafe { slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), self.initialized) }
    }

    /// An empty buffer over at most `n` of the unfilled bytes. Filling it does not advance this one.
    #[inline]
    pub fn take(&mut self, n: usize) -> ReadBuf<'_> {
        let length = n.min(self.remaining());
        let initialized = length.min(self.initialized - self.filled);
        ReadBuf { bytes: &mut self.bytes[self.filled..][..length], filled: 0, initialized }
    }

    /// The whole buffer.
    ///
    /// # Safety
    /// No byte that is initialized may be made uninitialized.
    #[inline]
    pub unsafe fn inner_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        self.bytes
    }

    /// The bytes after the data.
    ///
    /// # Safety
    /// No byte that is initialized may be made uninitialized.
    #[inline]
    pub unsafe fn unfilled_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        &mut self.bytes[self.filled..]
    }

    /// The bytes after the data, with zeroes in those that were uninitialized.
    #[inline]
    pub fn initialize_unfilled(&mut self) -> &mut [u8] {
        self.initialize_unfilled_to(self.remaining())
    }

    /// The `n` bytes after the data, with zeroes in those that were uninitialized.
    ///
    /// # Panics
    /// If fewer than `n` remain.
    #[inline]
    #[track_caller]
    pub fn initialize_unfilled_to(&mut self, n: usize) -> &mut [u8] {
        let (start, end) = (self.filled, self.end_after(n));
        if self.initialized < end {
            self.bytes[self.initialized..end].fill(MaybeUninit::new(0));
            self.initialized = end;
        }
        &mut self.initialized_mut()[start..end]
    }

    /// Forgets the data. What was initialized stays so.
    #[inline]
    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// Counts the next `n` bytes as data.
    ///
    /// # Panics
    /// If they are not all initialized.
    #[inline]
    #[track_caller]
    pub fn advance(&mut self, n: usize) {
        self.set_filled(self.filled.saturating_add(n));
    }

    /// Counts the first `n` bytes as the data.
    ///
    /// # Panics
    /// If they are not all initialized.
    #[inline]
    #[track_caller]
    pub fn set_filled(&mut self, n: usize) {
        let initialized = self.initialized;
        assert!(n <= initialized, "{n} bytes cannot be filled: only {initialized} are initialized");
        self.filled = n;
    }

    /// Counts the `n` bytes after the data as initialized.
    ///
    /// # Safety
    /// They must be within the buffer, and initialized.
    #[inline]
    pub unsafe fn assume_init(&mut self, n: usize) {
        self.initialized = self.initialized.max(self.filled + n);
    }

    /// Appends `buf` to the data.
    ///
    /// # Panics
    /// If it does not fit.
    #[inline]
    #[track_caller]
    pub fn put_slice(&mut self, buf: &[u8]) {
        let end = self.end_after(buf.len());
        let room = &mut self.bytes[self.filled..end];
        // SAFETY: `room` is as long as `buf`, and is borrowed mutably, so the two do not overlap.
        unsafe { room.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(buf.as_ptr(), buf.len()) };
        (self.filled, self.initialized) = (end, self.initialized.max(end));
    }

    #[inline]
    #[track_caller]
    fn end_after(&self, n: usize) -> usize {
        let room = self.remaining();
        assert!(n <= room, "{n} bytes do not fit in a `ReadBuf` with room for {room}");
        self.filled + n
    }
}

// SAFETY: the chunk is exactly the remaining bytes, and an `UninitSlice` keeps rule 2.
#[cfg(any(feature = "io-util", feature = "net"))]
unsafe impl bytes::BufMut for ReadBuf<'_> {
    #[inline]
    fn remaining_mut(&self) -> usize {
        self.remaining()
    }

    #[inline]
    unsafe fn advance_mut(&mut self, count: usize) {
        self.filled = self.end_after(count);
        self.initialized = self.initialized.max(self.filled);
    }

    #[inline]
    fn chunk_mut(&mut self) -> &mut bytes::buf::UninitSlice {
        bytes::buf::UninitSlice::uninit(&mut self.bytes[self.filled..])
    }
}

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadBuf")
            .field("filled", &self.filled)
            .field("initialized", &self.initialized)
            .field("capacity", &self.capacity())
            .finish()
    }
}
