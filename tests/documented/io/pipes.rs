//! Pipes in memory.

use std::io::{ErrorKind::BrokenPipe, IoSlice};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::io::{DuplexStream, SimplexStream, duplex};

use crate::mock::*;

type Ends = (Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>);

/// Each kind of pipe, in each direction.
#[expect(deprecated)]
fn pipes(size: usize) -> [Ends; 4] {
    fn boxed(ends: (impl AsyncRead + Unpin + 'static, impl AsyncWrite + Unpin + 'static)) -> Ends {
        (Box::new(ends.0), Box::new(ends.1))
    }
    let ((near, far), whole) = (duplex(size), SimplexStream::new_unsplit(size));
    [boxed(duplex(size)), boxed((far, near)), boxed(io::simplex(size)), boxed(io::split(whole))]
}

#[tokio::test]
async fn a_pipe_holds_its_size_and_each_end_wakes_the_other() {
    for (mut reader, mut writer) in pipes(3) {
        let reading = Flag::left_with(reader.read_u8());
        assert!(writer.is_write_vectored());
        assert_eq!(writer.write_vectored(&[IoSlice::new(b"ab"); 2]).await.unwrap(), 3);
        let writing = Flag::left_with(writer.write_u8(0));
        assert!(reading.is_woken() && !writing.is_woken());
        assert_eq!(reader.read_u8().await.unwrap(), b'a');
        assert!(writing.is_woken());
        assert_eq!(writer.write(b"cd").await.unwrap(), 1);
        let mut buf = [0; 4];
        assert_eq!((reader.read(&mut buf).await.unwrap(), &buf), (3, b"bac\0"));
    }
}

#[tokio::test]
async fn a_call_with_no_bytes_never_waits() {
    for (mut reader, mut writer) in pipes(1) {
        assert!(!waits(reader.read(&mut [])));
        writer.write_u8(0).await.unwrap();
        assert!(!waits(writer.write(b"")) && !waits(writer.write_vectored(&[IoSlice::new(b"")])));
        assert!(!waits(writer.write_vectored(&[])) && !waits(writer.flush()));
    }
}

#[tokio::test]
async fn after_a_shutdown_the_reader_gets_what_is_left_and_writes_fail() {
    for (mut reader, mut writer) in pipes(4) {
        writer.write_all(b"ab").await.and(writer.shutdown().await).unwrap();
        assert_eq!(kind(writer.write(b"c").await), BrokenPipe);
        assert_eq!(reader.read_to_end(&mut Vec::new()).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn a_drop_wakes_the_other_end_which_reads_what_is_left_and_cannot_write() {
    let (near, mut far) = duplex(1);
    let flags = [Flag::left_with(far.read_u8()), Flag::left_with(far.write_u16(0))];
    drop(near);
    assert!(flags.iter().all(|flag| flag.is_woken()));
    assert_eq!(kind(far.write_u8(0).await), BrokenPipe);

    let (mut near, mut far) = duplex(1);
    near.write_u8(0).await.unwrap();
    drop(near);
    assert_eq!(far.read_to_end(&mut Vec::new()).await.unwrap(), 1);
}

#[tokio::test]
#[expect(deprecated)]
async fn dropping_half_of_a_simplex_closes_nothing() {
    let ((mut reader, _), (_, mut writer)) = (io::simplex(1), io::simplex(1));
    assert!(waits(reader.read_u8()) && waits(writer.write_u16(0)));
}

/// Holds one end of a pipe, and drops it when it is woken or dropped.
struct Closer(Mutex<Option<DuplexStream>>);

impl Wake for Closer {
    fn wake(self: Arc<Self>) {
        drop(self.0.lock().unwrap().take());
    }
}

#[tokio::test]
async fn a_waker_may_use_the_pipe_as_it_is_woken_or_dropped() {
    for woken in [false, true] {
        let ((mut near, mut far), closer) = (duplex(1), Arc::new(Closer(Mutex::new(None))));
        let waker = Waker::from(closer.clone());
        let waiter = if woken { &mut far } else { &mut near };
        let poll = std::pin::pin!(waiter.read_u8()).poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        *closer.0.lock().unwrap() = Some(far);
        drop((waker, closer));
        match woken {
            true => near.write_u8(0).await.unwrap(),
            false => assert!(waits(near.read_u8())),
        }
        assert_eq!(near.read(&mut [0]).await.unwrap(), 0);
    }
}
