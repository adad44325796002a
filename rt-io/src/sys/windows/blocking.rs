//! A thread's waits for a handle.
//!
//! A handle cannot be polled, so they return at once. Their caller pauses between its tries.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::Result;

#[cfg(feature = "io-std")]
pub(crate) fn wait_for_input(_: &File) -> Result<()> {
    Ok(())
}

pub(crate) fn wait_for_room(_: &File) -> Result<()> {
    Ok(())
}
