//! `process` and `signal`. Each test of signals has a kind of its own, since they share the process.

mod children;
mod commands;
mod signals;
mod streams;

use std::pin::pin;
use std::process::Stdio;
use std::task::{Context, Poll, Waker};

use tokio::process::Command;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// It runs until its input is closed.
fn cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}
