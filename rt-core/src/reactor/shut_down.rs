//! The one error that a shutdown causes.

#![forbid(unsafe_code)]

use std::{error, fmt, io};

#[derive(Debug)]
struct ShutDown;

impl fmt::Display for ShutDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the runtime that this operation needs has shut down")
    }
}

impl error::Error for ShutDown {}

/// The error that [`is_rt_shutdown_err`] recognises.
pub fn shutdown_error() -> io::Error {
    io::Error::other(ShutDown)
}

/// Whether an I/O operation failed because its runtime has shut down.
pub fn is_rt_shutdown_err(err: &io::Error) -> bool {
    err.get_ref().is_some_and(|cause| cause.is::<ShutDown>())
}
