//! `take`, `chain`, `join` and `split`, and the streams with nothing behind them.

use std::io::{IoSlice, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;

use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt};

use crate::mock::*;

#[tokio::test]
async fn take_counts_only_bytes_and_then_touches_its_reader_no_more() {
    let (mut take, mut buf) = (mock([Give(b"a"), BREAK, END, Give(b"bcdef")]).take(3), [0; 8]);
    assert_eq!(take.read(&mut buf).await.unwrap(), 1);
    assert_broke(take.read(&mut buf).await);
    for (count, limit) in [(0, 2), (2, 0), (0, 0)] {
        assert_eq!((take.read(&mut buf).await.unwrap(), take.limit()), (count, limit));
    }
    assert_eq!(take.get_ref().calls, ["read 3", "read 2", "read 2", "read 2"]);
    take.set_limit(u64::MAX);
    assert_eq!(take.get_mut().read_u8().await.unwrap(), b'd');
    assert_eq!(Pin::new(&mut take).get_pin_mut().read_u8().await.unwrap(), b'e');
    assert_eq!((take.read(&mut buf).await.unwrap(), take.limit()), (1, u64::MAX - 1));
}

#[tokio::test]
async fn take_lends_and_consumes_no_more_than_its_limit() {
    let mut take = (&b"abcd"[..]).take(2);
    assert_eq!(take.fill_buf().await.unwrap(), b"ab");
    take.consume(3);
    assert_eq!(take.fill_buf().await.unwrap(), b"");
    assert_eq!(take.into_inner(), b"cd");
}

#[tokio::test]
async fn a_chain_moves_on_at_the_first_end_and_at_nothing_else() {
    let first = mock([Give(b"a"), Wait, BREAK, Give(b"b"), END, Give(b"never")]);
    let (mut chain, mut bytes) = (first.chain(&b"c"[..]), Vec::new());
    assert_eq!(chain.read(&mut []).await.unwrap(), 0);
    assert_broke(chain.read_to_end(&mut bytes).await);
    for _ in 0..2 {
        chain.read_to_end(&mut bytes).await.unwrap();
    }
    assert_eq!(bytes, b"abc");
}

#[tokio::test]
async fn a_chain_lends_each_buffer_in_turn_and_its_readers() {
    let mut chain: io::Chain<&[u8], &[u8]> = b"ab".chain(&b"cdef"[..]);
    for expected in ["ab", "b", "cdef"] {
        assert_eq!(chain.fill_buf().await.unwrap(), expected.as_bytes());
        chain.consume(1);
    }
    chain.get_mut().1.consume(1);
    Pin::new(&mut chain).get_pin_mut().1.consume(1);
    assert_eq!(chain.get_ref(), (&&b""[..], &&b"f"[..]));
    assert_eq!(chain.into_inner(), (&b""[..], &b"f"[..]));
}

#[tokio::test]
async fn a_join_reads_from_one_stream_and_writes_to_the_other() {
    let mut join = io::join(&b"abcde"[..], mock([]).vectored());
    assert!(join.is_write_vectored() && !io::join(io::empty(), mock([])).is_write_vectored());
    assert_eq!(join.read_u8().await.unwrap(), b'a');
    assert_eq!(join.fill_buf().await.unwrap(), b"bcde");
    join.consume(1);
    join.reader_mut().consume(1);
    Pin::new(&mut join).reader_pin_mut().consume(1);
    assert_eq!(join.write_vectored(&[IoSlice::new(b"x")]).await.unwrap(), 1);
    join.writer_mut().write_all(b"y").await.unwrap();
    Pin::new(&mut join).writer_pin_mut().flush().await.unwrap();
    join.shutdown().await.unwrap();
    assert_eq!((*join.reader(), &join.writer().written[..]), (&b"e"[..], &b"xy"[..]));
    assert_eq!(join.into_inner().1.calls, ["writev x", "write y", "flush", "shutdown"]);
}

#[tokio::test]
async fn halves_reach_one_stream_and_know_each_other() {
    let (mut reader, mut writer) = io::split(mock([Give(b"a")]).vectored());
    let (other_reader, other_writer) = io::split(mock([]));
    assert!(reader.is_pair_of(&writer) && writer.is_pair_of(&reader));
    assert!(!reader.is_pair_of(&other_writer) && !writer.is_pair_of(&other_reader));
    assert!(writer.is_write_vectored() && !other_writer.is_write_vectored());
    assert_eq!(reader.read_u8().await.unwrap(), b'a');
    assert_eq!(writer.write_vectored(&[IoSlice::new(b"b")]).await.unwrap(), 1);
    writer.write_all(b"c").await.unwrap();
    writer.flush().await.and(writer.shutdown().await).unwrap();
    assert_eq!(
        reader.unsplit(writer).calls,
        ["read 1", "writev b", "write c", "flush", "shutdown"]
    );
}

#[test]
fn a_stream_is_dropped_with_its_last_half() {
    let bytes: Arc<[u8]> = Arc::new([]);
    let (reader, writer) = io::split(io::join(std::io::Cursor::new(bytes.clone()), io::sink()));
    drop(writer);
    assert_eq!(Arc::strong_count(&bytes), 2);
    drop(reader);
    assert_eq!(Arc::strong_count(&bytes), 1);
}

#[tokio::test]
async fn empty_is_always_at_its_end_and_repeat_never() {
    let mut buf = [0; 3];
    assert_eq!(io::empty().read(&mut buf).await.unwrap(), 0);
    assert_eq!(io::empty().fill_buf().await.unwrap(), b"");
    assert_eq!(io::empty().seek(SeekFrom::Start(9)).await.unwrap(), 0);
    assert_eq!((io::repeat(7).read(&mut buf).await.unwrap(), buf), (3, [7; 3]));
}

#[tokio::test]
async fn empty_and_sink_take_every_byte_of_any_write() {
    let writers: [Box<dyn AsyncWrite + Unpin>; 2] = [Box::new(io::empty()), Box::new(io::sink())];
    for mut writer in writers {
        assert!(writer.is_write_vectored());
        assert_eq!(writer.write_vectored(&[IoSlice::new(b"ab"); 2]).await.unwrap(), 4);
        writer.flush().await.and(writer.shutdown().await).unwrap();
        assert_eq!(writer.write(b"abc").await.unwrap(), 3);
    }
}

#[tokio::test]
async fn a_loop_over_a_stream_that_is_always_ready_yields() {
    macro_rules! yields {
        ($($call:expr),*) => {$(
            tokio::task::yield_now().await;
            assert!((0..1000).any(|_| waits($call)), stringify!($call));
        )*};
    }
    let (mut near, mut far) = io::duplex(usize::MAX);
    yields!(io::empty().read(&mut [0]), io::empty().fill_buf(), io::empty().write(b"a"));
    yields!(io::repeat(0).read_u8(), io::sink().write(b"a"), io::sink().flush());
    yields!(near.write(&[0; 1000]), far.read_u8());
}
