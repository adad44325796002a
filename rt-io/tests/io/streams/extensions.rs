//! The extension methods: what each gives, and what a drop or an error leaves behind.

use std::io::ErrorKind::{Interrupted, InvalidData, Other, UnexpectedEof, WriteZero};
use std::io::{BufRead, IoSlice};

use bytes::{Buf, BytesMut};
use fastrand::Rng;
use rt_io::io::{
    self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, ReadBuf,
};

use super::mocks::*;
use crate::probes::*;

/// Runs `check` on many seeded inputs, each in a stream that waits before every step.
fn for_inputs(check: impl Fn(u64, &[u8], Fitful)) {
    for seed in 0..200 {
        let bytes = random_bytes(&mut Rng::with_seed(seed), 300);
        check(seed, &bytes, Fitful::new(seed, bytes.clone()));
    }
}

#[test]
fn cancelled_reads_lose_nothing() {
    for_inputs(|seed, bytes, mut reader| {
        let (mut got, mut buf) = (Vec::new(), [0; 7]);
        while got.len() < bytes.len() / 2 {
            match (seed as usize + got.len()) % 4 {
                0 => got.push(despite_cancelling!(reader.read_u8())),
                1 => got.push(despite_cancelling!(reader.read_i8()) as u8),
                2 => _ = despite_cancelling!(reader.read_buf(&mut got)),
                _ => {
                    let count = despite_cancelling!(reader.read(&mut buf));
                    got.extend(&buf[..count]);
                }
            }
        }
        despite_cancelling!(reader.read_to_end(&mut got));
        assert_eq!(got, bytes);
    });
}

#[test]
fn cancelled_delimited_reads_lose_nothing_and_agree_with_std() {
    for_inputs(|seed, bytes, reader| {
        let buffered = || BufReader::with_capacity(1 + seed as usize % 9, Fitful::new(seed, bytes));
        let (mut lines, mut segments) = (buffered().lines(), buffered().split(b'a'));
        for line in BufRead::lines(bytes) {
            assert_eq!(despite_cancelling!(lines.next_line()), line.ok());
        }
        assert_eq!(despite_cancelling!(lines.next_line()), None);
        for segment in BufRead::split(bytes, b'a') {
            assert_eq!(despite_cancelling!(segments.next_segment()), segment.ok());
        }
        assert_eq!(despite_cancelling!(segments.next_segment()), None);

        let mut reader = BufReader::new(reader);
        for expected in bytes.split_inclusive(|&byte| byte == b'\n') {
            let mut got = vec![despite_cancelling!(reader.fill_buf())[0]];
            reader.consume(1);
            if got != b"\n" {
                despite_cancelling!(reader.read_until(b'\n', &mut got));
            }
            assert_eq!(got, expected);
        }
        assert_eq!(despite_cancelling!(reader.fill_buf()), b"");
    });
}

#[test]
fn cancelled_writes_and_flushes_neither_lose_nor_repeat() {
    for_inputs(|seed, bytes, _| {
        let mut writer = BufWriter::with_capacity(seed as usize % 30, Fitful::new(seed, ""));
        let mut rest = bytes;
        while rest.len() > bytes.len() / 2 {
            let (front, back) = rest.split_at(rest.len().min(5));
            let count = match (seed as usize + rest.len()) % 5 {
                0 => despite_cancelling!(writer.write(front)),
                1 => despite_cancelling!(writer.write_vectored(&[front, back].map(IoSlice::new))),
                2 => despite_cancelling!(writer.write_buf(&mut Buf::chain(front, back))),
                3 => (despite_cancelling!(writer.write_u8(rest[0])), 1).1,
                _ => (despite_cancelling!(writer.write_i8(rest[0] as i8)), 1).1,
            };
            rest = &rest[count..];
        }
        let (front, back) = rest.split_at(rest.len() / 2);
        let mut rest = Buf::chain(front, back);
        despite_cancelling!(writer.write_all_buf(&mut rest));
        match seed % 3 {
            0 => despite_cancelling!(writer.shutdown()),
            _ => despite_cancelling!(writer.flush()),
        }
        assert_eq!(writer.get_ref().bytes.get_ref(), bytes);
        assert_eq!(writer.get_ref().flushed, bytes.len());
    });
}

