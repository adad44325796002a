//! Misuse panics, at the caller's line where the call is not `async`.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Once;
use std::task::{Context, Poll};

use tokio::io::{self, AsyncRead, AsyncReadExt, BufReader, BufStream, ReadBuf, SimplexStream};

use crate::mock::*;

/// The file in which `misuse` panics.
#[track_caller]
fn culprit<T>(misuse: impl FnOnce() -> T) -> String {
    thread_local!(static FILE: RefCell<String> = const { RefCell::new(String::new()) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            FILE.set(panic.location().unwrap().file().into());
            report(panic);
        }));
    });
    assert!(panic::catch_unwind(AssertUnwindSafe(misuse)).is_err(), "it did not panic");
    FILE.take()
}

#[test]
#[expect(deprecated)]
fn a_buffer_of_no_size_is_refused() {
    assert_eq!(culprit(|| BufReader::with_capacity(0, io::empty())), file!());
    assert_eq!(culprit(|| BufStream::with_capacity(0, 1, io::empty())), file!());
    assert_eq!(culprit(|| io::duplex(0)), file!());
    assert_eq!(culprit(|| io::simplex(0)), file!());
    assert_eq!(culprit(|| SimplexStream::new_unsplit(0)), file!());
    for (there, back) in [(0, 1), (1, 0)] {
        let (a, b) = (&mut io::empty(), &mut io::empty());
        culprit(|| waits(io::copy_bidirectional_with_sizes(a, b, there, back)));
    }
}

#[test]
fn halves_of_different_streams_do_not_join() {
    let ((reader, _), (_, writer)) = (io::split(io::empty()), io::split(io::empty()));
    assert_eq!(culprit(|| reader.unsplit(writer)), file!());
}

#[test]
fn a_read_buf_is_never_filled_past_what_is_initialized_or_fits() {
    let misuses: [fn(&mut ReadBuf<'_>); 5] = [
        |buf| buf.advance(1),
        |buf| buf.advance(usize::MAX),
        |buf| buf.set_filled(2),
        |buf| buf.put_slice(b"abcd"),
        |buf| _ = buf.initialize_unfilled_to(4),
    ];
    for misuse in misuses {
        let mut bytes = [MaybeUninit::uninit(); 4];
        let mut buf = ReadBuf::uninit(&mut bytes);
        buf.put_slice(b"a");
        assert_eq!(culprit(|| misuse(&mut buf)), file!());
    }
}

#[test]
fn a_reader_that_swaps_the_buffer_exposes_no_uninitialized_bytes() {
    struct Swapper;
    impl AsyncRead for Swapper {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            *buf = ReadBuf::new(vec![0; 4].leak());
            buf.advance(4);
            Poll::Ready(Ok(()))
        }
    }
    culprit(|| waits(Swapper.read_buf(&mut Vec::new())));
    culprit(|| waits(Swapper.read_to_end(&mut Vec::with_capacity(64))));
    culprit(|| waits(Swapper.take(8).read(&mut [0; 8])));
}
