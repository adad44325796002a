//! A `current_thread` runtime that another event loop drives, a batch of polls at a time.
//!
//! Call [`tick`](EventLoop::tick) until [`next_sleep`](EventLoop::next_sleep) is not zero. Then wait
//! for at most that long in one of three ways:
//!
//! | wait | also ends for |
//! | --- | --- |
//! | on Unix, until `event_fd` is readable | spawns, wakes, sockets and timers |
//! | for a call of [`on_work_available`](Builder::on_work_available) | spawns and wakes |
//! | in [`park`](EventLoop::park) | spawns, wakes, sockets and timers |
//!
//! ```
//! let mut events = rt_core::Builder::new_current_thread().build_event_loop()?;
//! let task = events.handle().spawn(rt_core::yield_now());
//! while !task.is_finished() {
//!     events.park_and_tick(None, 64);
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io;
use std::marker::PhantomData;
#[cfg(unix)]
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rt_task::clock::{self, Nanos};
use rt_task::{JoinHandle, box_if_large};

use crate::builder::{Builder, hook};
use crate::handle::context::EnterGuard;
use crate::handle::{Handle, WeakHandle};
use crate::local_runtime::LocalOptions;
use crate::runtime::Runtime;
use crate::scheduler::config::RuntimeFlavor;
use crate::scheduler::thread_token::ThreadToken;
use crate::worker::block_on::with_the_worker;
use crate::worker::submit;

/// # Event loops, with `--cfg tokio_unstable`
impl Builder {
    /// Starts an [`EventLoop`].
    ///
    /// # Errors
    /// If the OS refuses a descriptor.
    ///
    /// # Panics
    /// If this is a `multi_thread` builder.
    #[track_caller]
    pub fn build_event_loop(&mut self) -> io::Result<EventLoop> {
        Hosted::start(self, None).map(EventLoop)
    }

    /// Like [`build_event_loop`](Self::build_event_loop), for a [`LocalEventLoop`] on this thread.
    #[track_caller]
    pub fn build_local_event_loop(&mut self, _options: LocalOptions) -> io::Result<LocalEventLoop> {
        Hosted::start(self, Some(ThreadToken::current())).map(|it| LocalEventLoop(it, PhantomData))
    }

    /// Calls `f` inside the first spawn, wake or unpark that comes after a tick, on that thread, and
    /// at times for no reason. It should only ask the host for a tick, and must not use the runtime.
    ///
    /// Only an event loop may have it: `build` and `build_local` panic.
    pub fn on_work_available<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.unstable.on_work_available = hook(f);
        self
    }
}

/// The state of an [`EventLoop`] or a [`LocalEventLoop`]. Between ticks its worker counts as
/// parked, so a wake makes the reactor's descriptor readable.
#[derive(Debug)]
struct Hosted {
    runtime: Runtime,
    #[cfg(unix)]
    descriptor: OwnedFd,
    unparker: Unparker,
    /// Whether the last turn left work.
    has_more: bool,
}

impl Hosted {
    #[track_caller]
    fn start(builder: &Builder, local_to: Option<ThreadToken>) -> io::Result<Self> {
        assert!(
            builder.config.flavor == RuntimeFlavor::CurrentThread,
            "an event loop has one thread: use `Builder::new_current_thread`"
        );
        let runtime = builder.start(1, local_to)?;
        let (handle, is_unparked) = (runtime.handle(), Arc::default());
        handle.scheduler.reactor.open()?;
        #[cfg(unix)]
        let descriptor = handle.scheduler.reactor.descriptor()?;
        let has_more = with_the_worker(&handle.scheduler, None, &mut |it| it.tick(Some(0)));
        let unparker = Unparker { runtime: handle.downgrade(), is_unparked };
        Ok(Self {
            runtime,
            #[cfg(unix)]
            descriptor,
            unparker,
            has_more,
        })
    }

