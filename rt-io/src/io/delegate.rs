//! Passing a trait on to a field.

#![forbid(unsafe_code)]

/// Within an `impl` of the trait that it names, writes every method as a call on a pinned field.
macro_rules! delegate {
    (AsyncRead to $field:ident) => {
        delegate!($field.poll_read(cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>>);
    };
    (AsyncBufRead to $field:ident) => {
        delegate!($field.poll_fill_buf(cx: &mut Context<'_>) -> Poll<Result<&[u8]>>);
        delegate!($field.consume(amt: usize) -> ());
    };
    (AsyncSeek to $field:ident) => {
        delegate!($field.start_seek(position: std::io::SeekFrom) -> Result<()>);
        delegate!($field.poll_complete(cx: &mut Context<'_>) -> Poll<Result<u64>>);
    };
    (AsyncWrite to $field:ident) => {
        delegate!($field.poll_write(cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>>);
        delegate!($field.poll_write_vectored(
            cx: &mut Context<'_>, bufs: &[std::io::IoSlice<'_>]
        ) -> Poll<Result<usize>>);
        delegate!($field.poll_flush(cx: &mut Context<'_>) -> Poll<Result<()>>);
        delegate!($field.poll_shutdown(cx: &mut Context<'_>) -> Poll<Result<()>>);

        fn is_write_vectored(&self) -> bool {
            self.$field.is_write_vectored()
        }
    };
    ($field:ident.$method:ident($($arg:ident: $type:ty),*) -> $output:ty) => {
        #[inline]
        fn $method(self: Pin<&mut Self>, $($arg: $type),*) -> $output {
            self.project().$field.$method($($arg),*)
        }
    };
}

pub(crate) use delegate;
