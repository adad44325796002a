//! A million waiters, and the memory that they leave behind.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;

use rt_io::net::UdpSocket;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

const MILLION: usize = 1_000_000;

/// What the allocator has given out.
fn live_bytes() -> usize {
    // SAFETY: the call takes no pointer.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// Polls each of `waits`, which must wait, with one probe.
fn poll_all<F: Future>(waits: &mut [Pin<Box<F>>]) -> Arc<Probe> {
    let (probe, waker) = Probe::with_waker();
    let mut cx = Context::from_waker(&waker);
    assert!(waits.iter_mut().all(|wait| wait.as_mut().poll(&mut cx).is_pending()));
    probe
}

#[test]
#[ignore = "scale"]
fn at_the_scale_of_a_million_waiters_a_socket_wakes_each_once_and_keeps_nothing() {
    alone(|| {
        current_thread().block_on(async {
            let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
            let before = live_bytes();
            let mut waits: Vec<_> = (0..2 * MILLION).map(|_| Box::pin(socket.readable())).collect();
            let futures = live_bytes();
            let (stale, probe) = (poll_all(&mut waits), poll_all(&mut waits));
            assert!(!stale.is_held() && live_bytes() - futures < 2 * MILLION * 64);

            fastrand::Rng::with_seed(0).shuffle(&mut waits);
            waits.truncate(MILLION);
            socket.send_to(b"", socket.local_addr().unwrap()).await.unwrap();
            probe.woken().await;
            assert!(probe.wakes() == MILLION && !probe.is_held());
            for wait in waits {
                wait.await.unwrap();
            }
            assert!(live_bytes() < before + (64 << 10));
        });
    });
}

#[test]
#[ignore = "scale"]
fn at_the_scale_of_a_million_listeners_a_signal_wakes_each_once_and_keeps_nothing() {
    alone(|| {
        current_thread().block_on(async {
            let listen = || signal(SignalKind::hangup()).unwrap();
            let (_first, before) = (listen(), live_bytes());
            let hear =
                |mut listener: rt_io::signal::unix::Signal| async move { listener.recv().await };
            let mut waits: Vec<_> = (0..MILLION).map(|_| Box::pin(hear(listen()))).collect();
            let probe = poll_all(&mut waits);
            raise(libc::SIGHUP);
            eventually(|| !probe.is_held());
            assert_eq!(probe.wakes(), MILLION);
            for wait in waits {
                wait.await;
            }
            assert!(live_bytes() < before + (64 << 10));
        });
    });
}
