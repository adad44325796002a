//! A stream of bytes in which any loss, repeat or swap shows.

use std::io;
use std::sync::LazyLock;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::actor::{Actor, wait};
use crate::plan::spread;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// The stream repeats after a prime number of bytes.
const PERIOD: usize = 251;
const PIECE_BITS: u32 = 16;

/// Up to 64 KiB of the stream, from `offset`.
pub fn piece(offset: usize, length: usize) -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> =
        LazyLock::new(|| (0..PERIOD + (1 << PIECE_BITS)).map(|at| (at % PERIOD) as u8).collect());
    &BYTES[offset % PERIOD..][..length]
}

/// Writes some of the stream between `offset` and `end`, and says how much.
pub async fn write_some(
    me: &mut Actor,
    writer: &mut (impl AsyncWrite + Send + Unpin),
    offset: usize,
    end: usize,
) -> io::Result<usize> {
    me.pause().await;
    let piece = piece(offset, spread(&mut me.whim, PIECE_BITS).min(end - offset));
    if me.whim.u8(..4) == 0 {
        let (head, tail) = piece.split_at(piece.len() / 2);
        let pieces = [io::IoSlice::new(head), io::IoSlice::new(tail)];
        return wait!(me, writer.write_vectored(&pieces));
    }
    wait!(me, writer.write(piece))
}

/// Checks the stream to its end, and gives its length.
pub async fn read_all(me: &mut Actor, reader: &mut (impl AsyncRead + Send + Unpin)) -> usize {
    let (mut offset, mut buffer) = (0, vec![0; 1 << PIECE_BITS]);
    loop {
        me.pause().await;
        let room = spread(&mut me.whim, PIECE_BITS);
        let read = wait!(me, reader.read(&mut buffer[..room]));
        match me.need(read) {
            0 => return offset,
            read => {
                assert!(buffer[..read] == *piece(offset, read), "the bytes at {offset} are wrong");
                offset += read;
            }
        }
    }
}
