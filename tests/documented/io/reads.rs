//! What each way to read bytes gives, and what an error or a drop leaves behind.

use std::io::ErrorKind::{Interrupted, UnexpectedEof};

use bytes::{BufMut, BytesMut};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::mock::*;

#[tokio::test]
async fn read_makes_one_attempt_and_may_go_on_after_an_end() {
    let (mut reader, mut buf) = (mock([Give(b"ab"), INTERRUPT, END, Wait, Give(b"cdefg")]), [0; 4]);
    assert_eq!((reader.read(&mut buf).await.unwrap(), &buf), (2, b"ab\0\0"));
    assert_eq!(kind(reader.read(&mut buf).await), Interrupted);
    assert_eq!(reader.read(&mut buf).await.unwrap(), 0);
    assert!(waits(reader.read(&mut buf)));
    assert_eq!(reader.read(&mut []).await.unwrap(), 0);
    assert_eq!((reader.read(&mut buf).await.unwrap(), &buf), (4, b"cdef"));
}

#[tokio::test]
async fn read_buf_reads_once_and_advances_the_buffer() {
    let mut reader = mock([Give(b"ab"), Wait, BREAK, Give(b"cde"), BREAK]);
    let mut buf = BytesMut::new();
    assert_eq!(reader.read_buf(&mut buf).await.unwrap(), 2);
    assert!(waits(reader.read_buf(&mut buf)));
    assert_broke(reader.read_buf(&mut buf).await);
    let mut limited = (&mut buf).limit(3);
    assert_eq!(reader.read_buf(&mut limited as &mut dyn BufMut).await.unwrap(), 3);
    assert_eq!(reader.read_buf(&mut limited).await.unwrap(), 0);
    assert_eq!((&buf[..], reader.steps.len()), (&b"abcde"[..], 1));
}

#[tokio::test]
async fn read_exact_fills_the_buffer_and_takes_no_more() {
    let (mut reader, mut buf) = (mock([Give(b"a"), INTERRUPT, Wait, Give(b"bcd")]), [0; 3]);
    assert_eq!((reader.read_exact(&mut buf).await.unwrap(), &buf), (3, b"abc"));
    assert_eq!(reader.read_u8().await.unwrap(), b'd');
    assert_eq!(mock([BREAK]).read_exact(&mut []).await.unwrap(), 0);
    assert_broke(mock([Give(b"a"), BREAK, Give(b"bc")]).read_exact(&mut buf).await);
    assert!(waits(mock([Give(b"x"), Wait]).read_exact(&mut buf)));
    assert_eq!(buf[0], b'x');

    let error = mock([Give(b"a")]).read_exact(&mut buf).await.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (UnexpectedEof, "early eof"));
}

#[tokio::test]
async fn numbers_are_read_in_their_byte_order_and_fail_as_read_exact_does() {
    const BYTES: &[u8] = b"\xc1\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10";
    macro_rules! check {
        ($($type:ident: $big:ident $little:ident,)*) => {$(
            check!($type, $big, from_be_bytes);
            check!($type, $little, from_le_bytes);
        )*};
        ($type:ident, $read:ident, $decode:ident) => {
            let (first, rest) = BYTES.split_at(1);
            let mut reader = mock([INTERRUPT, Give(first), Wait, INTERRUPT, Give(rest)]);
            assert_eq!(reader.$read().await.unwrap(), $type::$decode(*BYTES.first_chunk().unwrap()));
            assert_broke(mock([BREAK]).$read().await);
            let error = (&BYTES[..size_of::<$type>() - 1]).$read().await.unwrap_err();
            assert!(error.kind() == UnexpectedEof && error.get_ref().is_none());
        };
    }
    check! {
        u8: read_u8 read_u8,
        i8: read_i8 read_i8,
        u16: read_u16 read_u16_le,
        i16: read_i16 read_i16_le,
        u32: read_u32 read_u32_le,
        i32: read_i32 read_i32_le,
        u64: read_u64 read_u64_le,
        i64: read_i64 read_i64_le,
        u128: read_u128 read_u128_le,
        i128: read_i128 read_i128_le,
        f32: read_f32 read_f32_le,
        f64: read_f64 read_f64_le,
    }
}