#[test]
fn what_is_not_cancel_safe_loses_progress_but_not_the_callers_text() {
    let (mut near, far) = io::duplex(4);
    let (mut far, mut text) = (BufReader::new(far), String::from("kept"));
    assert!(poll_once(near.write_all(b"abcdef")).is_pending());
    assert!(poll_once(far.read_line(&mut text)).is_pending());
    assert!(poll_once(near.write_u64(0)).is_pending());
    assert!(poll_once(far.read_to_string(&mut text)).is_pending());
    assert!(poll_once(near.write_all(b"ghijkl")).is_pending());
    assert!(poll_once(far.read_exact(&mut [0; 5])).is_pending());
    assert!(poll_once(near.write_all(b"m")).is_ready());
    assert!(poll_once(far.read_u16()).is_pending());
    drop(near);
    assert_eq!((block_on(far.read_to_string(&mut text)).unwrap(), &*text), (0, "kept"));
}

#[test]
fn numbers_have_their_byte_order_across_partial_reads_and_writes() {
    macro_rules! check {
        ($($type:ty: $write:ident $read:ident $write_le:ident $read_le:ident,)*) => {$(
            let value = <$type>::from_le_bytes(std::array::from_fn(|i| 0xf0 - 13 * i as u8));
            let mut stream = Fitful::new(1, "");
            stream.$write(value).await.unwrap();
            stream.$write_le(value).await.unwrap();
            assert_eq!(*stream.bytes.get_ref(), [value.to_be_bytes(), value.to_le_bytes()].concat());
            stream.bytes.set_position(0);
            assert_eq!([stream.$read().await.unwrap(), stream.$read_le().await.unwrap()], [value; 2]);
            assert_eq!(kind((&b"x"[..]).$read().await), UnexpectedEof);
        )*};
    }
    block_on(async {
        check! {
            u16: write_u16 read_u16 write_u16_le read_u16_le,
            i16: write_i16 read_i16 write_i16_le read_i16_le,
            u32: write_u32 read_u32 write_u32_le read_u32_le,
            i32: write_i32 read_i32 write_i32_le read_i32_le,
            u64: write_u64 read_u64 write_u64_le read_u64_le,
            i64: write_i64 read_i64 write_i64_le read_i64_le,
            u128: write_u128 read_u128 write_u128_le read_u128_le,
            i128: write_i128 read_i128 write_i128_le read_i128_le,
            f32: write_f32 read_f32 write_f32_le read_f32_le,
            f64: write_f64 read_f64 write_f64_le read_f64_le,
        }
    });
}

#[test]
fn loops_retry_an_interruption_and_single_calls_report_it() {
    let broken = || script([Ok(b"a"), Err(Interrupted), Ok(b"b")]);
    block_on(async {
        assert_eq!(broken().read_exact(&mut [0; 2]).await.unwrap(), 2);
        assert_eq!(broken().read_to_end(&mut vec![0]).await.unwrap(), 2);
        assert_eq!(broken().read_to_string(&mut "x".into()).await.unwrap(), 2);
        assert_eq!(BufReader::new(broken()).read_line(&mut "x".into()).await.unwrap(), 2);
        assert_eq!(io::copy(&mut broken(), &mut broken()).await.unwrap(), 2);
        broken().write_all(b"ab").await.unwrap();
        broken().write_all_buf(&mut &b"ab"[..]).await.unwrap();
        let mut writer = BufWriter::new(broken());
        writer.write_all(b"ab").await.unwrap();
        writer.flush().await.unwrap();
        assert_eq!(kind(script([Err(Interrupted)]).read(&mut [0]).await), Interrupted);
        assert_eq!(kind(script([Err(Interrupted)]).write(b"a").await), Interrupted);
    });
}

