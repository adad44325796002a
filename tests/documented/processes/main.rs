//! `process` and `signal`. Each test of signals has a kind of its own, since they share the process.

#![cfg_attr(
    not(target_os = "linux"),
    allow(
        dead_code,
        unused_imports,
        unused_variables,
        reason = "some tests are for other systems"
    )
)]

mod children;
mod commands;
#[cfg(windows)]
mod console;
#[cfg(unix)]
mod signals;
mod streams;

use std::pin::pin;
use std::process::Stdio;
use std::task::{Context, Poll, Waker};

use tokio::process::Command;

const CHILD: &str = env!(concat!("CARGO_BIN_EXE_", env!("CARGO_PKG_NAME")));

/// `child.rs`, with these steps.
fn child(steps: &str) -> Command {
    let mut command = Command::new(CHILD);
    command.args(steps.split_whitespace());
    command
}

/// It runs until its input is closed.
fn cat() -> Command {
    let mut command = child("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}
