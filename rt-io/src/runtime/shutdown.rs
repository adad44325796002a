//! Hearing of a runtime's shutdown, for waits that its reactor does not serve.

use std::io::{Error, Result};
use std::task::{Context, Poll};

use mio::{Registry, Token};
use rt_core::driver::{Interest, Readiness};
use rt_core::{Handle, is_rt_shutdown_err};

/// A place in a reactor that has no descriptor and no events. A shutdown wakes whoever waits there,
/// even if no thread drives the runtime.
#[derive(Debug)]
pub(crate) struct Watch(Readiness<Silent>);

impl Watch {
    /// `None` if the reactor cannot be opened, as with no descriptor to spare. A wait that a shutdown
    /// cannot end is better than none.
    pub(crate) fn open(runtime: &Handle) -> Result<Option<Self>> {
        match Readiness::from_source(runtime, Silent, Interest::READABLE) {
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

/// A [`Watch`] on the runtime of whichever blocking job polls it. A shutdown drops a task that
/// waits, but it would wait for a job, so that must fail.
#[cfg(any(feature = "io-std", feature = "process"))]
#[derive(Debug, Default)]
pub(crate) struct JobWatch(Option<Watch>);

#[cfg(any(feature = "io-std", feature = "process"))]
impl JobWatch {
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        use rt_core::driver::{blocking_pool, with_current};

        let job_of = |runtime: &Handle, worker: Option<usize>| {
            let is_job = worker.is_none() && blocking_pool(runtime).owns_current_thread();
            is_job.then(|| runtime.clone())
        };
        let runtime = with_current(job_of).flatten();
        self.0.take_if(|watch| Some(watch.0.runtime().id()) != runtime.as_ref().map(Handle::id));
        if let (None, Some(runtime)) = (&self.0, runtime) {
            match Watch::open(&runtime) {
                Ok(watch) => self.0 = watch,
                Err(error) => return Poll::Ready(error),
            }
        }
        self.0.as_ref().map_or(Poll::Pending, |watch| watch.poll(cx))
    }
}

/// A source of no events.
#[derive(Debug)]
struct Silent;

impl mio::event::Source for Silent {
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
