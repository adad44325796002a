//! Waiting for a child to end, in the system's thread pool, where many waits share a thread.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::future::poll_fn;
use std::io::{Error, Result};
use std::os::windows::io::AsRawHandle;
use std::process::{Child, ExitStatus};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use rt_core::{RuntimeId, driver};
use rt_task::budget::{self, Wait};
use windows_sys::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    INFINITE, RegisterWaitForSingleObject, UnregisterWait, WT_EXECUTEONLYONCE, WaitForSingleObject,
};

use crate::mutex::lock;
use crate::runtime::shutdown::JobShutdownWatch;
use crate::sys::check;

/// The live watches by id, and the last id. A callback is given an id in place of a pointer, so a
/// watch can be dropped without waiting for its callback, even from inside it.
static WATCHES: Mutex<(BTreeMap<usize, Weak<ExitWaiter>>, usize)> =
    Mutex::new((BTreeMap::new(), 0));

/// The child's handle and the waker of its task, while that waits.
#[derive(Default)]
struct ExitWaiter(Mutex<Option<(SharedHandle, Arc<Waker>)>>);

#[derive(Clone, Copy)]
struct SharedHandle(HANDLE);

// SAFETY: any thread may use the handle of a process or of a wait.
unsafe impl Send for SharedHandle {}
// SAFETY: as above.
unsafe impl Sync for SharedHandle {}

impl ExitWaiter {
    /// The waker is taken only once it has been woken. So if two threads call this, neither returns
    /// before the task is woken, and a paused clock can rely on that.
    fn wake_if_ended(&self) {
        let waiting = lock(&self.0);
        // SAFETY: the watch empties this, under the lock, before the handle is closed.
        let has_ended =
            |child: SharedHandle| unsafe { WaitForSingleObject(child.0, 0) } == WAIT_OBJECT_0;
        let Some((_, waker)) = waiting.clone().filter(|(child, _)| has_ended(*child)) else {
            return;
        };
        drop(waiting);
        rt_task::contain(|| budget::waking_as(Wait::Io, || waker.wake_by_ref()));
        let _dropped_after_unlocking = lock(&self.0).take();
    }
}

/// How a task learns that a child has exited. It must be dropped before the child.
pub(crate) struct ExitWatch {
    id: usize,
    wait: SharedHandle,
    waiter: Arc<ExitWaiter>,
    /// Run by the runtime that last polled this, before its paused clock jumps. It wakes the task if
    /// the child has ended, since the system's callback may come too late.
    before_jumps: Option<(RuntimeId, Arc<dyn Fn() + Send + Sync>)>,
    shutdown: JobShutdownWatch,
}

// No user code runs in the middle of an update, so a panic cannot leave it inconsistent.
impl std::panic::UnwindSafe for ExitWatch {}
impl std::panic::RefUnwindSafe for ExitWatch {}

impl ExitWatch {
    fn open(child: &Child) -> Result<Self> {
        extern "system" fn ended(id: *mut c_void, _: bool) {
            let waiter = lock(&WATCHES).0.get(&id.addr()).and_then(Weak::upgrade);
            rt_task::contain(|| waiter.into_iter().for_each(|waiter| waiter.wake_if_ended()));
        }

        let (mut watches, waiter, mut wait) = (lock(&WATCHES), Arc::default(), null_mut());
        watches.1 += 1;
        let (id, handle) = (watches.1, child.as_raw_handle());
        // SAFETY: the handle stays open until the wait is unregistered, and `ended` does not unwind.
        check(unsafe {
            let id = without_provenance_mut(id);
            RegisterWaitForSingleObject(
                &mut wait,
                handle,
                Some(ended),
                id,
                INFINITE,
                WT_EXECUTEONLYONCE,
            )
        })?;
        watches.0.insert(id, Arc::downgrade(&waiter));
        Ok(Self {
            id,
            wait: SharedHandle(wait),
            waiter,
            before_jumps: None,
            shutdown: JobShutdownWatch::default(),
        })
    }

    /// Has the task woken when the child ends, unless it has already. It is ready only if a shutdown
    /// ends the wait.
    fn wake_at_end(&mut self, cx: &mut Context<'_>, child: &Child) -> Poll<Error> {
        let waiting = (SharedHandle(child.as_raw_handle()), Arc::new(cx.waker().clone()));
        let _dropped_after_unlocking = lock(&self.waiter.0).replace(waiting);
        driver::with_current(|runtime, _| {
            if self.before_jumps.as_ref().is_none_or(|(id, _)| *id != runtime.id()) {
                let waiter = self.waiter.clone();
                let call: Arc<dyn Fn() + Send + Sync> = Arc::new(move || waiter.wake_if_ended());
                driver::call_before_jumps(runtime, Arc::downgrade(&call));
                self.before_jumps = Some((runtime.id(), call));
            }
        });
        self.shutdown.poll(cx)
    }
}

impl Drop for ExitWatch {
    fn drop(&mut self) {
        // SAFETY: the wait is registered, and this is its only end. The call fails only to say that
        // the callback is running.
        unsafe { UnregisterWait(self.wait.0) };
        lock(&WATCHES).0.remove(&self.id);
        let _dropped_after_unlocking = mem::take(&mut *lock(&self.waiter.0));
    }
}

impl fmt::Debug for ExitWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExitWatch").finish_non_exhaustive()
    }
}

/// Gives `child`'s status when it ends. `watch` is kept from one call to the next, so that a call in
/// a `select!` loop is cheap. Cancel-safe.
pub(crate) async fn wait(child: &mut Child, watch: &mut Option<ExitWatch>) -> Result<ExitStatus> {
    let mut poll = |cx: &mut Context<'_>| {
        if child.try_wait()?.is_none() {
            let watch = match watch {
                Some(watch) => watch,
                None => watch.insert(ExitWatch::open(child)?),
            };
            if let Poll::Ready(error) = watch.wake_at_end(cx, child) {
                return Poll::Ready(Err(error));
            }
        }
        // If it has ended only now, the callback may have found no waker.
        child.try_wait()?.map_or(Poll::Pending, |status| Poll::Ready(Ok(status)))
    };
    poll_fn(|cx| budget::poll_op(cx, Wait::Io, &mut poll)).await
}
