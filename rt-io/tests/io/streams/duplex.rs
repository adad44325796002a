//! Pipes in memory, and `split`.

use std::collections::VecDeque;
use std::io::{ErrorKind, IoSlice};
use std::pin::pin;
use std::task::{Context, Poll};

use fastrand::Rng;
use rt_io::io::{self, AsyncReadExt, AsyncWrite, AsyncWriteExt, SimplexStream};

use super::mocks::*;
use crate::probes::*;

#[test]
fn a_pipe_is_a_bounded_queue_whose_waiting_calls_can_be_dropped() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let capacity = rng.usize(1..30);
        let ((mut near, mut far), mut model) = (io::duplex(capacity), VecDeque::<u8>::new());
        for _ in 0..100 {
            let parts = [vec![rng.u8(..)], random_bytes(rng, 20)];
            let (bytes, room) = (parts.concat(), capacity - model.len());
            if rng.bool() {
                let slices = parts.each_ref().map(|part| IoSlice::new(part));
                let count = bytes.len().min(room);
                let expected = if room == 0 { Poll::Pending } else { count.into() };
                assert_eq!(poll_once(near.write_vectored(&slices)).map(Result::unwrap), expected);
                model.extend(&bytes[..count]);
            } else {
                let (mut buf, count) = (bytes.clone(), bytes.len().min(model.len()));
                let expected = if count == 0 { Poll::Pending } else { count.into() };
                assert_eq!(poll_once(far.read(&mut buf)).map(Result::unwrap), expected);
                assert!(model.drain(..count).eq(buf[..count].iter().copied()));
            }
        }
    }
}

#[test]
fn a_drop_wakes_the_other_end_which_reads_what_is_left_and_cannot_write() {
    let (mut near, far) = io::duplex(1);
    let (mut reader, mut writer) = io::split(far);
    let [(reader_woken, read_waker), (writer_woken, write_waker)] =
        [Probe::with_waker(), Probe::with_waker()];
    assert!(pin!(reader.read_u8()).poll(&mut Context::from_waker(&read_waker)).is_pending());
    assert!(pin!(writer.write_u16(0)).poll(&mut Context::from_waker(&write_waker)).is_pending());
    block_on(near.write_u8(9)).unwrap();
    assert_eq!((reader_woken.is_woken(), writer_woken.is_woken()), (true, false));
    drop(near);
    assert!(writer_woken.is_woken());
    assert_eq!(kind(block_on(writer.write_u8(0))), ErrorKind::BrokenPipe);
    assert_eq!(block_on(reader.read_u8()).unwrap(), 9);
    assert_eq!(block_on(reader.read(&mut [0])).unwrap(), 0);
}

#[test]
fn tasks_echo_through_a_small_pipe() {
    for runtime in both_flavours() {
        let sent = random_bytes(&mut Rng::with_seed(1), 100_000);
        let (near, far) = io::duplex(61);
        let (mut reader, mut writer) = io::split(near);
        runtime.spawn(async {
            let (mut reader, mut writer) = io::split(far);
            io::copy(&mut reader, &mut writer).await
        });
        let bytes = sent.clone();
        runtime.spawn(async move { writer.write_all(&bytes).await.and(writer.shutdown().await) });
        let mut echoed = Vec::new();
        runtime.block_on(reader.read_to_end(&mut echoed)).unwrap();
        assert_eq!(echoed, sent);
    }
}

#[test]
fn each_read_and_write_costs_one_and_a_huge_capacity_allocates_nothing() {
    let (mut near, mut far) = io::duplex(usize::MAX);
    assert_eq!(completions_in_one_poll(|| poll_once(near.write(&[0; 9])).is_ready()), 128);
    assert_eq!(completions_in_one_poll(|| poll_once(far.read_u8()).is_ready()), 128);
}

#[test]
#[expect(deprecated)]
fn a_simplex_reads_what_was_written_until_it_is_shut_down() {
    let (mut reader, mut writer) = io::simplex(2);
    assert!(writer.is_write_vectored());
    assert_eq!(block_on(writer.write(b"abc")).unwrap(), 2);
    assert_eq!(block_on(reader.read_u8()).unwrap(), b'a');
    let (mut whole, mut rest): (SimplexStream, _) = (reader.unsplit(writer), String::new());
    block_on(whole.shutdown()).unwrap();
    block_on(whole.read_to_string(&mut rest)).unwrap();
    assert_eq!((&*rest, kind(block_on(whole.write_u8(0)))), ("b", ErrorKind::BrokenPipe));
}

#[test]
#[should_panic = "halves of one stream"]
fn halves_of_different_streams_do_not_join() {
    let ((reader, ours), (_, theirs)) = (io::split(io::empty()), io::split(io::empty()));
    assert!(ours.is_pair_of(&reader) && !reader.is_pair_of(&theirs));
    reader.unsplit(theirs);
}

#[test]
#[should_panic = "`max_buf_size` must be greater than 0"]
fn a_pipe_must_hold_something() {
    io::duplex(0);
}
