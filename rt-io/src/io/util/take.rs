//! [`Take`].

#![forbid(unsafe_code)]

use std::io::Result;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::uninit::poll_read_at_most;
use super::{AsyncBufRead, AsyncRead, ReadBuf};

pin_project! {
    /// A reader that ends at a limit, from [`take`](super::AsyncReadExt::take).
    #[derive(Debug)]
    #[must_use = "nothing is read until you read from it"]
    pub struct Take<R> {
        #[pin]
        inner: R,
        limit: u64,
    }
}

impl<R: AsyncRead> Take<R> {
    pub(super) fn new(inner: R, limit: u64) -> Self {
        Self { inner, limit }
    }

    /// How many more bytes it may give.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Lets it give `limit` more bytes, however many it has given.
    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
    }

    /// The reader.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// The reader. What is read from it directly does not count.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.inner
    }

    /// [`get_mut`](Self::get_mut), pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().inner
    }

    /// The reader.
    pub fn into_inner(self) -> R {
        self.inner
    }

    fn allowance(&self) -> usize {
        self.limit.try_into().unwrap_or(usize::MAX)
    }
}

impl<R: AsyncRead> AsyncRead for Take<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let (allowance, this) = (self.allowance(), self.project());
        if allowance > 0 {
            *this.limit -= ready!(poll_read_at_most(this.inner, cx, buf, allowance))? as u64;
        }
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncBufRead> AsyncBufRead for Take<R> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<&[u8]>> {
        let allowance = self.allowance();
        if allowance == 0 {
            return Poll::Ready(Ok(&[]));
        }
        self.project().inner.poll_fill_buf(cx).map_ok(|bytes| &bytes[..bytes.len().min(allowance)])
    }

    fn consume(self: Pin<&mut Self>, amt: usize) {
        let (amt, this) = (amt.min(self.allowance()), self.project());
        *this.limit -= amt as u64;
        this.inner.consume(amt);
    }
}
