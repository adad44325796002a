//! Seeks through the buffered types, between reads and writes.

use std::io::SeekFrom;

use fastrand::Rng;
use tokio::io::{AsyncSeek, AsyncSeekExt, BufReader, BufStream, BufWriter};

use super::scripted::{ANY, Fault, Scripted};
use super::{readers, show, size, text, writers};
use crate::io::notes::{Bytes, note, one_of};

pub async fn play(rng: &mut Rng) {
    let (bytes, capacity) = (text(rng, 8), size(rng));
    let far = Scripted::new(rng, bytes, 100, ANY);
    let faults = [Fault::Short, Fault::Pending, Fault::Pending, Fault::Os];
    far.state().control_faults = (0..8).map(|_| rng.choice(faults).unwrap()).collect();
    let mut reader = BufReader::with_capacity(1 + capacity, far.clone());
    let mut writer = BufWriter::with_capacity(capacity, far.clone());
    let mut stream = BufStream::with_capacity(1 + capacity, capacity, far.clone());
    let layer = rng.u8(..3);
    note(format_args!("seeking layer {layer} of size {capacity}"));
    for _ in 0..rng.u32(..24) {
        match (layer, rng.u8(..3)) {
            (0, 0) => seek(rng, &mut reader).await,
            (0, _) => readers::read_buffered(rng, &mut reader).await,
            (1, 0) => seek(rng, &mut writer).await,
            (1, _) => writers::write(rng, &mut writer).await,
            (_, 0) => seek(rng, &mut stream).await,
            (_, 1) => readers::read_buffered(rng, &mut stream).await,
            _ => writers::write(rng, &mut stream).await,
        }
        let (bytes, at) = (far.contents(), far.state().bytes.position());
        note(format_args!("  far end {bytes:?} at {at}, read ahead {:?}", Bytes(reader.buffer())));
    }
}

async fn seek(rng: &mut Rng, stream: &mut (impl AsyncSeek + Unpin)) {
    let offset = rng.i64(-40..40);
    note(format_args!("offset {offset}"));
    one_of!(rng, show, {
        3 => Some(stream.seek(SeekFrom::Start(offset.unsigned_abs())).await),
        3 => Some(stream.seek(SeekFrom::Current(offset)).await),
        2 => Some(stream.seek(SeekFrom::End(offset)).await),
        1 => Some(stream.seek(SeekFrom::Current(i64::MIN)).await),
        1 => Some(stream.rewind().await),
        2 => Some(stream.stream_position().await),
    });
}
