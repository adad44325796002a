//! The host's own descriptors

use std::ffi::c_int;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rt_core::RuntimeId;
use rt_core::driver::{Interest, Readiness, Ready, Report};
use rt_task::budget::{self, Wait};

use super::sys::Watched;
use crate::api::op::{Op, make};
use crate::boundary::entry::{call_or_default, create};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::Runtime;

/// A read would not block. An error or a hang-up counts.
pub const RT_WATCH_READ: u32 = 1;
/// A write would not block. An error or a hang-up counts.
pub const RT_WATCH_WRITE: u32 = 2;
/// The caller's promise that, since this watch last reported these events, it has read or written
/// until the call would block. A short read of a stream socket counts. This saves a system call.
pub const RT_WATCH_DRAINED: u32 = 4;

/// Tells when one of the host's descriptors is ready. Ops for the same event take turns.
#[doc(alias = "rt_watch")]
pub struct Watch {
    reading: ClosableQueue<WatchDirection>,
    writing: ClosableQueue<WatchDirection>,
    is_borrowed: bool,
    runtime_id: Option<RuntimeId>,
}

/// One direction of a watch.
struct WatchDirection {
    readiness: Arc<Readiness<Watched>>,
    interest: Interest,
    /// The readiness that the last op reported.
    reported: Option<Report>,
}

/// Which of the poller's events an op confirms with the kernel, at a system call each. The poller
/// reports only changes, and is not told of the host's reads, so an event may be stale.
#[derive(Clone, Copy, PartialEq)]
enum Recheck {
    Every,
    /// Those from before the op began to wait.
    Earlier,
    /// None, but the host has promised that the event which the last op reported is used up.
    Drained,
    None,
}

impl WatchDirection {
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, recheck: &mut Recheck) -> Poll<Result<()>> {
        let Self { readiness, interest, reported } = self;
        if *recheck == Recheck::Drained {
            // This keeps any event that has come since, and a hang-up that came with the last bytes.
            reported.iter_mut().for_each(|report| readiness.clear(report, Ready::ALL));
            *recheck = Recheck::None;
        }
        let holds = |now: Ready| match interest.is_readable() {
            true => now.is_readable(),
            false => now.is_writable(),
        };
        while let Poll::Ready(mut report) = readiness.poll_ready(cx, *interest)? {
            if *recheck == Recheck::None || holds(readiness.current_state()) {
                *reported = Some(report);
                return Poll::Ready(Ok(()));
            }
            readiness.disprove(&mut report);
        }
        if *recheck == Recheck::Earlier {
            *recheck = Recheck::None;
        }
        Poll::Pending
    }
}

/// Costs one unit of budget, however many events prove stale.
#[inline]
fn wait(
    queue: &ClosableQueue<WatchDirection>,
    mut recheck: Recheck,
) -> impl Future<Output = Result<()>> {
    queue.take(move |direction, cx| {
        budget::poll_op(cx, Wait::Io, |cx| budget::suspend(|| direction.poll(cx, &mut recheck)))
    })
}

fn open(runtime: &Runtime, watched: Watched, is_borrowed: bool) -> Result<*mut Watch> {
    let both = Interest::READABLE | Interest::WRITABLE;
    let readiness = Arc::new(Readiness::with_interest(runtime.open_handle()?, watched, both)?);
    let [reading, writing] = [Interest::READABLE, Interest::WRITABLE].map(|interest| {
        ClosableQueue::new(WatchDirection {
            readiness: Arc::clone(&readiness),
            interest,
            reported: None,
        })
    });
    Ok(CachedArc::new(|| Watch { reading, writing, is_borrowed, runtime_id: Some(runtime.id()) })
        .into_raw())
}

