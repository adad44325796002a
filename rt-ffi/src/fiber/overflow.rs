//! Ending the process, with a message, when a fiber runs into its guard.

#![forbid(unsafe_code)]

use std::io::{Cursor, Write};

use super::stack::GUARD;
use super::sys;
use crate::host::current_fiber;

/// Returns unless `address` is in the current fiber's guard. It runs in a signal handler.
pub(super) fn check(address: usize) {
    current_fiber::with_running(|fiber| {
        let Some(fiber) = fiber else { return };
        let stack = fiber.stack();
        if !(stack.start - GUARD..stack.start).contains(&address) {
            return;
        }
        let mut text = Cursor::new([0; 1024]);
        _ = writeln!(
            text,
            "rt: stack overflow in fiber \"{:.200}\" (task {}), which has {} KiB: raise stack_size \
             in its rt_spawn_options",
            fiber.name.as_deref().unwrap_or("unnamed"),
            rt_task::try_id().map_or(0, |id| id.as_u64()),
            stack.len() >> 10,
        );
        sys::write_error(&text.get_ref()[..text.position() as usize]);
        std::process::abort();
    });
}
