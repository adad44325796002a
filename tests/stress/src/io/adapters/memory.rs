//! Pipes in memory. A call that would wait is dropped.

use std::io::IoSlice;

use fastrand::Rng;
use futures::FutureExt;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, SimplexStream};

use super::{show, size, text};
use crate::io::notes::{Bytes, note, one_of};

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

pub async fn play(rng: &mut Rng) {
    let capacity = 1 + size(rng);
    let (near, far) = io::duplex(capacity);
    let mut ends: Vec<Box<dyn Stream>> = match rng.u8(..3) {
        0 => vec![Box::new(SimplexStream::new_unsplit(capacity))],
        _ => vec![Box::new(near), Box::new(far)],
    };
    note(format_args!("{} ends of size {capacity}", ends.len()));
    for _ in 0..rng.u32(..40) {
        let (side, [a, b]) = (rng.usize(..ends.len()), [(); 2].map(|()| text(rng, 4)));
        let (end, mut room) = (&mut ends[side], vec![0; size(rng)]);
        one_of!(rng, show, {
            12 => end.read(&mut room).now_or_never(),
            6 => end.write(&a).now_or_never(),
            6 => end.write_vectored(&[&a[..], &b].map(IoSlice::new)).now_or_never(),
            1 => end.flush().now_or_never(),
            1 => end.shutdown().now_or_never(),
        });
        note(format_args!("  at end {side}, of {:?}, leaves {:?}", [a, b].map(Bytes), Bytes(room)));
        if ends.len() > 1 && rng.u8(..24) == 0 {
            ends.remove(side);
        }
    }
}