/// Makes a watch, which the caller frees, for a socket, a pipe or the like. `fd` stays the caller's,
/// and should be non-blocking. The watch holds a duplicate, so what it refers to stays open until
/// the watch is freed and its ops have ended.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_IO`, as for a regular file, which is always ready.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_new(
    runtime: Counted<Runtime>,
    fd: c_int,
    out: Out<*mut Watch>,
) -> Status {
    create(out, || open(runtime.get()?, Watched::duplicate(fd)?, false))
}

/// Like `rt_watch_new`, with no duplicate. Free the watch before `fd` is closed; its number may then
/// be used again at once. This runtime must have no stream or such watch for it: on Linux that
/// gives `EEXIST`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_borrow(
    runtime: Counted<Runtime>,
    fd: c_int,
    out: Out<*mut Watch>,
) -> Status {
    create(out, || open(runtime.get()?, Watched::borrow(fd), true))
}

#[inline]
fn one_direction(watch: Counted<Watch>, event: u32, recheck: Recheck, out: Out<*mut Op>) -> Status {
    make(out, || {
        let watch = watch.share()?;
        Ok((watch.runtime_id, move || async move {
            let queue = if event == RT_WATCH_READ { &watch.reading } else { &watch.writing };
            wait(queue, recheck).await.map(|()| OpOutcome { size: event as usize, ..OpOutcome::OK })
        }))
    })
}

async fn either_direction(watch: CachedArc<Watch>, recheck: Recheck) -> Result<OpOutcome> {
    let mut read = pin!(wait(&watch.reading, recheck));
    let mut write = pin!(wait(&watch.writing, recheck));
    poll_fn(|cx| {
        let read = read.as_mut().poll(cx)?.is_ready();
        let write = match read {
            true => budget::with_at_least_one(|| write.as_mut().poll(cx))?,
            false => write.as_mut().poll(cx)?,
        };
        match u32::from(read) * RT_WATCH_READ + u32::from(write.is_ready()) * RT_WATCH_WRITE {
            0 => Poll::Pending,
            events => Poll::Ready(Ok(OpOutcome { size: events as usize, ..OpOutcome::OK })),
        }
    })
    .await
}

/// Makes an op that waits for `RT_WATCH_READ`, `RT_WATCH_WRITE` or either. Data that was left unread
/// counts. It passes the poller's word on, as libuv does, so now and then the call that follows gives
/// `EAGAIN`. Other `events` than those and `RT_WATCH_DRAINED` give `RT_E_INVALID`.
///
/// It ends with `RT_OK` and the ready events as its size, or with `RT_E_CLOSED` or `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_ready(watch: Counted<Watch>, events: u32, out: Out<*mut Op>) -> Status {
    let recheck = if events & RT_WATCH_DRAINED == 0 { Recheck::Earlier } else { Recheck::Drained };
    match events & !RT_WATCH_DRAINED {
        event @ (RT_WATCH_READ | RT_WATCH_WRITE) => one_direction(watch, event, recheck, out),
        events => make(out, || {
            ensure(events == RT_WATCH_READ | RT_WATCH_WRITE, Invalid::Events)?;
            watch.share().map(|watch| (watch.runtime_id, move || either_direction(watch, recheck)))
        }),
    }
}

/// Like `rt_watch_ready` for `RT_WATCH_READ`, but it ends only once `poll` confirms that.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_readable(watch: Counted<Watch>, out: Out<*mut Op>) -> Status {
    one_direction(watch, RT_WATCH_READ, Recheck::Every, out)
}

/// Like `rt_watch_readable`, for a write.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_writable(watch: Counted<Watch>, out: Out<*mut Op>) -> Status {
    one_direction(watch, RT_WATCH_WRITE, Recheck::Every, out)
}

/// Frees a watch. The caller's descriptor stays open. One from `rt_watch_borrow` lets go of it before
/// this returns, and its ops end with `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_watch_free(watch: Counted<Watch>) {
    call_or_default(|| {
        let watch = watch.take()?;
        if watch.is_borrowed {
            watch.reading.close();
            watch.writing.close();
        }
        Ok(())
    });
}
