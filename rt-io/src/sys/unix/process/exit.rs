//! Waiting for a child to end.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io::{ErrorKind, Result};
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};
use std::task::Poll;

use rt_core::driver::{self, Interest, Readiness};
use rt_core::is_rt_shutdown_err;

use crate::runtime::shutdown::JobShutdownWatch;
use crate::sys::signal::Subscription;

/// How a task learns that a child has exited.
#[derive(Debug)]
pub(crate) enum ExitWatch {
    /// It needs no signal handler, and wakes only this child's task.
    Pidfd(Readiness<OwnedFd>),
    /// Where there is no pidfd to spare, or no runtime to watch one.
    Sigchld(Subscription, Box<JobShutdownWatch>),
}

impl ExitWatch {
    /// `child` must not have been reaped, or its id may be another's.
    fn open(child: &Child) -> Result<Self> {
        let pidfd = driver::with_current(|runtime, _| {
            Readiness::with_interest(runtime, super::pidfd(child.id())?, Interest::READABLE)
        });
        match pidfd {
            Some(Ok(pidfd)) => Ok(Self::Pidfd(pidfd)),
            Some(Err(error)) if is_rt_shutdown_err(&error) => Err(error),
            // Something else has reaped it, as the kernel does where `SIGCHLD` is ignored.
            Some(Err(error)) if error.raw_os_error() == Some(libc::ESRCH) => Err(error),
            _ => Self::sigchld(),
        }
    }

    pub(super) fn sigchld() -> Result<Self> {
        Ok(Self::Sigchld(Subscription::new(libc::SIGCHLD)?, Box::default()))
    }

    /// False for a pidfd that is not the current runtime's, since its own may have stopped.
    fn is_usable_here(&self) -> bool {
        let Self::Pidfd(pidfd) = self else { return true };
        driver::with_current(|runtime, _| runtime.id()) == Some(pidfd.runtime().id())
    }
}

/// Reaps `child` when it ends. `watch` is kept from one call to the next, so that a call in a
/// `select!` loop is cheap. Cancel-safe.
pub(crate) async fn wait(child: &mut Child, watch: &mut Option<ExitWatch>) -> Result<ExitStatus> {
    watch.take_if(|watch| !watch.is_usable_here());
    loop {
        if watch.is_none() {
            rt_task::coop::consume_budget().await;
        }
        if let Some(ExitWatch::Pidfd(pidfd)) = watch {
            let mut reap = |_: &_| child.try_wait()?.ok_or(ErrorKind::WouldBlock.into());
            return poll_fn(|cx| pidfd.poll_io(cx, Interest::READABLE, &mut reap)).await;
        }
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        match watch {
            Some(ExitWatch::Sigchld(sigchld, shutdown)) => {
                poll_fn(|cx| match sigchld.poll(cx) {
                    Poll::Ready(()) => Poll::Ready(Ok(())),
                    Poll::Pending => shutdown.poll(cx).map(Err),
                })
                .await?;
            }
            _ => *watch = Some(ExitWatch::open(child)?),
        }
    }
}
