//! Stacks of writers.

use std::io::IoSlice;

use bytes::Buf;
use fastrand::Rng;
use tokio::io::{self, AsyncWrite, AsyncWriteExt, BufReader, BufStream, BufWriter};

use super::scripted::{ANY, Scripted};
use super::{patience, show, size, text, within};
use crate::io::notes::{Bytes, note, one_of};

type Writer = Box<dyn AsyncWrite + Unpin>;

pub async fn play(rng: &mut Rng) {
    let far = Scripted::new(rng, Vec::new(), 150, ANY);
    far.state().control_faults = (0..4).map(|_| *rng.choice(ANY).unwrap()).collect();
    let mut writer = stack(rng, far.clone());
    note(format_args!("vectored: {}", writer.is_write_vectored()));
    for _ in 0..rng.u32(..24) {
        write(rng, &mut writer).await;
        let (bytes, far) = (far.contents(), far.state());
        let counts = (far.flushed, far.shutdowns, far.vectored_writes);
        note(format_args!("  far end {bytes:?}, {counts:?}"));
    }
}

pub fn stack(rng: &mut Rng, far: Scripted) -> Writer {
    let (layer, n) = (rng.u8(..10), size(rng));
    note(format_args!("writer layer {layer} of size {n}"));
    match layer {
        0..3 => Box::new(BufWriter::with_capacity(n, stack(rng, far))),
        3 => Box::new(BufStream::with_capacity(1, n, io::join(io::empty(), stack(rng, far)))),
        4 => Box::new(BufReader::new(io::join(io::empty(), stack(rng, far)))),
        5 => Box::new(io::split(io::join(io::empty(), stack(rng, far))).1),
        _ => Box::new(far),
    }
}

/// Makes a call of `AsyncWriteExt`, and notes how far it advances the caller's buffer.
pub async fn write(rng: &mut Rng, writer: &mut (impl AsyncWrite + Unpin)) {
    let (waits, [a, b, c]) = (patience(rng), [(); 3].map(|()| text(rng, 4)));
    let mut chain = Buf::chain(&a[..], &b[..]).chain(&c[..]);
    one_of!(rng, show, {
        4 => within(waits, writer.write(&a)).await,
        3 => within(waits, writer.write_vectored(&[&a[..], &b, &c].map(IoSlice::new))).await,
        3 => within(waits, writer.write_buf(&mut chain)).await,
        3 => within(waits, writer.write_all_buf(&mut chain)).await,
        3 => within(waits, writer.write_all(&a)).await,
        1 => within(waits, writer.write_u8(b'8')).await,
        1 => within(waits, writer.write_u32_le(0x3132_3334)).await,
        3 => within(waits, writer.flush()).await,
        1 => within(waits, writer.shutdown()).await,
    });
    note(format_args!("  of {:?}, leaves {}", [&a, &b, &c].map(Bytes), chain.remaining()));
}
