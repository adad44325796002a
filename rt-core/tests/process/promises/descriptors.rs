//! Descriptors follow the program's own sockets, and not the number of workers.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use rt_core::{Builder, Runtime};

use crate::probes::*;
use crate::system::limit;
use crate::{alone, entries};

fn descriptors() -> usize {
    entries("/proc/self/fd")
}

/// Starts a task that echoes bytes, and returns the other end of its socket.
fn echo(runtime: &Runtime) -> UnixStream {
    let (socket, peer) = socket_pair(runtime.handle());
    runtime.spawn(async move {
        while let Ok(Some(byte)) = read_byte(&socket, &Counter::default()).await {
            socket.get_ref().write_all(&[byte]).unwrap();
        }
    });
    peer.set_read_timeout(Some(PATIENCE)).unwrap();
    peer
}

fn call(mut peer: &UnixStream) {
    peer.write_all(&[1]).unwrap();
    peer.read_exact(&mut [0]).unwrap();
}

fn fit_in_1024_descriptors(runtimes: usize, workers: usize) {
    limit(libc::RLIMIT_NOFILE, 1024);
    let start = |_| {
        let before = descriptors();
        let runtime =
            Builder::new_multi_thread().worker_threads(workers).enable_all().build().unwrap();
        let peer = echo(&runtime);
        call(&peer);
        let metrics = runtime.metrics();
        wait_until(|| (0..workers).all(|worker| metrics.worker_park_count(worker) > 0));
        // Two are the ends of the socket.
        let opened = descriptors() - before - 2;
        assert!(opened <= 16, "{opened}");
        (runtime, peer)
    };
    drop(Vec::from_iter((0..runtimes).map(start)));
}

#[test]
fn unsanitized_a_runtime_of_384_workers_opens_at_most_16_descriptors() {
    alone(|| fit_in_1024_descriptors(1, 384));
}

#[test]
fn unsanitized_16_runtimes_of_16_workers_open_at_most_16_descriptors_each() {
    alone(|| fit_in_1024_descriptors(16, 16));
}

#[test]
fn sockets_on_several_pollers_are_served_while_all_workers_but_one_are_blocked() {
    const WORKERS: usize = 24;
    const SOCKETS: usize = 200;
    alone(|| {
        for the_last_is_busy in [false, true] {
            let runtime = workers(WORKERS);
            let before = descriptors();
            let peers = Vec::from_iter((0..SOCKETS).map(|_| echo(&runtime)));
            let pollers = descriptors() - before - 2 * SOCKETS;
            assert!((2..=16).contains(&pollers) || cfg!(rt_portable), "{pollers}");
            if the_last_is_busy {
                runtime.spawn(yield_until(|| false));
            }
            let (blocked, mut releases) = (Counter::default(), Vec::new());
            for count in 1..WORKERS {
                let ((release, released), started) = (mpsc::channel::<()>(), blocked.on_drop());
                runtime.spawn(async move { (drop(started), released.recv()) });
                releases.push(release);
                wait_until(|| blocked.get() == count);
                peers.iter().skip(count).step_by(WORKERS).for_each(call);
            }
            peers.iter().for_each(call);
        }
    });
}
