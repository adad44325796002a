//! `ReadBuf`, and the traits on the standard library's types.

use std::io::{Cursor, IoSlice, SeekFrom};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;

use bytes::BufMut;
use rt_io::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, ReadBuf};

use super::mocks::ReadWith;
use crate::probes::{block_on, poll_once};

#[test]
fn filled_stays_within_initialized_within_capacity() {
    let mut space = [MaybeUninit::uninit(); 8];
    let mut buf = ReadBuf::uninit(&mut space);
    buf.put_slice(b"ab");
    assert_eq!(buf.initialize_unfilled_to(3), [0; 3]);
    buf.advance(1);
    assert_eq!((buf.filled(), buf.initialized().len(), buf.remaining()), (&b"ab\0"[..], 5, 5));
    assert_eq!((buf.take(4).capacity(), buf.take(99).capacity()), (4, 5));
    buf.put_u8(b'c');
    buf.clear();
    assert_eq!((buf.filled(), buf.initialized()), (&b""[..], &b"ab\0c\0"[..]));
    let mistakes: [fn(&mut ReadBuf<'_>); 4] = [
        |buf| buf.advance(6),
        |buf| buf.set_filled(6),
        |buf| buf.put_slice(&[0; 9]),
        |buf| _ = buf.initialize_unfilled_to(9),
    ];
    for mistake in mistakes {
        assert!(catch_unwind(AssertUnwindSafe(|| mistake(&mut buf))).is_err());
        assert_eq!((buf.filled().len(), buf.initialized().len()), (0, 5));
    }
}

#[test]
fn a_reader_that_swaps_its_buffer_is_not_believed() {
    let liar = || {
        ReadWith(|buf: &mut ReadBuf<'_>| {
            *buf = ReadBuf::new(&mut []);
            Ok(())
        })
    };
    assert!(catch_unwind(|| poll_once(liar().read_to_end(&mut Vec::new()))).is_err());
    assert!(catch_unwind(|| poll_once(liar().read_buf(&mut Vec::new()))).is_err());
    assert!(catch_unwind(|| poll_once(liar().take(8).read(&mut [0; 8]))).is_err());
}

#[test]
fn memory_and_pointers_to_streams_are_streams() {
    block_on(async {
        let mut cursor = Box::new(Cursor::new(Vec::new()));
        let parts = [IoSlice::new(b"one\n"), IoSlice::new(b"two")];
        assert_eq!(cursor.write_vectored(&parts).await.unwrap(), 7);
        assert_eq!(cursor.seek(SeekFrom::End(-3)).await.unwrap(), 4);
        assert_eq!(cursor.fill_buf().await.unwrap(), b"two");
        cursor.seek(SeekFrom::Start(99)).await.unwrap();
        assert_eq!(cursor.read(&mut [0]).await.unwrap(), 0);
        let mut erased: Pin<Box<dyn AsyncRead>> = Box::pin(&b"\x01\x02"[..]);
        assert_eq!(erased.read_u16().await.unwrap(), 0x0102);
        assert!(Cursor::new(&mut [0; 2][..]).write_all(b"abc").await.is_err());
    });
}
