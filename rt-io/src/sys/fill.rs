//! Letting a system call write to the uninitialized part of a buffer.

use std::io;
use std::mem::MaybeUninit;

use bytes::BufMut;

/// Lends `call` the next free chunk of `buf`, and appends as many bytes as it returns.
///
/// # Safety
/// `call` must initialize that many bytes at the front of the chunk, and uninitialize none.
#[inline]
pub(crate) unsafe fn fill<R>(
    mut buf: impl BufMut,
    call: impl FnOnce(&mut [MaybeUninit<u8>]) -> io::Result<(usize, R)>,
) -> io::Result<(usize, R)> {
    // SAFETY: the caller's promise.
    unsafe {
        let (count, rest) = call(buf.chunk_mut().as_uninit_slice_mut())?;
        buf.advance_mut(count);
        Ok((count, rest))
    }
}