#[tokio::test]
async fn a_dropped_read_of_one_byte_has_read_nothing() {
    let mut reader = mock([Wait, Wait, Give(b"a")]);
    assert!(waits(reader.read_u8()) && waits(reader.read_i8()));
    assert_eq!(reader.read_u8().await.unwrap(), b'a');
}

#[tokio::test]
async fn read_to_end_appends_and_keeps_what_came_before_an_error_or_a_drop() {
    let mut reader = mock([Give(b"a"), BREAK, Give(b"b"), Wait, Give(b"c"), INTERRUPT, END, BREAK]);
    let mut bytes = b">".to_vec();
    assert_broke(reader.read_to_end(&mut bytes).await);
    assert!(waits(reader.read_to_end(&mut bytes)));
    assert_eq!(bytes, b">ab");
    assert_eq!((reader.read_to_end(&mut bytes).await.unwrap(), &bytes[..]), (1, &b">abc"[..]));
}

#[tokio::test]
async fn read_to_end_does_not_grow_a_vector_that_fits() {
    let mut bytes = Vec::with_capacity(100);
    (&[7; 100][..]).read_to_end(&mut bytes).await.unwrap();
    assert_eq!((bytes.len(), bytes.capacity()), (100, 100));
}

#[tokio::test]
async fn read_until_appends_through_the_delimiter_and_counts_from_each_call() {
    let steps = [Give(b"a"), BREAK, Give(b"b"), Wait, Give(b"c"), INTERRUPT, Give(b"-d")];
    let (mut reader, mut bytes) = (BufReader::new(mock(steps)), Vec::new());
    assert_broke(reader.read_until(b'-', &mut bytes).await);
    assert!(waits(reader.read_until(b'-', &mut bytes)));
    for (count, all) in [(2, "abc-"), (1, "abc-d"), (0, "abc-d")] {
        assert_eq!(reader.read_until(b'-', &mut bytes).await.unwrap(), count);
        assert_eq!(bytes, all.as_bytes());
    }
}

#[tokio::test]
async fn split_gives_segments_without_the_delimiter() {
    let steps = [Give(b"a--b"), INTERRUPT, Give(b"c-d")];
    let mut segments = BufReader::new(mock(steps)).split(b'-');
    for expected in ["a", "", "bc", "d"] {
        assert_eq!(segments.next_segment().await.unwrap().unwrap(), expected.as_bytes());
    }
    assert_eq!(segments.next_segment().await.unwrap(), None);
}

#[tokio::test]
async fn part_of_a_segment_survives_an_error_or_a_drop() {
    for last in [END, Give(b"-")] {
        let mut segments =
            BufReader::new(mock([Give(b"a"), BREAK, Give(b"b"), Wait, last])).split(b'-');
        assert_broke(segments.next_segment().await);
        assert!(waits(segments.next_segment()));
        assert_eq!(segments.next_segment().await.unwrap().unwrap(), b"ab");
    }
}

#[tokio::test]
async fn fill_buf_reads_only_into_an_empty_buffer_and_takes_nothing_from_it() {
    let mut reader = BufReader::new(mock([Wait, Give(b"abc"), BREAK, END, Give(b"d")]));
    assert!(waits(reader.fill_buf()));
    for (expected, used) in [("abc", 0), ("abc", 1), ("bc", 2)] {
        assert_eq!(reader.fill_buf().await.unwrap(), expected.as_bytes());
        reader.consume(used);
    }
    assert_broke(reader.fill_buf().await);
    assert_eq!(reader.fill_buf().await.unwrap(), b"");
    assert_eq!(reader.fill_buf().await.unwrap(), b"d");
}
