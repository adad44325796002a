//! In each test a task blocks its worker until work that is behind it has run.

use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;

use futures::channel::oneshot;
use rt_core::{Handle, Runtime, block_in_place, spawn};

use crate::probes::*;

/// Runs `test` with the siblings asleep, busy with short polls, and busy with long ones.
fn with_each_rescuer(test: impl Fn(&Runtime)) {
    type Load = fn(&Runtime);
    let loads: [(usize, Load); 4] = [
        (2, |_| ()),
        (5, |_| ()),
        (2, |runtime| (0..4).for_each(|_| drop(runtime.spawn(yield_until(|| false))))),
        (2, |runtime| {
            let slow = || (std::thread::sleep(Duration::from_micros(1200)), false).1;
            (0..2).for_each(|_| drop(runtime.spawn(yield_until(slow))));
        }),
    ];
    for (count, load) in loads {
        let runtime = workers(count);
        load(&runtime);
        for _ in 0..2 {
            test(&runtime);
        }
    }
}

#[test]
fn the_tasks_that_a_stuck_worker_has_spawned_are_served() {
    with_each_rescuer(|runtime| {
        for children in [1, 2, 100] {
            in_task(runtime, async move {
                run_tiny_polls().await;
                let (signal, signals) = mpsc::channel();
                for signal in std::iter::repeat_n(signal, children) {
                    spawn(async move { signal.send(()) });
                }
                (0..children).for_each(|_| receive(&signals));
            });
        }
    });
}

#[test]
fn a_task_woken_by_a_stuck_one_is_served() {
    with_each_rescuer(|runtime| {
        in_task(runtime, async {
            let ((go, gone), (signal, signals)) = (oneshot::channel(), mpsc::channel());
            spawn(async move { signal.send(gone.await) });
            run_tiny_polls().await;
            go.send(3).unwrap();
            assert_eq!(receive(&signals), Ok(3));
        });
    });
}

#[test]
fn a_stuck_workers_sockets_are_served() {
    with_each_rescuer(|runtime| {
        in_task(runtime, async {
            let (socket, mut peer) = socket_pair(&Handle::current());
            let (waits, (signal, signals)) = (Counter::default(), mpsc::channel());
            let waited = waits.clone();
            spawn(async move { signal.send(read_byte(&socket, &waited).await.unwrap()) });
            yield_until(|| waits.get() > 0).await;
            peer.write_all(&[8]).unwrap();
            assert_eq!(receive(&signals), Some(8));
        });
    });
}

#[test]
fn a_worker_that_gets_stuck_in_a_stream_of_injected_tasks_does_not_hold_up_the_stream() {
    with_each_rescuer(|runtime| {
        let (signal, signals) = mpsc::channel();
        for _ in 0..2000 {
            runtime.spawn(async {});
        }
        let stuck = runtime.spawn(async move { receive(&signals) });
        runtime.spawn(async move { signal.send(()) });
        runtime.block_on(stuck).unwrap();
    });
}

#[test]
fn block_in_place_hands_the_only_worker_on() {
    let runtime = workers(1);
    for _ in 0..200 {
        let sum = in_task(&runtime, async {
            let (signal, signals) = mpsc::channel();
            spawn(async move { signal.send(1) });
            let first = block_in_place(|| receive(&signals));
            let second = block_in_place(|| Handle::current().block_on(spawn(async { 2 })));
            rt_core::yield_now().await;
            first + second.unwrap() + block_in_place(|| block_in_place(|| 3))
        });
        assert_eq!(sum, 6);
    }
}

#[test]
fn block_in_place_survives_a_panic_and_works_outside_tasks() {
    let runtime = workers(1);
    let task = runtime.spawn(async { block_in_place(|| panic!("while blocking")) });
    assert!(runtime.block_on(task).unwrap_err().is_panic());
    assert_eq!(runtime.block_on(async { block_in_place(|| in_task(&runtime, async { 1 })) }), 1);
    assert_eq!(block_in_place(|| 2), 2);
}

#[test]
fn block_in_place_in_a_hook_keeps_the_worker() {
    let mut builder = rt_core::Builder::new_multi_thread();
    let nap = || block_in_place(|| std::thread::sleep(Duration::from_millis(1)));
    let runtime =
        builder.worker_threads(1).on_thread_park(nap).on_thread_unpark(nap).build().unwrap();
    for _ in 0..20 {
        in_task(&runtime, async { rt_core::spawn_blocking(|| ()).await.unwrap() });
    }
}

#[test]
fn lightly_used_sockets_are_served_when_the_worker_that_served_them_blocks() {
    use std::io::{Read, Write};
    let runtime = workers(4);
    let (release, released) = std::sync::mpsc::channel();
    let released = std::sync::Arc::new(std::sync::Mutex::new(released));
    let serve = |_| {
        let ((socket, peer), released) = (socket_pair(runtime.handle()), released.clone());
        runtime.spawn(async move {
            while let Some(blocks) = read_byte(&socket, &Counter::default()).await.unwrap() {
                socket.get_ref().write_all(&[0]).unwrap();
                if blocks == 1 {
                    receive(&released.lock().unwrap());
                }
            }
        });
        peer.set_read_timeout(Some(PATIENCE)).unwrap();
        peer
    };
    let peers: Vec<_> = (0..8).map(serve).collect();
    let call = |mut peer: &Socket, blocks| {
        peer.write_all(&[blocks]).unwrap();
        peer.read_exact(&mut [0]).unwrap();
    };
    for blocker in &peers[..3] {
        // One request at a time leaves every worker time to spare.
        peers.iter().cycle().take(800).for_each(|peer| call(peer, 0));
        call(blocker, 1);
        peers[3..].iter().for_each(|peer| call(peer, 0));
        release.send(()).unwrap();
    }
}
