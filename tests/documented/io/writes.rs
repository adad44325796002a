//! Which calls each way to write makes, and what an error or a drop leaves behind.

use std::io::ErrorKind::{Interrupted, WriteZero};
use std::io::IoSlice;

use bytes::Buf;
use tokio::io::AsyncWriteExt;

use crate::mock::*;

fn chain() -> impl Buf {
    Buf::chain(&b"ab"[..], &b"cd"[..])
}

#[tokio::test]
async fn write_makes_one_attempt() {
    let mut writer = mock([Allow(1), Allow(0), INTERRUPT, Wait]);
    assert_eq!(writer.write(b"ab").await.unwrap(), 1);
    assert_eq!(writer.write(b"b").await.unwrap(), 0);
    assert_eq!(kind(writer.write(b"b").await), Interrupted);
    assert!(waits(writer.write_vectored(&[IoSlice::new(b"b")])));
    assert_eq!(writer.write_vectored(&[b"b", b"c"].map(|b| IoSlice::new(b))).await.unwrap(), 2);
    assert_eq!(writer.written, b"abc");
}

#[tokio::test]
async fn write_buf_makes_one_attempt_and_advances_by_what_was_taken() {
    let (mut writer, mut buf) = (mock([Allow(1), Wait, INTERRUPT, Allow(0)]), chain());
    assert_eq!(writer.write_buf(&mut buf).await.unwrap(), 1);
    assert!(waits(writer.write_buf(&mut buf)));
    assert_eq!(kind(writer.write_buf(&mut buf).await), Interrupted);
    for count in [0, 1, 2, 0] {
        assert_eq!(writer.write_buf(&mut buf).await.unwrap(), count);
    }
    assert_eq!((&writer.written[..], writer.calls.len()), (&b"abcd"[..], 6));
}

#[tokio::test]
async fn a_vectored_writer_gets_every_write_of_a_buf_vectored() {
    let calls = ["writev ab|cd", "writev b|cd", "writev d"];
    let (mut writer, mut buf) = (mock([Allow(1), Allow(2)]).vectored(), chain());
    for count in [1, 2, 1] {
        assert_eq!(writer.write_buf(&mut buf).await.unwrap(), count);
    }
    assert_eq!(writer.calls, calls);

    let mut writer = mock([Allow(1), Allow(2)]).vectored();
    writer.write_all_buf(&mut chain()).await.unwrap();
    assert_eq!(writer.calls, calls);
}

#[tokio::test]
async fn any_other_writer_gets_a_buf_one_chunk_at_a_time() {
    let mut writer = mock([]);
    writer.write_all_buf(&mut chain()).await.unwrap();
    assert_eq!(writer.calls, ["write ab", "write cd"]);
}

#[tokio::test]
async fn write_all_buf_leaves_just_what_was_not_written() {
    for vectored in [false, true] {
        let mut writer = mock([Allow(1), BREAK, INTERRUPT, Allow(1), Wait, Allow(1), Allow(0)]);
        let mut buf = chain();
        writer.vectored = vectored;
        assert_broke(writer.write_all_buf(&mut buf).await);
        assert_eq!(buf.chunk(), b"b");
        assert!(waits(writer.write_all_buf(&mut buf)));
        assert_eq!(kind(writer.write_all_buf(&mut buf).await), WriteZero);
        assert_eq!((&writer.written[..], buf.chunk()), (&b"abc"[..], &b"d"[..]));
    }
}

#[tokio::test]
async fn write_all_goes_on_until_the_first_error_that_is_no_interruption() {
    let mut writer = mock([Allow(1), INTERRUPT, Wait, Allow(2), Allow(1), BREAK, Allow(1), Wait]);
    writer.write_all(b"abc").await.unwrap();
    writer.write_all(b"").await.unwrap();
    assert_broke(writer.write_all(b"def").await);
    assert!(waits(writer.write_all(b"gh")));
    writer.write_all(b"gh").await.unwrap();
    assert_eq!(writer.written, b"abcdggh");

    let error = mock([Allow(0)]).write_all(b"a").await.unwrap_err();
    assert!(error.kind() == WriteZero && error.get_ref().is_none());
}

#[tokio::test]
async fn numbers_are_written_in_their_byte_order_and_fail_as_write_all_does() {
    macro_rules! check {
        ($($type:ident: $big:ident $little:ident,)*) => {$(
            check!($type, $big, to_be_bytes);
            check!($type, $little, to_le_bytes);
        )*};
        ($type:ident, $write:ident, $encode:ident) => {
            let value = $type::from_be_bytes(std::array::from_fn(|at| 0xc1 - at as u8));
            let mut writer = mock([INTERRUPT, Allow(1), Wait, INTERRUPT]);
            writer.$write(value).await.unwrap();
            assert_eq!(writer.written, value.$encode());
            assert_broke(mock([BREAK]).$write(value).await);
            assert_eq!(kind(mock([Allow(0)]).$write(value).await), WriteZero);
        };
    }
    check! {
        u8: write_u8 write_u8,
        i8: write_i8 write_i8,
        u16: write_u16 write_u16_le,
        i16: write_i16 write_i16_le,
        u32: write_u32 write_u32_le,
        i32: write_i32 write_i32_le,
        u64: write_u64 write_u64_le,
        i64: write_i64 write_i64_le,
        u128: write_u128 write_u128_le,
        i128: write_i128 write_i128_le,
        f32: write_f32 write_f32_le,
        f64: write_f64 write_f64_le,
    }
}

#[tokio::test]
async fn flush_and_shutdown_wait_and_pass_on_any_error() {
    let mut writer = mock([Wait, INTERRUPT, Wait, BREAK]);
    assert_eq!(kind(writer.flush().await), Interrupted);
    assert_broke(writer.shutdown().await);
    assert_eq!(writer.calls, ["flush", "flush", "shutdown", "shutdown"]);
}
