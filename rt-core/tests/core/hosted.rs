//! A `current_thread` runtime inside another event loop.

use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use futures::channel::oneshot;
use rt_core::{JoinHandle, Runtime, yield_now};

use crate::probes::*;

fn is_readable(descriptor: &OwnedFd, within: Duration) -> bool {
    let mut watch = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    unsafe { libc::poll(&mut watch, 1, within.as_millis() as i32) == 1 }
}

/// Ticks only when the descriptor asks, until `task` ends, and then until it stops asking.
fn host<T>(runtime: &Runtime, descriptor: &OwnedFd, task: JoinHandle<T>) {
    while !task.is_finished() {
        assert!(is_readable(descriptor, PATIENCE));
        runtime.tick();
    }
    settle(runtime, descriptor);
}

fn settle(runtime: &Runtime, descriptor: &OwnedFd) {
    wait_until(|| !runtime.tick() && !is_readable(descriptor, Duration::ZERO));
}

#[test]
fn the_descriptor_is_readable_whenever_a_tick_is_due() {
    let runtime = current_thread();
    let early = runtime.spawn(yield_now());
    let descriptor = runtime.descriptor().unwrap();
    host(&runtime, &descriptor, early);
    host(&runtime, &descriptor, runtime.spawn(async { rt_core::spawn_blocking(|| ()).await }));

    let (go, gone) = oneshot::channel::<()>();
    let woken = runtime.spawn(gone);
    settle(&runtime, &descriptor);
    std::thread::spawn(|| drop(go));
    host(&runtime, &descriptor, woken);

    let (socket, mut peer) = socket_pair(runtime.handle());
    let reader = runtime.spawn(async move { read_byte(&socket, &Counter::default()).await });
    settle(&runtime, &descriptor);
    peer.write_all(&[1]).unwrap();
    host(&runtime, &descriptor, reader);

    let mut left_by_block_on = None;
    runtime.block_on(async { left_by_block_on = Some(rt_core::spawn(async {})) });
    host(&runtime, &descriptor, left_by_block_on.unwrap());
}

#[test]
fn a_tick_returns_though_tasks_are_always_ready() {
    let runtime = current_thread();
    runtime.spawn(yield_until(|| false));
    let descriptor = runtime.descriptor().unwrap();
    for _ in 0..3 {
        assert!(runtime.tick() && is_readable(&descriptor, Duration::ZERO));
    }
}