#[test]
fn endless_interruptions_do_not_keep_the_thread() {
    let mut reader = ReadWith(|_: &mut ReadBuf<'_>| Err(Interrupted.into()));
    current_thread().block_on(async { assert!(poll_once(reader.read_u32()).is_pending()) });
}

#[test]
fn an_error_keeps_what_came_before_it() {
    let failing = || BufReader::new(script([Ok(b"ab"), Err(Other), Ok(b"c\n")]));
    block_on(async {
        let (mut bytes, mut text) = (Vec::new(), String::from(">"));
        assert_eq!(kind(failing().read_to_end(&mut bytes).await), Other);
        assert_eq!(kind(failing().read_until(b'\n', &mut bytes).await), Other);
        assert_eq!(kind(failing().read_line(&mut text).await), Other);
        assert_eq!((&*bytes, &*text), (&b"abab"[..], ">ab"));
        let mut lines = failing().lines();
        assert_eq!(kind(lines.next_line().await), Other);
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "abc");
        let mut rest = &b"abc"[..];
        assert_eq!(kind(script([Ok(b"a")]).write_all_buf(&mut rest).await), WriteZero);
        assert_eq!(rest, b"bc");
        assert_eq!(kind(script([Ok(b"a")]).write_all(b"abc").await), WriteZero);
    });
}

#[test]
fn text_may_be_cut_anywhere_but_must_be_utf8() {
    block_on(async {
        let mut text = String::new();
        script([Ok(b"\xc3"), Ok(b"\xa9")]).read_to_string(&mut text).await.unwrap();
        let bad = &b"a\xff\nb"[..];
        assert_eq!(kind({ bad }.read_to_string(&mut text).await), InvalidData);
        assert_eq!(kind(AsyncBufReadExt::read_line(&mut { bad }, &mut text).await), InvalidData);
        assert_eq!(text, "é");
        let mut lines = AsyncBufReadExt::lines(bad);
        assert_eq!(kind(lines.next_line().await), InvalidData);
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "b");
    });
}

#[test]
fn reading_to_the_end_grows_no_vector_that_fits_and_zeroes_no_byte_twice() {
    let mut exact = Vec::with_capacity(100);
    block_on((&[1; 100][..]).read_to_end(&mut exact)).unwrap();
    assert_eq!((exact.len(), exact.capacity()), (100, 100));

    let (mut zeroed, mut all) = (0, Vec::new());
    let reader = ReadWith(|buf: &mut ReadBuf<'_>| {
        zeroed += buf.capacity() - buf.initialized().len();
        buf.initialize_unfilled();
        buf.advance(buf.remaining().min(10));
        Ok(())
    });
    block_on(reader.take(1_000_000).read_to_end(&mut all)).unwrap();
    assert_eq!((all.len(), zeroed), (1_000_000, 1_000_000));
}

#[test]
fn a_full_or_empty_buffer_touches_no_stream() {
    block_on(async {
        assert_eq!(script([Err(Other)]).read_buf(&mut &mut [0; 0][..]).await.unwrap(), 0);
        assert_eq!(script([Err(Other)]).write_buf(&mut BytesMut::new()).await.unwrap(), 0);
        assert_eq!(script([Err(Other)]).take(0).read(&mut [0]).await.unwrap(), 0);
    });
}

#[test]
fn take_chain_and_join_pass_the_right_bytes_buffered_or_not() {
    for_inputs(|seed, bytes, reader| {
        let limit = seed as usize;
        let expected = [&bytes[..limit.min(bytes.len())], b"tail"].concat();
        let chain = BufReader::with_capacity(5, reader).take(seed).chain(&b"tail"[..]);
        let mut stream = io::join(chain, Vec::new());
        let mut got = Vec::new();
        block_on(async {
            assert_eq!(stream.read(&mut []).await.unwrap(), 0);
            match seed % 2 {
                0 => stream.read_to_end(&mut got).await.unwrap(),
                _ => stream.read_until(0, &mut got).await.unwrap(),
            };
            stream.write_all(&got).await.unwrap();
        });
        assert_eq!(*stream.writer(), expected);
        assert_eq!(stream.reader().get_ref().0.limit(), limit.saturating_sub(bytes.len()) as u64);
    });
}
