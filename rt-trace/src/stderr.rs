//! Messages for whoever runs the program.

#![forbid(unsafe_code)]

use std::fmt;
use std::io::{self, Write};

/// Unlike `eprintln!`, it is one write, does not panic, and is not captured by the test harness.
pub(crate) fn print_line(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
