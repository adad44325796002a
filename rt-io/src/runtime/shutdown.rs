//! Waking at a runtime's shutdown, for waits that do not go through its reactor.

use std::io::{Error, Result};
use std::task::{Context, Poll};

use mio::{Registry, Token};
use rt_core::driver::{Interest, Readiness};
use rt_core::{Handle, is_rt_shutdown_err};

/// A registration in a reactor, with no descriptor and no events. A shutdown wakes whoever waits on it,
/// even if no thread drives the runtime.
#[derive(Debug)]
pub(crate) struct ShutdownWatch(Readiness<NoEvents>);

impl ShutdownWatch {
    /// `None` if the reactor cannot be opened, as with no descriptor to spare. A wait that a shutdown
    /// cannot end is better than none.
    pub(crate) fn open(runtime: &Handle) -> Result<Option<Self>> {
        match Readiness::from_source(runtime, NoEvents, Interest::READABLE) {
            Err(error) if is_rt_shutdown_err(&error) => Err(error),
            result => Ok(result.ok().map(Self)),
        }
    }

    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<Error> {
        match self.0.poll_ready(cx, Interest::READABLE) {
            Poll::Ready(Err(error)) => Poll::Ready(error),
            _ => Poll::Pending,
        }
    }
}

/// A [`ShutdownWatch`] that is active only while a blocking job polls it. A shutdown drops waiting
/// tasks, but waits for jobs to end, so a job's wait must fail or the shutdown would hang.
#[cfg(any(feature = "io-std", feature = "process"))]
#[derive(Debug, Default)]
pub(crate) struct JobShutdownWatch(Option<ShutdownWatch>);

#[cfg(any(feature = "io-std", feature = "process"))]
impl JobShutdownWatch {
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        use rt_core::driver::{blocking_pool, with_current};

        let job_of = |runtime: &Handle, worker: Option<usize>| {
            let is_job = worker.is_none() && blocking_pool(runtime).owns_current_thread();
            is_job.then(|| runtime.clone())
        };
        let runtime = with_current(job_of).flatten();
        self.0.take_if(|watch| Some(watch.0.runtime().id()) != runtime.as_ref().map(Handle::id));
        if let (None, Some(runtime)) = (&self.0, runtime) {
            match ShutdownWatch::open(&runtime) {
                Ok(watch) => self.0 = watch,
                Err(error) => return Poll::Ready(error),
            }
        }
        self.0.as_ref().map_or(Poll::Pending, |watch| watch.poll(cx))
    }
}

/// A source of no events.
#[derive(Debug)]
struct NoEvents;

impl mio::event::Source for NoEvents {
    fn register(&mut self, _: &Registry, _: Token, _: mio::Interest) -> Result<()> {
        Ok(())
    }

    fn reregister(&mut self, _: &Registry, _: Token, _: mio::Interest) -> Result<()> {
        Ok(())
    }

    fn deregister(&mut self, _: &Registry) -> Result<()> {
        Ok(())
    }
}