    /// Waits for at most `timeout`, calls `first` as the worker, and polls at most `max_tasks`.
    #[track_caller]
    fn turn<R>(
        &mut self,
        timeout: Option<Duration>,
        max_tasks: usize,
        first: impl FnOnce() -> R,
    ) -> (usize, R) {
        let scheduler = &*self.runtime.handle().scheduler;
        let _inside = self.runtime.handle().enter_to_drive();
        scheduler.shut_down_if_failed(|| {});
        self.wait(timeout);
        *self.unparker.is_unparked.lock() = false;
        let polls = &scheduler.workers[0].counters.polls;
        let (before, mut first, mut outcome) = (polls.get(), Some(first), None);
        self.has_more = with_the_worker(scheduler, None, &mut |worker| {
            outcome = first.take().map(|first| catch_unwind(AssertUnwindSafe(first)));
            worker.tick(Some(if matches!(outcome, Some(Ok(_))) { max_tasks as u64 } else { 0 }))
        });
        scheduler.shut_down_if_failed(|| {});
        let outcome = outcome.expect("only an event loop's owner takes its worker");
        ((polls.get() - before) as usize, outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// Waits as a parked worker does. The turn that follows polls the sockets.
    fn wait(&self, timeout: Option<Duration>) {
        let scheduler = &self.runtime.handle().scheduler;
        let is_simulated = timeout.is_some() && scheduler.is_paused();
        if !is_simulated && ![timeout, self.next_sleep()].contains(&Some(Duration::ZERO)) {
            if let Some(timeout) = timeout.and_then(|it| Nanos::try_from(it.as_nanos()).ok()) {
                scheduler.deadlines.post(0, clock::exact().saturating_add(timeout));
                scheduler.set_alarm();
            }
            scheduler.reactor.wait(true);
        }
    }

    fn next_sleep(&self) -> Option<Duration> {
        let scheduler = &self.runtime.handle().scheduler;
        let has_tasks = !scheduler.injection.is_empty() || !scheduler.workers[0].inbox.is_empty();
        if self.has_more || has_tasks || *self.unparker.is_unparked.lock() {
            return Some(Duration::ZERO);
        }
        // The deadline of a cancelled timer stays posted until it is due.
        scheduler.services.deadlines().filter(|timers| timers.pending() > 0)?;
        let deadline = Some(scheduler.deadlines.next()).filter(|&time| time != Nanos::MAX)?;
        Some(Duration::from_nanos(deadline.saturating_sub(clock::exact())))
    }
}

/// A `current_thread` [`Runtime`] whose tasks run only inside its [`tick`](Self::tick). Dropping it
/// shuts it down.
#[derive(Debug)]
pub struct EventLoop(Hosted);

/// An [`EventLoop`] that stays on one thread, and so can run futures that are not `Send`.
#[derive(Debug)]
pub struct LocalEventLoop(Hosted, PhantomData<*mut ()>);

impl LocalEventLoop {
    /// Spawns a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(future: F => submit::spawn_local(&self.handle().scheduler, future))
    }
}

macro_rules! shared_methods {
    ($($name:ident),*) => {$(
        impl $name {
            /// A handle that can be cloned and sent to other threads.
            pub fn handle(&self) -> &Handle {
                self.0.runtime.handle()
            }

            /// See [`Runtime::enter`].
            pub fn enter(&self) -> EnterGuard<'_> {
                self.0.runtime.enter()
            }

            /// Looks at timers and sockets, makes at most `max_tasks` polls, and returns how many.
            /// If no work is left then, a paused clock jumps to the next timer.
            ///
            /// # Panics
            /// Inside a task or `block_on`, or once a task's panic has
            /// [shut the runtime down](Builder::unhandled_panic).
            #[track_caller]
            pub fn tick(&mut self, max_tasks: usize) -> usize {
                self.park_and_tick(Some(Duration::ZERO), max_tasks)
            }

            /// Calls `f` inside the runtime, and then [ticks](Self::tick). What `f` spawns or wakes is
            /// queued without a signal to the host. If `f` panics, nothing is polled.
            #[track_caller]
            pub fn tick_with<F, R>(&mut self, max_tasks: usize, f: F) -> (usize, R)
            where
                F: FnOnce() -> R,
            {
                self.0.turn(Some(Duration::ZERO), max_tasks, f)
            }

            /// The longest that the host may wait before the next tick: zero if there is work, and
            /// `None` if there is no timer either. It can be sooner than any timer is due.
            pub fn next_sleep(&self) -> Option<Duration> {
                self.0.next_sleep()
            }

            /// A descriptor that becomes readable when work comes after a tick. Watch it, but neither
            /// read nor close it. It is always `Some`, since I/O needs no enabling.
            #[cfg(unix)]
            pub fn event_fd(&self) -> Option<RawFd> {
                Some(self.0.descriptor.as_raw_fd())
            }

            /// Waits for work, an [`Unparker`] or `timeout`, and [ticks](Self::tick) with no polls. It
            /// may return early, and does not wait for a `timeout` while the clock is paused.
            #[track_caller]
            pub fn park(&mut self, timeout: Option<Duration>) {
                self.park_and_tick(timeout, 0);
            }

            /// Waits as [`park`](Self::park) does, and [ticks](Self::tick).
            #[track_caller]
            pub fn park_and_tick(&mut self, timeout: Option<Duration>, max_tasks: usize) -> usize {
                self.0.turn(timeout, max_tasks, || {}).0
            }

            /// Something that other threads can end the host's wait with.
            pub fn unparker(&self) -> Unparker {
                self.0.unparker.clone()
            }

            /// See [`Runtime::shutdown_timeout`].
            pub fn shutdown_timeout(self, duration: Duration) {
                self.0.runtime.shutdown_timeout(duration);
            }

            /// See [`Runtime::shutdown_background`].
            pub fn shutdown_background(self) {
                self.0.runtime.shutdown_background();
            }
        }
    )*};
}

shared_methods!(EventLoop, LocalEventLoop);

/// Ends the wait of an event loop's host, from any thread.
#[derive(Clone, Debug)]
pub struct Unparker {
    runtime: WeakHandle,
    is_unparked: Arc<Mutex<bool>>,
}

impl UnwindSafe for Unparker {}
impl RefUnwindSafe for Unparker {}

impl Unparker {
    /// Counts as work until the next tick or park.
    pub fn unpark(&self) {
        // Like an injected task, the flag is set before the worker is notified, so the outer loop
        // either sees it or is woken.
        *self.is_unparked.lock() = true;
        self.runtime.upgrade().inspect(|runtime| runtime.scheduler.notify());
    }
}
