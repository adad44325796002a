//! When the buffered types touch their streams, and what they hold meanwhile.

use std::io::{ErrorKind, IoSlice};
use std::pin::Pin;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::io::{BufReader, BufStream, BufWriter};

use crate::mock::*;

#[tokio::test]
async fn small_reads_share_one_call_and_large_ones_bypass_the_buffer() {
    let mut reader = BufReader::with_capacity(4, mock([Give(b"abcdefghijkl")]));
    assert_eq!(reader.buffer(), b"");
    assert_eq!((reader.read_u8().await.unwrap(), reader.buffer()), (b'a', &b"bcd"[..]));
    for count in [3, 6] {
        assert_eq!(reader.read(&mut [0; 6]).await.unwrap(), count);
    }
    assert_eq!(reader.get_ref().calls, ["read 4", "read 6"]);
}

#[tokio::test]
async fn the_default_buffers_hold_8_kib() {
    let mut stream = BufStream::new(mock([]));
    stream.fill_buf().await.unwrap();
    for _ in 0..8192 {
        stream.write_u8(0).await.unwrap();
    }
    assert_eq!(stream.get_ref().calls, ["read 8192"]);
    stream.write_u8(0).await.unwrap();
    assert_eq!(stream.get_ref().written.len(), 8192);
}

#[tokio::test]
async fn small_writes_share_one_call_and_large_ones_bypass_the_buffer() {
    let mut writer = BufWriter::with_capacity(4, mock([]));
    for part in ["a", "bc", "de", "fghi", "j"] {
        assert_eq!(writer.write(part.as_bytes()).await.unwrap(), part.len());
    }
    assert_eq!(writer.buffer(), b"j");
    writer.flush().await.unwrap();
    writer.write_all(b"k").await.unwrap();
    writer.shutdown().await.unwrap();
    let calls = ["write abc", "write de", "write fghi", "write j", "flush", "write k", "shutdown"];
    assert_eq!(writer.get_ref().calls, calls);
}

#[tokio::test]
async fn a_writer_with_no_capacity_passes_every_write_on() {
    let mut writer = BufWriter::with_capacity(0, mock([]));
    writer.write_all(b"a").await.unwrap();
    assert_eq!(writer.get_ref().written, b"a");
    let mut stream = BufStream::with_capacity(1, 0, mock([]));
    stream.write_all(b"a").await.unwrap();
    assert_eq!(stream.get_ref().written, b"a");
}

#[tokio::test]
async fn a_buffered_writer_is_vectored_whatever_is_under_it() {
    let slices = [&b""[..], b"ab", b"cd"].map(IoSlice::new);
    for (capacity, vectored, taken, buffered) in
        [(8, false, 4, "abcd"), (8, true, 4, "abcd"), (3, false, 2, "ab"), (3, true, 4, "")]
    {
        let mut writer = BufWriter::with_capacity(capacity, mock([]));
        writer.get_mut().vectored = vectored;
        assert!(writer.is_write_vectored());
        assert_eq!(writer.write_vectored(&slices).await.unwrap(), taken);
        assert_eq!(writer.buffer(), buffered.as_bytes());
    }
}

#[tokio::test]
async fn a_slice_too_large_for_the_buffer_is_a_plain_write_to_a_writer_that_is_not_vectored() {
    let mut writer = BufWriter::with_capacity(2, mock([]));
    let slices = [&b""[..], b"abc", b"d"].map(IoSlice::new);
    assert_eq!(writer.write_vectored(&slices).await.unwrap(), 3);
    assert_eq!(writer.get_ref().calls, ["write abc"]);
}

#[tokio::test]
async fn a_flush_that_fails_or_is_dropped_neither_loses_nor_repeats() {
    let steps = [Allow(1), Wait, Allow(1), BREAK, Allow(1), Allow(0), INTERRUPT];
    let mut writer = BufWriter::with_capacity(5, mock(steps));
    writer.write_all(b"abcd").await.unwrap();
    assert!(waits(writer.flush()));
    assert_broke(writer.flush().await);
    // What was passed on has made room.
    writer.write_all(b"efg").await.unwrap();
    assert_eq!(writer.buffer(), b"cdefg");
    assert_eq!(kind(writer.shutdown().await), ErrorKind::WriteZero);
    writer.flush().await.unwrap();
    assert_eq!(writer.get_ref().written, b"abcdefg");
}

#[tokio::test]
async fn unwrapping_or_dropping_discards_the_buffers() {
    let mut far = mock([Give(b"ab"), Give(b"c")]);
    let mut stream = BufStream::new(&mut far);
    stream.read_u8().await.unwrap();
    stream.write_u8(0).await.unwrap();
    let mut reader = BufReader::new(stream.into_inner());
    assert_eq!(reader.read_u8().await.unwrap(), b'c');
    let mut writer = BufWriter::new(reader.into_inner());
    writer.write_u8(0).await.unwrap();
    BufWriter::new(writer.into_inner()).write_u8(0).await.unwrap();
    assert_eq!(far.written, b"");
}

#[tokio::test]
async fn each_layer_passes_the_other_direction_straight_through() {
    let mut reader = BufReader::new(mock([]).vectored());
    assert!(reader.is_write_vectored() && !BufReader::new(mock([])).is_write_vectored());
    assert_eq!(reader.write_vectored(&[IoSlice::new(b"a")]).await.unwrap(), 1);
    reader.write_all(b"b").await.unwrap();
    reader.flush().await.unwrap();
    reader.shutdown().await.unwrap();
    assert_eq!(
        Pin::new(&mut reader).get_pin_mut().calls,
        ["writev a", "write b", "flush", "shutdown"]
    );

    let mut writer = BufWriter::new(mock([Give(b"ab")]));
    writer.write_u8(0).await.unwrap();
    assert_eq!(writer.read_u8().await.unwrap(), b'a');
    assert_eq!(Pin::new(&mut writer).get_pin_mut().calls, ["read 1"]);
}

#[tokio::test]
async fn a_buf_stream_keeps_both_buffers_of_the_layers_that_it_is_made_from() {
    let far = || mock([Give(b"ab")]);
    let mut one = BufReader::new(BufWriter::new(far()));
    let mut other = BufWriter::new(BufReader::new(far()));
    one.write_u8(b'x').await.and(one.read_u8().await).unwrap();
    other.write_u8(b'x').await.and(other.read_u8().await).unwrap();
    for mut stream in [BufStream::<Mock>::from(one), BufStream::from(other)] {
        assert_eq!(stream.fill_buf().await.unwrap(), b"b");
        assert_eq!(stream.get_mut().written, b"");
        stream.flush().await.unwrap();
        assert_eq!(Pin::new(&mut stream).get_pin_mut().written, b"x");
    }
}
