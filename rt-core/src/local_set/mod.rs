//! A set of tasks that stay on one thread, run by a future.

mod failure;
mod inbox;
mod stand_in;
mod tasks;

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

use rt_task::{JoinHandle, box_if_large};

use self::stand_in::StandIn;
pub use self::tasks::LocalEnterGuard;
use self::tasks::Tasks;
pub(crate) use self::tasks::{current, is_in_task};
use crate::handle::RuntimeId;
use crate::runtime::Runtime;
use crate::scheduler::unhandled_panic::UnhandledPanic;

/// The key under which the set waits when it is itself awaited.
const OWN_KEY: u64 = 0;

/// One `run_until`.
struct Runner<'a> {
    tasks: &'a Tasks,
    key: u64,
    stand_in: Rc<StandIn>,
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.tasks.retire_runner(self.key, Some(&self.stand_in));
    }
}

/// Runs futures that are not `Send`, all on one thread.
///
/// Its tasks run only while the set is polled: inside [`run_until`](Self::run_until), or by awaiting
/// the set itself, which ends once all of them have. Dropping it drops those that are unfinished.
///
/// ```
/// use std::rc::Rc;
///
/// let runtime = rt_core::Runtime::new()?;
/// let length = rt_core::LocalSet::new().block_on(&runtime, async {
///     let text = Rc::new("stays here");
///     rt_core::spawn_local(async move { text.len() }).await
/// })?;
/// assert_eq!(length, 10);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LocalSet {
    tasks: Rc<Tasks>,
    /// The key of the last `run_until`.
    last_key: Cell<u64>,
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> Self {
        Self { tasks: Tasks::new(), last_key: Cell::new(OWN_KEY) }
    }

    /// Sends [`spawn_local`](crate::spawn_local) to this set until the guard drops. It runs no tasks.
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard::new(&self.tasks)
    }

    /// Adds a task, which starts once the set is polled.
    #[inline]
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(future: F => self.tasks.spawn(future))
    }

    /// Blocks on [`run_until`](Self::run_until) in `rt`.
    ///
    /// # Panics
    /// As [`Runtime::block_on`] does.
    #[track_caller]
    pub fn block_on<F: Future>(&self, rt: &Runtime, future: F) -> F::Output {
        box_if_large!(future: F => rt.block_on(self.run_until(future)))
    }

    /// Runs the set's tasks until `future` completes. Unfinished ones stay for the next run.
    ///
    /// It is as cancel-safe as `future`.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        self.last_key.update(|key| key + 1);
        let runner = Runner {
            tasks: &self.tasks,
            key: self.last_key.get(),
            stand_in: self.tasks.stand_in(),
        };
        let mut future = pin!(future);
        poll_fn(|cx| {
            self.tasks.poll(runner.key, Some(&runner.stand_in), cx, |cx| future.as_mut().poll(cx))
        })
        .await
    }

    /// Says what the panic of one of the set's tasks does besides failing its `JoinHandle`. By default
    /// it does nothing.
    ///
    /// With [`ShutdownRuntime`](UnhandledPanic::ShutdownRuntime) the set's other tasks are dropped, and
    /// this and each later run of the set panics, with the task's spawn site and message.
    ///
    /// # Panics
    /// If the set has been run.
    #[track_caller]
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        self.tasks.failure.configure(behavior);
        self
    }

    /// An id that no other set or runtime in the process has.
    pub fn id(&self) -> RuntimeId {
        RuntimeId(self.tasks.id())
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let _ = self.tasks.poll(OWN_KEY, None, cx, |_| Poll::<()>::Pending);
        if self.tasks.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        self.tasks.retire_runner(OWN_KEY, None);
        self.tasks.close();
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").field("id", &self.tasks.id()).finish_non_exhaustive()
    }
}
