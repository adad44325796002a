//! The copies, and the streams that only the budget stops.

use std::io::ErrorKind;
use std::pin::pin;

use fastrand::Rng;
use futures::future::join;
use rt_io::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader};
use rt_io::io::{BufWriter, ReadBuf};

use super::mocks::*;
use crate::probes::*;

#[test]
fn a_copy_writes_everything_and_flushes_and_copy_buf_survives_cancelling() {
    for seed in 0..100 {
        let bytes = random_bytes(&mut Rng::with_seed(seed), 500);
        let (mut from, mut to) = (Fitful::new(seed, bytes.clone()), Fitful::new(seed + 1, ""));
        match seed % 2 {
            0 => assert_eq!(block_on(io::copy(&mut from, &mut to)).unwrap(), bytes.len() as u64),
            _ => {
                let mut from = BufReader::new(&bytes[..]);
                despite_cancelling!(io::copy_buf(&mut from, &mut to));
            }
        }
        assert_eq!((to.bytes.get_ref(), to.flushed), (&bytes, bytes.len()));
    }
}

#[test]
fn the_buffer_grows_only_if_a_read_fills_it() {
    for (supply, largest) in [(100, 8 << 10), (usize::MAX, 32 << 10)] {
        let mut seen = 0;
        let reader = ReadWith(|buf: &mut ReadBuf<'_>| {
            seen = buf.remaining().max(seen);
            buf.initialize_unfilled();
            buf.advance(supply.min(buf.remaining()));
            Ok(())
        });
        assert_eq!(
            block_on(io::copy(&mut reader.take(1 << 20), &mut io::sink())).unwrap(),
            1 << 20
        );
        assert_eq!(seen, largest);
    }
}

#[test]
fn a_copy_flushes_while_it_waits_for_more() {
    let ((mut source, mut from), (to, mut target)) = (io::duplex(8), io::duplex(8));
    block_on(source.write_u8(1)).unwrap();
    assert!(poll_once(io::copy(&mut from, &mut BufWriter::new(to))).is_pending());
    assert_eq!(block_on(target.read_u8()).unwrap(), 1);
}

#[test]
fn a_copy_fills_its_buffer_with_short_reads_while_the_writer_waits() {
    let (mut reads, (mut stalled, _peer)) = (0, io::duplex(1));
    let mut trickle = ReadWith(|buf: &mut ReadBuf<'_>| {
        reads += 1;
        buf.put_slice(b"x");
        Ok(())
    });
    assert!(poll_once(io::copy(&mut trickle, &mut stalled)).is_pending());
    assert_eq!(reads, 1 + (8 << 10));
}

#[test]
fn a_copy_ends_at_the_first_error() {
    let (failing, text) = (|| script([Err(ErrorKind::Other)]), &b"text"[..]);
    block_on(async {
        assert_eq!(kind(io::copy(&mut failing(), &mut io::sink()).await), ErrorKind::Other);
        assert_eq!(kind(io::copy(&mut { text }, &mut failing()).await), ErrorKind::Other);
        assert_eq!(kind(io::copy(&mut { text }, &mut script([])).await), ErrorKind::WriteZero);
        let (mut silent, _peer) = io::duplex(1);
        assert_eq!(
            kind(io::copy_bidirectional(&mut silent, &mut failing()).await),
            ErrorKind::Other
        );
    });
}

#[test]
fn one_direction_ends_and_the_other_goes_on() {
    let ((mut client, mut a), (mut b, mut server)) = (io::duplex(3), io::duplex(5));
    let ends = async {
        let (mut request, mut reply) = (String::new(), String::new());
        let ask = async {
            client.write_all(b"a long request").await.unwrap();
            client.shutdown().await.unwrap();
            client.read_to_string(&mut reply).await.unwrap();
        };
        let answer = async {
            server.read_to_string(&mut request).await.unwrap();
            server.write_all(b"the reply").await.unwrap();
            server.shutdown().await.unwrap();
        };
        join(ask, answer).await;
        assert_eq!([request, reply], ["a long request", "the reply"]);
    };
    let (counts, ()) =
        block_on(join(io::copy_bidirectional_with_sizes(&mut a, &mut b, 1, 4), ends));
    assert_eq!(counts.unwrap(), (14, 9));
}

#[test]
#[should_panic = "`b_to_a_buf_size` must be greater than 0"]
fn a_buffer_of_nothing_is_refused() {
    let _ = poll_once(io::copy_bidirectional_with_sizes(&mut io::empty(), &mut io::empty(), 1, 0));
}

#[test]
fn an_endless_direction_starves_neither_the_other_nor_other_tasks() {
    for endless_first in [true, false] {
        current_thread().block_on(async {
            let (mut replies, mut endless) = (Vec::new(), io::repeat(0));
            let mut flood = io::join(&mut endless, &mut replies);
            let mut other = io::join(&b"reply"[..], io::sink());
            {
                let mut copy = pin!(async {
                    match endless_first {
                        true => io::copy_bidirectional(&mut flood, &mut other).await,
                        false => io::copy_bidirectional(&mut other, &mut flood).await,
                    }
                });
                for _ in 0..2 {
                    assert!(poll_once(&mut copy).is_pending());
                    rt_core::yield_now().await;
                }
            }
            assert_eq!(replies, b"reply");
        });
    }
}

#[test]
fn the_budget_stops_a_copy_between_streams_that_spend_none() {
    let mut reads = 0;
    let mut endless = ReadWith(|buf: &mut ReadBuf<'_>| {
        reads += 1;
        buf.put_slice(b"x");
        Ok(())
    });
    let copy = async { poll_once(io::copy(&mut endless, &mut Vec::new())) };
    assert!(current_thread().block_on(copy).is_pending());
    assert_eq!(reads, 128);
}

#[test]
fn each_operation_on_a_trivial_stream_costs_one() {
    let operations: [fn() -> bool; 8] = [
        || poll_once(io::empty().read(&mut [0])).map(Result::unwrap) == 0.into(),
        || poll_once(io::empty().fill_buf()).map(|bytes| bytes.unwrap().len()) == 0.into(),
        || poll_once(io::empty().write(b"ab")).map(Result::unwrap) == 2.into(),
        || poll_once(io::empty().flush()).is_ready(),
        || poll_once(io::repeat(7).read_u16()).map(Result::unwrap) == 0x0707.into(),
        || poll_once(io::sink().write(b"ab")).map(Result::unwrap) == 2.into(),
        || poll_once(io::sink().flush()).is_ready(),
        || poll_once(io::sink().shutdown()).is_ready(),
    ];
    assert_eq!(operations.map(completions_in_one_poll), [128; 8]);
    // A seek waits for the one before it, and then for its own.
    assert_eq!(completions_in_one_poll(|| poll_once(io::empty().rewind()).is_ready()), 64);
}
