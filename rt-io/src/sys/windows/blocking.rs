//! A thread's waits for a handle, and word of a runtime's shutdown.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::Result;

use mio::{Registry, Token};
use rt_core::Handle;
use rt_core::driver::{Interest, Readiness};

/// What is registered with a runtime only to be woken by its shutdown.
pub(crate) type ShutdownWatch = Readiness<Silent>;

pub(crate) fn watch_shutdown(runtime: &Handle) -> Result<ShutdownWatch> {
    Readiness::from_source(runtime, Silent, Interest::READABLE)
}

/// A source of no events.
#[derive(Debug)]
pub(crate) struct Silent;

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

/// Returns at once, since a handle cannot be polled. A caller that it leaves to try again pauses first.
pub(crate) fn wait_for_input(_: &File) -> Result<()> {
    Ok(())
}

/// As [`wait_for_input`].
pub(crate) fn wait_for_room(_: &File) -> Result<()> {
    Ok(())
}
