//! The traits' defaults, and which types have them.

use std::io::{Cursor, IoSlice};
use std::marker::PhantomPinned;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tokio::io::{self, AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::mock::*;

/// Has only the required methods and is not `Unpin`. A write counts its bytes.
struct Minimal(PhantomPinned);

impl AsyncRead for Minimal {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        buf.put_slice(b"\n");
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Minimal {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[tokio::test]
async fn a_vectored_write_is_by_default_a_write_of_the_first_slice_with_bytes() {
    let (mut writer, slices) = (pin!(Minimal(PhantomPinned)), [&b""[..], b"ab", b"c"]);
    assert!(!writer.is_write_vectored());
    for (count, written) in [(0, 0), (1, 0), (3, 2)] {
        let slices = &slices.map(IoSlice::new)[..count];
        assert_eq!(writer.write_vectored(slices).await.unwrap(), written);
    }
}

#[tokio::test]
async fn adapters_work_over_a_stream_that_is_not_unpin() {
    let (mut reader, writer) = io::split(io::BufStream::new(Minimal(PhantomPinned)));
    assert_eq!(reader.read_u8().await.unwrap(), b'\n');
    let reader = io::BufReader::new(Minimal(PhantomPinned).take(1).chain(Minimal(PhantomPinned)));
    let stream = pin!(io::join(reader, writer));
    // A `Pin` of a pointer that is itself not `Unpin`.
    struct Pointer<T>(T, PhantomPinned);
    impl<T> std::ops::Deref for Pointer<T> {
        type Target = T;
        fn deref(&self) -> &T {
            &self.0
        }
    }
    impl<T> std::ops::DerefMut for Pointer<T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.0
        }
    }
    let mut stream = pin!(Pin::new(Pointer(stream, PhantomPinned)));
    stream.write_all(b"a").await.unwrap();
    assert_eq!(stream.read_line(&mut String::new()).await.unwrap(), 1);
}

#[tokio::test]
async fn pointers_pass_on_vectored_writes() {
    let mut far = mock([]).vectored();
    let mut writer = Box::pin(Box::new(&mut far as &mut (dyn AsyncWrite + Unpin)));
    assert!(writer.is_write_vectored());
    assert_eq!(writer.write_vectored(&[IoSlice::new(b"a"); 2]).await.unwrap(), 2);
    assert_eq!(far.calls, ["writev a|a"]);
}

#[tokio::test]
async fn vectors_grow_and_slices_fill_up() {
    let (mut vector, mut array) = (b"x".to_vec(), *b"xyz");
    let writers: [(Box<dyn AsyncWrite + Unpin>, usize); 5] = [
        (Box::new(Vec::new()), 4),
        (Box::new(Cursor::new(Vec::new())), 4),
        (Box::new(Cursor::new(&mut vector)), 4),
        (Box::new(Cursor::new(&mut array[..])), 3),
        (Box::new(Cursor::new(Box::<[u8]>::from([0]))), 1),
    ];
    for (mut writer, count) in writers {
        assert!(writer.is_write_vectored());
        assert_eq!(writer.write_vectored(&[IoSlice::new(b"ab"); 2]).await.unwrap(), count);
        assert_eq!(writer.write(b"c").await.unwrap(), usize::from(count == 4));
        writer.flush().await.and(writer.shutdown().await).unwrap();
    }
    assert_eq!((&vector[..], &array), (&b"ababc"[..], b"aba"));
}

#[tokio::test]
async fn the_futures_are_send_in_code_that_is_generic_over_the_stream() {
    fn spawn<S>(mut stream: S) -> tokio::task::JoinHandle<io::Result<u64>>
    where
        S: AsyncBufRead + AsyncWrite + AsyncSeek + Unpin + Send + 'static,
    {
        tokio::spawn(async move {
            stream.write_all_buf(&mut &b"a\nb"[..]).await?;
            stream.rewind().await?;
            stream.read_line(&mut String::new()).await?;
            stream.fill_buf().await?;
            let (mut reader, mut writer) = io::split(stream);
            io::copy(&mut reader, &mut writer).await
        })
    }
    assert_eq!(spawn(Cursor::new(Vec::new())).await.unwrap().unwrap(), 1);
}
