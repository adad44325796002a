//! Stacks of readers.

use std::io::Cursor;

use bytes::BufMut;
use fastrand::Rng;
use tokio::io::{self, AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt};
use tokio::io::{BufReader, BufStream, BufWriter};

use super::scripted::{ANY, Fault, Scripted};
use super::{patience, show, size, text, within};
use crate::io::notes::{Bytes, note, one_of};

type Reader = Box<dyn AsyncRead + Unpin>;
type Buffered = Box<dyn AsyncBufRead + Unpin>;

pub async fn play(rng: &mut Rng) {
    if rng.u8(..3) == 0 {
        let mut reader = stack(rng, ANY);
        for _ in 0..rng.u32(..16) {
            read(rng, &mut reader).await;
        }
        return;
    }
    let mut reader = buffered_stack(rng, ANY);
    for _ in 0..rng.u32(..12) {
        match rng.u8(..3) {
            0 => read(rng, &mut reader).await,
            _ => read_buffered(rng, &mut reader).await,
        }
    }
    if rng.bool() {
        let mut lines = reader.lines();
        for _ in 0..12 {
            note(format_args!("line: {}", show(within(patience(rng), lines.next_line()).await)));
        }
    } else {
        let mut segments = reader.split(b',');
        for _ in 0..12 {
            let segment = within(patience(rng), segments.next_segment()).await;
            note(format_args!("segment: {}", show(segment)));
        }
    }
}

pub fn stack(rng: &mut Rng, faults: &[Fault]) -> Reader {
    let (layer, n) = (rng.u8(..12), size(rng));
    note(format_args!("reader layer {layer} of size {n}"));
    match layer {
        0 | 1 => Box::new(buffered_stack(rng, faults)),
        2 => Box::new(stack(rng, faults).take(4 * n as u64)),
        3 => Box::new(stack(rng, faults).chain(stack(rng, faults))),
        4 => Box::new(io::split(io::join(stack(rng, faults), io::sink())).0),
        5 => Box::new(BufWriter::new(io::join(stack(rng, faults), io::sink()))),
        _ => {
            let bytes = text(rng, 8);
            let span = bytes.len();
            Box::new(Scripted::new(rng, bytes, span, faults))
        }
    }
}

pub fn buffered_stack(rng: &mut Rng, faults: &[Fault]) -> Buffered {
    let (layer, n) = (rng.u8(..12), size(rng));
    note(format_args!("buffered layer {layer} of size {n}"));
    match layer {
        0 => Box::new(buffered_stack(rng, faults).take(4 * n as u64)),
        1 => Box::new(buffered_stack(rng, faults).chain(buffered_stack(rng, faults))),
        2 => Box::new(Cursor::new(text(rng, 4)).chain(buffered_stack(rng, faults))),
        3 => Box::new(io::join(io::empty().chain(buffered_stack(rng, faults)), io::sink())),
        4 => Box::new(BufStream::with_capacity(1 + n, n, io::join(stack(rng, faults), io::sink()))),
        5 => Box::new(BufReader::new(stack(rng, faults))),
        _ => Box::new(BufReader::with_capacity(1 + n, stack(rng, faults))),
    }
}

/// Makes a call of `AsyncReadExt`, and notes what it leaves in the caller's buffer.
pub async fn read(rng: &mut Rng, reader: &mut (impl AsyncRead + Unpin)) {
    let (waits, mut room) = (patience(rng), vec![0; size(rng)]);
    let (mut bytes, mut string) = (prefix(rng).into_bytes(), prefix(rng));
    bytes.reserve(room.len());
    one_of!(rng, show, {
        6 => within(waits, reader.read(&mut room)).await,
        3 => within(waits, reader.read_buf(&mut (&mut bytes).limit(room.len()))).await,
        3 => within(waits, reader.read_exact(&mut room)).await,
        1 => within(waits, reader.read_u8()).await,
        1 => within(waits, reader.read_i16_le()).await,
        1 => within(waits, reader.read_u64()).await,
        1 => within(waits, reader.read_to_end(&mut bytes)).await,
        2 => clear_if_dropped(within(waits, reader.read_to_string(&mut string)).await, &mut string),
    });
    note(format_args!("  leaves {:?}, {:?}, {string:?}", Bytes(room), Bytes(bytes)));
}

/// [`read`], for `AsyncBufReadExt`.
pub async fn read_buffered(rng: &mut Rng, reader: &mut (impl AsyncBufRead + Unpin)) {
    let (waits, most) = (patience(rng), size(rng));
    let (mut bytes, mut string) = (prefix(rng).into_bytes(), prefix(rng));
    one_of!(rng, show, {
        1 => within(waits, reader.read_until(b',', &mut bytes)).await,
        2 => clear_if_dropped(within(waits, reader.read_line(&mut string)).await, &mut string),
        1 => within(waits, fill_and_consume(reader, most)).await,
    });
    note(format_args!("  leaves {:?}, {string:?}", Bytes(bytes)));
}

async fn fill_and_consume(
    reader: &mut (impl AsyncBufRead + Unpin),
    most: usize,
) -> io::Result<Bytes<Vec<u8>>> {
    let bytes = reader.fill_buf().await?.to_vec();
    reader.consume(most.min(bytes.len()));
    Ok(Bytes(bytes))
}

fn prefix(rng: &mut Rng) -> String {
    if rng.bool() { "é>".into() } else { String::new() }
}

/// Tokio promises nothing of the string after a dropped call.
fn clear_if_dropped<T>(result: Option<T>, string: &mut String) -> Option<T> {
    if result.is_none() {
        string.clear();
    }
    result
}
