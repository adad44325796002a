//! Calls that block as they would on a blocking descriptor, whatever mode this one is in.
//!
//! The mode is left alone, since other handles and processes may share it.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::{ErrorKind, Result};
use std::time::Duration;

use super::blocking::wait_for_room;

/// The least and the most time between tries of a descriptor that is reported ready and then would
/// block, as is any device that cannot be polled. They trade delay for wake-ups.
const PAUSES: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(50));

/// Repeats `call` while it is interrupted or would block, with a `wait` after each of the latter.
pub(crate) fn retrying<T>(
    mut call: impl FnMut() -> Result<T>,
    mut wait: impl FnMut() -> Result<()>,
) -> Result<T> {
    let mut pause = Duration::ZERO;
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(pause);
                pause = (2 * pause).clamp(PAUSES.0, PAUSES.1);
                wait()?;
            }
            result => return result,
        }
    }
}

/// Repeats `write` until `file` has taken at least one byte, and gives the count.
pub(crate) fn write_some(file: &File, write: impl FnMut() -> Result<usize>) -> Result<usize> {
    match retrying(write, || wait_for_room(file))? {
        0 => Err(ErrorKind::WriteZero.into()),
        count => Ok(count),
    }
}
