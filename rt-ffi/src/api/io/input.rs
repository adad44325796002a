//! Reading from a stream. Bytes that an unfinished read has fetched are kept here, and not in the
//! host's buffer, so that a cancellation loses none.

#![forbid(unsafe_code)]

use std::mem::MaybeUninit;
use std::task::{Context, Poll, ready};

use super::ends::ReadEnd;
use crate::boundary::error::{Result, os_error};
use crate::boundary::pointer::fill;
use crate::boundary::status::RT_E_CLOSED;
use crate::host::outcome::OpOutcome;

pub(super) struct ReadSide {
    pub(super) source: ReadEnd,
    /// Those from `start` on are unread. There are no more than the largest read had room for.
    fetched: Vec<u8>,
    start: usize,
}

impl ReadSide {
    pub(super) fn new(source: ReadEnd) -> Self {
        Self { source, fetched: Vec::new(), start: 0 }
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.fetched[self.start..]
    }

    /// Fills `buffer` with unread bytes. An idle stream keeps no memory.
    fn hand_over(&mut self, buffer: &mut [MaybeUninit<u8>]) -> usize {
        fill(buffer, &self.unread()[..buffer.len()]);
        self.start += buffer.len();
        if self.unread().is_empty() {
            (self.fetched, self.start) = (Vec::new(), 0);
        }
        rt_task::budget::spend();
        buffer.len()
    }

    #[inline]
    pub(super) fn poll_some(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [MaybeUninit<u8>],
    ) -> Poll<Result<usize>> {
        match self.unread().len().min(buffer.len()) {
            0 => self.source.poll_read(cx, buffer, <[u8]>::len),
            size => {
                ready!(rt_task::budget::poll_remaining(cx));
                Poll::Ready(Ok(self.hand_over(&mut buffer[..size])))
            }
        }
    }

    /// Reads until the unread bytes begin with a whole message, and copies that to `buffer`.
    /// `measure` is shown the unread bytes, as many as `buffer` holds, and gives the message's
    /// length once it is complete. Each call sees the same bytes as the last, and perhaps more.
    pub(super) fn poll_message(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [MaybeUninit<u8>],
        measure: &mut impl FnMut(&[u8]) -> Option<usize>,
    ) -> Poll<Result<OpOutcome>> {
        ready!(rt_task::budget::poll_remaining(cx));
        loop {
            let size = self.unread().len().min(buffer.len());
            if let Some(size) = measure(&self.unread()[..size]) {
                let size = self.hand_over(&mut buffer[..size]);
                return Poll::Ready(Ok(OpOutcome { size, ..OpOutcome::OK }));
            } else if size == buffer.len() {
                return Poll::Ready(Err(os_error(libc::EMSGSIZE)));
            }
            self.fetched.drain(..std::mem::take(&mut self.start));
            let keep = |bytes: &[u8]| self.fetched.extend_from_slice(bytes);
            ready!(self.source.poll_read(cx, &mut buffer[size..], keep))?;
            if self.fetched.len() == size {
                return Poll::Ready(Ok(OpOutcome { size, ..OpOutcome::failure(RT_E_CLOSED) }));
            }
        }
    }
}
