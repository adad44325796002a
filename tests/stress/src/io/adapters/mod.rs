//! Stacks of adapters over streams that are short, pending and failing on cue.
//!
//! They run outside any runtime, so that no budget adds a `Pending` of its own.

mod copies;
mod memory;
mod readers;
mod scripted;
mod seeks;
mod writers;

use std::fmt::Debug;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::string::FromUtf8Error;
use std::task::Poll;

use fastrand::Rng;

use super::notes::{Bytes, note};
use crate::plan::spread;

pub fn play(rng: &mut Rng) {
    futures::executor::block_on(async {
        for stack in 0..8 {
            note(format_args!("stack {stack}"));
            match rng.u8(..10) {
                0..4 => readers::play(rng).await,
                4..6 => writers::play(rng).await,
                6 => seeks::play(rng).await,
                7 => memory::play(rng).await,
                8 => copies::one_way(rng).await,
                _ => copies::both_ways(rng).await,
            }
        }
    });
}

/// The result of a call, with its error's message and payload, or `None` if it was dropped.
fn show<T: Debug>(result: Option<io::Result<T>>) -> String {
    match result {
        None => "dropped".into(),
        Some(Ok(value)) => format!("{value:?}"),
        // Tokio words this one in several ways.
        Some(Err(error)) if error.kind() == io::ErrorKind::WriteZero => "WriteZero".into(),
        Some(Err(error)) => {
            let text = error.get_ref().and_then(|inner| inner.downcast_ref::<FromUtf8Error>());
            let bytes = text.map(|text| Bytes(text.as_bytes()));
            format!("{:?}, {:?}, \"{error}\", {bytes:?}", error.kind(), error.raw_os_error())
        }
    }
}

/// Drops `call` if it is pending more than `waits` times.
async fn within<F: Future>(mut waits: u32, call: F) -> Option<F::Output> {
    let mut call = pin!(call);
    poll_fn(|cx| match call.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if waits == 0 => Poll::Ready(None),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    })
    .await
}

/// How many times a call may be pending.
fn patience(rng: &mut Rng) -> u32 {
    if rng.u8(..4) == 0 { rng.u32(..2) } else { u32::MAX }
}

/// A small size, which may be zero.
fn size(rng: &mut Rng) -> usize {
    spread(rng, 6) - 1
}

/// Short lines, in which some characters take several bytes and a few bytes are not UTF-8.
fn text(rng: &mut Rng, bits: u32) -> Vec<u8> {
    let pieces = ["a", "b", "c", "d", ",", "é", "€", "\n", "\r", "\r\n"];
    let (count, spoiled) = (spread(rng, bits) - 1, rng.u8(..3) == 0);
    let piece = |_| match rng.u8(..24) {
        0 if spoiled => b"\xff",
        _ => rng.choice(pieces).unwrap().as_bytes(),
    };
    (0..count).flat_map(piece).copied().collect()
}
