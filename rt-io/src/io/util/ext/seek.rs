//! [`AsyncSeekExt`].

use std::io::{Result, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Operation, Step, operation};
use crate::io::AsyncSeek;

/// Seeking with `.await`. Every [`AsyncSeek`] has it.
pub trait AsyncSeekExt: AsyncSeek {
    /// Moves to `pos`, and gives the new offset from the start.
    ///
    /// Not cancel-safe: a dropped call may still take effect. A later seek from the start or the
    /// end makes the position certain again.
    fn seek(&mut self, pos: SeekFrom) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        operation(Seek { stream: self, to: Some(pos) })
    }

    /// Moves to the start. A dropped call may still take effect, and is safe to repeat.
    fn rewind(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Start(0))
    }

    /// The offset from the start. A dropped call is safe to repeat.
    fn stream_position(&mut self) -> Operation<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Current(0))
    }
}

impl<S: AsyncSeek + ?Sized> AsyncSeekExt for S {}

#[derive(Debug)]
pub struct Seek<'a, S: ?Sized> {
    stream: &'a mut S,
    /// `None` once the seek has started.
    to: Option<SeekFrom>,
}

impl<S: AsyncSeek + Unpin + ?Sized> Step for Seek<'_, S> {
    type Value = u64;

    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        let mut stream = Pin::new(&mut *self.stream);
        if let Some(to) = self.to {
            // Whatever the stream was doing must end first.
            ready!(stream.as_mut().poll_complete(cx))?;
            self.to = None;
            stream.as_mut().start_seek(to)?;
        }
        stream.poll_complete(cx)
    }
}
