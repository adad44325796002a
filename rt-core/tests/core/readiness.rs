use std::future::poll_fn;
use std::io::{Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use rt_core::driver::{Direction, Interest};
use rt_core::spawn;

use crate::probes::*;

#[test]
fn a_reader_and_a_writer_on_one_socket_lose_no_wake_up() {
    const BYTES: usize = 1 << 20;
    for runtime in all_runtimes() {
        let (socket, peer) = socket_pair(runtime.handle());
        let echo = std::thread::spawn(move || std::io::copy(&mut &peer, &mut &peer).unwrap());
        let socket = Arc::new(socket);
        let transfer = |direction| {
            let socket = Arc::clone(&socket);
            spawn(async move {
                let (mut moved, mut chunk) = (0, [0; 512]);
                while moved < BYTES {
                    let end = chunk.len().min(BYTES - moved);
                    let mut step = |mut io: &Socket| match direction {
                        Direction::Read => io.read(&mut chunk[..end]),
                        Direction::Write => io.write(&chunk[..end]),
                    };
                    moved += poll_fn(|cx| socket.poll_io(cx, direction, &mut step)).await.unwrap();
                }
            })
        };
        let both = async {
            futures::future::try_join(transfer(Direction::Read), transfer(Direction::Write)).await
        };
        runtime.block_on(both).unwrap();
        drop(socket);
        assert_eq!(echo.join().unwrap(), BYTES as u64);
    }
}

#[test]
fn a_hang_up_wakes_a_reader_on_this_or_another_runtime() {
    let home = workers(2);
    for runtime in all_runtimes().iter().chain([&home]) {
        let (socket, peer) = socket_pair(home.handle());
        let waits = Counter::default();
        let waited = waits.clone();
        std::thread::spawn(move || drop((wait_until(|| waits.get() > 0), peer)));
        assert_eq!(
            in_task(runtime, async move { read_byte(&socket, &waited).await.unwrap() }),
            None
        );
    }
}

/// A waker that runs a closure when it is woken, and drops it with its last copy.
struct Callback<F>(F);

impl<F: Fn()> Wake for Callback<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

fn callback(run: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(Callback(run)).into()
}

pub fn assert_waits(future: Pin<&mut impl Future>, waker: &Waker) {
    assert!(future.poll(&mut Context::from_waker(waker)).is_pending());
}

#[test]
fn of_many_waiters_the_cancelled_give_up_their_wakers_and_the_rest_are_woken() {
    const WAITERS: usize = 100_000;
    let (runtime, woken, dropped) = (current_thread(), Counter::default(), Counter::default());
    let (socket, mut peer) = socket_pair(runtime.handle());
    let wait = |_| {
        let (mut future, woken) = (Box::pin(socket.ready(Interest::READABLE)), woken.clone());
        let held = dropped.on_drop();
        let waker = callback(move || {
            let _held = &held;
            woken.bump();
        });
        assert_waits(future.as_mut(), &waker);
        future
    };
    let mut waiters: Vec<_> = (0..WAITERS).map(wait).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut waiters);
    for cancelled in 1..=WAITERS - 100 {
        waiters.pop();
        assert_eq!(dropped.get(), cancelled);
    }
    peer.write_all(&[1]).unwrap();
    runtime.block_on(socket.ready(Interest::READABLE)).unwrap();
    assert_eq!((woken.get(), dropped.get()), (100, WAITERS));
}

#[test]
fn a_waker_may_use_its_socket_when_it_is_woken_replaced_or_cancelled() {
    let (runtime, uses) = (current_thread(), Counter::default());
    let (socket, mut peer) = socket_pair(runtime.handle());
    let socket = Arc::new(socket);
    let meddler = || {
        let (socket, uses, handle) = (Arc::clone(&socket), uses.clone(), runtime.handle().clone());
        let meddle = move || {
            assert_waits(std::pin::pin!(socket.ready(Interest::ERROR)), Waker::noop());
            drop(socket_pair(&handle));
            uses.bump();
        };
        let on_drop = OnDrop(Some(meddle.clone()));
        callback(move || {
            let _held = &on_drop;
            meddle();
        })
    };
    let mut cancelled = Box::pin(socket.ready(Interest::READABLE));
    assert_waits(cancelled.as_mut(), &meddler());
    drop(cancelled);
    let mut replaced = Box::pin(socket.ready(Interest::READABLE));
    assert_waits(replaced.as_mut(), &meddler());
    assert_waits(replaced.as_mut(), &meddler());
    assert_eq!(uses.get(), 2);
    peer.write_all(&[1]).unwrap();
    runtime.block_on(yield_until(|| uses.get() == 4));
}

#[test]
fn a_short_read_saves_the_call_that_would_block() {
    let runtime = current_thread();
    let (socket, mut peer) = socket_pair(runtime.handle());
    let mut calls = 0;
    for _ in 0..10 {
        peer.write_all(&[1]).unwrap();
        runtime.block_on(socket.ready(Interest::READABLE)).unwrap();
        let mut read = |mut io: &Socket| {
            calls += 1;
            Ok(io.read(&mut [0; 2])? < 2)
        };
        let mut cx = Context::from_waker(Waker::noop());
        assert!(socket.poll_read(&mut cx, &mut read).is_ready());
        assert!(socket.poll_read(&mut cx, &mut read).is_pending());
    }
    assert_eq!(calls, 10);
}
