//! Seeks, on their own and through buffers.

use std::io::SeekFrom::{Current, End, Start};
use std::io::{Cursor, ErrorKind};
use std::pin::Pin;

use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt};
use tokio::io::{BufReader, BufStream, BufWriter};

use crate::mock::*;

fn digits() -> Cursor<Vec<u8>> {
    Cursor::new(b"0123456789".to_vec())
}

#[tokio::test]
async fn a_seek_gives_the_new_position_and_an_error_leaves_the_stream_usable() {
    let mut cursor = digits();
    assert_eq!(cursor.seek(End(5)).await.unwrap(), 15);
    assert_eq!(cursor.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(kind(cursor.seek(Current(-16)).await), ErrorKind::InvalidInput);
    assert_eq!(cursor.stream_position().await.unwrap(), 15);
    assert_eq!(cursor.rewind().await.unwrap(), 0);
    assert_eq!(cursor.read_u8().await.unwrap(), b'0');
}

#[tokio::test]
async fn a_seek_waits_for_one_that_is_in_progress() {
    let busy = || {
        let mut stream = mock([Wait, Allow(1), Wait, Allow(2)]);
        Pin::new(&mut stream).start_seek(Start(1)).unwrap();
        stream
    };
    assert_eq!(busy().seek(Start(2)).await.unwrap(), 2);
    assert_eq!(BufReader::new(busy()).seek(Start(2)).await.unwrap(), 2);
    assert_eq!(BufWriter::new(busy()).seek(Start(2)).await.unwrap(), 2);
    assert_eq!(BufStream::new(busy()).seek(Start(2)).await.unwrap(), 2);
}

#[tokio::test]
async fn a_relative_seek_counts_from_the_next_byte_and_discards_the_buffer() {
    async fn check(stream: &mut (impl AsyncBufRead + AsyncSeek + Unpin)) {
        assert_eq!(stream.read_u8().await.unwrap(), b'0');
        assert_eq!(stream.seek(Current(2)).await.unwrap(), 3);
        assert_eq!(stream.read_u8().await.unwrap(), b'3');
        assert_eq!(stream.stream_position().await.unwrap(), 4);
    }
    let (mut reader, mut stream) = (BufReader::new(digits()), BufStream::new(digits()));
    check(&mut reader).await;
    check(&mut stream).await;
    assert_eq!(reader.buffer(), b"");
    assert_eq!([reader.into_inner().position(), stream.into_inner().position()], [4, 4]);
}

#[tokio::test]
async fn an_offset_that_would_overflow_takes_two_seeks() {
    let mut reader = BufReader::new(mock([Give(b"abc"), Allow(1), Wait, Allow(7)]));
    reader.read_u8().await.unwrap();
    assert_eq!(reader.seek(Current(i64::MIN)).await.unwrap(), 7);
    let seeks = reader.get_ref().calls.iter().filter(|call| call.starts_with("seek"));
    assert!(seeks.eq(&["seek Current(-2)".into(), format!("seek Current({})", i64::MIN)]));

    let mut reader = BufReader::new(digits());
    reader.read_u8().await.unwrap();
    assert_eq!(kind(reader.seek(Current(i64::MIN)).await), ErrorKind::InvalidInput);
    assert_eq!(reader.into_inner().position(), 1);
}

#[tokio::test]
async fn a_seek_that_fails_loses_nothing_that_was_read_ahead() {
    let mut reader = BufReader::new(digits());
    reader.read_u8().await.unwrap();
    assert_eq!(kind(reader.seek(End(-11)).await), ErrorKind::InvalidInput);
    assert_eq!(reader.read_u8().await.unwrap(), b'1');
}

#[tokio::test]
async fn a_seek_first_writes_out_the_buffer() {
    let (mut writer, mut stream) = (BufWriter::new(digits()), BufStream::new(digits()));
    writer.write_all(b"ab").await.and(stream.write_all(b"ab").await).unwrap();
    assert_eq!(writer.seek(Current(1)).await.unwrap(), 3);
    assert_eq!(stream.seek(Current(1)).await.unwrap(), 3);
    assert_eq!([writer.get_ref().get_ref(), stream.get_ref().get_ref()], [b"ab23456789"; 2]);
}

#[tokio::test]
async fn a_seek_whose_flush_fails_is_forgotten() {
    let mut writer = BufWriter::new(mock([BREAK, Allow(1), Allow(2)]));
    writer.write_all(b"a").await.unwrap();
    assert_broke(writer.seek(Start(1)).await);
    assert_eq!(writer.seek(Start(2)).await.unwrap(), 2);
    assert_eq!(writer.get_ref().calls, ["write a", "write a", "seek Start(2)", "complete"]);
}

#[tokio::test]
async fn a_dropped_seek_is_finished_by_the_next() {
    let stream = || mock([Wait, Allow(1), Allow(2)]);
    let streams: [Box<dyn AsyncSeek + Unpin>; 3] = [
        Box::new(BufReader::new(stream())),
        Box::new(BufWriter::new(stream())),
        Box::new(BufStream::new(stream())),
    ];
    for mut stream in streams {
        assert!(waits(stream.seek(Start(1))));
        assert_eq!(stream.seek(Start(2)).await.unwrap(), 2);
    }
}
