//! The buffered types, beside the standard library's.

use std::io::{BufRead, Cursor, ErrorKind, IoSlice, Read, Seek, Write};

use fastrand::Rng;
use rt_io::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use rt_io::io::{BufReader, BufStream, BufWriter};

use super::mocks::*;
use crate::probes::*;

#[test]
fn buf_reader_agrees_with_std() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (bytes, capacity) = (random_bytes(rng, 300), rng.usize(1..40));
        let mut ours = BufReader::with_capacity(capacity, Fitful::new(seed, bytes.clone()));
        let mut std = std::io::BufReader::with_capacity(capacity, Cursor::new(bytes));
        for _ in 0..60 {
            let (mut got, mut expected) = (Vec::new(), Vec::new());
            match rng.u8(..5) {
                0 => {
                    let len = rng.u64(..60);
                    block_on((&mut ours).take(len).read_to_end(&mut got)).unwrap();
                    (&mut std).take(len).read_to_end(&mut expected).unwrap();
                }
                1 => {
                    let count = block_on(ours.read_until(b'\n', &mut got)).unwrap();
                    assert_eq!(count, std.read_until(b'\n', &mut expected).unwrap());
                }
                2 => {
                    got = block_on(ours.fill_buf()).unwrap().to_vec();
                    assert_eq!(got.is_empty(), std.fill_buf().unwrap().is_empty());
                    got.truncate(rng.usize(..10));
                    ours.consume(got.len());
                    expected.resize(got.len(), 0);
                    std.read_exact(&mut expected).unwrap();
                }
                3 => {
                    let to = random_seek(rng);
                    let position = block_on(ours.seek(to)).ok();
                    assert_eq!(position, std.seek(to).ok(), "seed {seed}");
                    assert!(position.is_none_or(|at| at == ours.get_ref().bytes.position()));
                }
                _ => assert_eq!(block_on(ours.stream_position()).ok(), std.stream_position().ok()),
            }
            assert_eq!(got, expected, "seed {seed}");
        }
    }
}

#[test]
fn buf_writer_agrees_with_std() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let capacity = rng.usize(..40);
        let mut ours = BufWriter::with_capacity(capacity, Fitful::new(seed, ""));
        let mut std = std::io::BufWriter::with_capacity(capacity, Cursor::new(Vec::new()));
        for _ in 0..60 {
            let parts = [(); 3].map(|()| random_bytes(rng, 25));
            match rng.u8(..5) {
                0 | 1 => {
                    block_on(ours.write_all(&parts[0])).unwrap();
                    std.write_all(&parts[0]).unwrap();
                }
                2 => {
                    let slices = parts.each_ref().map(|part| IoSlice::new(part));
                    let count = block_on(ours.write_vectored(&slices)).unwrap();
                    assert_eq!(count == 0, parts.concat().is_empty());
                    std.write_all(&parts.concat()[..count]).unwrap();
                }
                3 => {
                    let to = random_seek(rng);
                    assert_eq!(block_on(ours.seek(to)).ok(), std.seek(to).ok(), "seed {seed}");
                }
                _ => {
                    block_on(ours.flush()).and(std.flush()).unwrap();
                    assert_eq!(ours.get_ref().bytes, *std.get_ref(), "seed {seed}");
                }
            }
            assert!(ours.buffer().len() <= capacity);
        }
    }
}

#[test]
fn small_operations_share_one_call_and_large_ones_bypass_the_buffer() {
    block_on(async {
        let mut reader = BufReader::with_capacity(4, &b"abcdefghijkl"[..]);
        reader.read_u8().await.unwrap();
        assert_eq!(reader.buffer(), b"bcd");
        reader.consume(usize::MAX);
        assert_eq!(reader.read(&mut [0; 6]).await.unwrap(), 6);

        let mut writer = BufWriter::with_capacity(4, script([Ok(b"abc"), Ok(b"defgh")]));
        for part in ["a", "bc", "defgh"] {
            assert_eq!(writer.write(part.as_bytes()).await.unwrap(), part.len());
        }
        assert_eq!(writer.buffer(), b"");
    });
}

#[test]
#[should_panic = "a read buffer's capacity must be greater than 0"]
fn a_reader_must_buffer_something() {
    BufReader::with_capacity(0, &b"not the end"[..]);
}

#[test]
fn a_failed_flush_keeps_what_was_not_written() {
    block_on(async {
        let mut writer = BufWriter::new(script([Ok(b"a"), Err(ErrorKind::Other), Ok(b"bc")]));
        writer.write_all(b"abc").await.unwrap();
        assert_eq!(kind(writer.flush().await), ErrorKind::Other);
        assert_eq!(writer.buffer(), b"bc");
        writer.flush().await.unwrap();
    });
}

#[test]
fn a_buf_stream_keeps_both_buffers_of_the_layers_that_it_is_made_from() {
    block_on(async {
        let (near, mut far) = rt_io::io::duplex(64);
        far.write_all(b"abc").await.unwrap();
        let mut layers = BufWriter::new(BufReader::new(near));
        assert_eq!(layers.read_u8().await.unwrap(), b'a');
        layers.write_all(b"x").await.unwrap();
        let mut stream = BufStream::from(layers);
        assert_eq!(stream.fill_buf().await.unwrap(), b"bc");
        assert!(poll_once(far.read_u8()).is_pending());
        stream.flush().await.unwrap();
        assert_eq!(far.read_u8().await.unwrap(), b'x');

        let mut stream = BufStream::new(Fitful::new(0, ""));
        stream.write_all(b"hello").await.unwrap();
        stream.rewind().await.unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), b'h');
        assert_eq!(stream.stream_position().await.unwrap(), 1);
    });
}
