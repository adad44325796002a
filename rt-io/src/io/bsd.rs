//! FreeBSD's POSIX asynchronous I/O, whose completions the kernel posts to a kqueue.

use std::ops::{Deref, DerefMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use mio::{Registry, Token};
use rt_core::driver::{Interest, Readiness, Ready, Report};

use crate::runtime::with_runtime;

/// An operation, or a list of them, that can be told where to announce its completion.
///
/// Implement [`register_borrowed`](Self::register_borrowed) and [`deregister`](Self::deregister).
pub trait AioSource {
    /// [`register_borrowed`](Self::register_borrowed), with the descriptor's number.
    #[deprecated = "implement `register_borrowed`"]
    fn register(&mut self, _kq: RawFd, _token: usize) {
        panic!("an `AioSource` must implement `register_borrowed`");
    }

    /// Sets the operation's `sigevent` to `SIGEV_KEVENT` on `kq`, with `token` as its value. The
    /// descriptor stays open for as long as the [`Aio`] lives.
    fn register_borrowed(&mut self, kq: BorrowedFd<'_>, token: usize) {
        #[expect(deprecated, reason = "a source may implement only that")]
        self.register(kq.as_raw_fd(), token);
    }

    /// Forgets the kqueue. [`Aio::into_inner`] calls it.
    fn deregister(&mut self);
}

/// Lets a task wait for the completion of `E`, which it dereferences to and must submit itself.
/// It holds one descriptor.
pub struct Aio<E> {
    source: E,
    completions: Readiness<KqueueTarget>,
}

/// A completion that [`Aio::poll_ready`] has seen.
#[derive(Debug)]
pub struct AioEvent(Report);

impl<E: AioSource> Aio<E> {
    /// Registers one operation with the current runtime.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn new_for_aio(mut io: E) -> io::Result<Self> {
        let completions = with_runtime(|runtime| {
            Readiness::from_source(runtime, KqueueTarget(None), Interest::READABLE)
        })?;
        // Only now, so that the caller's code runs under no lock of the reactor's.
        let (queue, token) = completions.get_ref().0.as_ref().expect("it is registered");
        io.register_borrowed(queue.as_fd(), token.0);
        Ok(Self { source: io, completions })
    }

    /// [`new_for_aio`](Self::new_for_aio), for a list that is submitted with `lio_listio`.
    #[track_caller]
    pub fn new_for_lio(io: E) -> io::Result<Self> {
        Self::new_for_aio(io)
    }

    /// Ready once the kernel has announced a completion, successful or not. It is an error only if
    /// the runtime has shut down. Only the latest caller is woken.
    pub fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<AioEvent>> {
        self.completions.poll_ready(cx, Interest::READABLE).map_ok(AioEvent)
    }

    /// Forgets `ev`, but no later completion. Call it before submitting the source again.
    pub fn clear_ready(&self, mut ev: AioEvent) {
        self.completions.clear(&mut ev.0, Ready::ALL);
    }

    /// Takes the source out of its runtime.
    pub fn into_inner(mut self) -> E {
        self.source.deregister();
        self.source
    }
}

impl<E: AioSource> Deref for Aio<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.source
    }
}

impl<E: AioSource> DerefMut for Aio<E> {
    fn deref_mut(&mut self) -> &mut E {
        &mut self.source
    }
}

impl<E: AioSource + fmt::Debug> fmt::Debug for Aio<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Aio").field(&self.source).finish()
    }
}

/// The kqueue and token to which a completion must be posted. Registering only records them.
struct KqueueTarget(Option<(OwnedFd, Token)>);

impl mio::event::Source for KqueueTarget {
    fn register(&mut self, queue: &Registry, token: Token, _: mio::Interest) -> io::Result<()> {
        self.0 = Some((queue.as_fd().try_clone_to_owned()?, token));
        Ok(())
    }

    fn reregister(&mut self, _: &Registry, _: Token, _: mio::Interest) -> io::Result<()> {
        Ok(())
    }

    fn deregister(&mut self, _: &Registry) -> io::Result<()> {
        Ok(())
    }
}

/// epoll stands in for the kqueue, and a pipe for the kernel's side of an operation.
#[cfg(all(test, target_os = "linux"))]
#[test]
fn a_completion_wakes_its_task_and_lasts_until_it_is_cleared() {
    use std::future::poll_fn;
    use std::io::{PipeReader, Write};
    use std::task::Waker;

    struct Operation(PipeReader, bool);

    impl AioSource for Operation {
        fn register(&mut self, queue: RawFd, token: usize) {
            let events = (libc::EPOLLIN | libc::EPOLLET) as u32;
            let (fd, mut event) =
                (self.0.as_raw_fd(), libc::epoll_event { events, u64: token as _ });
            // SAFETY: the call only reads `event`.
            self.1 = unsafe { libc::epoll_ctl(queue, libc::EPOLL_CTL_ADD, fd, &mut event) } == 0;
        }

        fn deregister(&mut self) {
            self.1 = false;
        }
    }

    let runtime = rt_core::Builder::new_current_thread().build().unwrap();
    let (reader, mut kernel) = io::pipe().unwrap();
    let aio = runtime.block_on(async { Aio::new_for_lio(Operation(reader, false)) }).unwrap();
    let poll = || aio.poll_ready(&mut Context::from_waker(Waker::noop()));
    for _ in 0..2 {
        assert!(aio.1 && poll().is_pending());
        kernel.write_all(b"!").unwrap();
        let event = runtime.block_on(poll_fn(|cx| aio.poll_ready(cx))).unwrap();
        assert!(poll().is_ready());
        aio.clear_ready(event);
    }
    drop(runtime);
    assert!(matches!(poll(), Poll::Ready(Err(error)) if rt_core::is_rt_shutdown_err(&error)));
    assert!(!aio.into_inner().1);
}
