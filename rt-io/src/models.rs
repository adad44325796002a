//! Loom models of a signal's way to its listener.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A signal's count against a listener that starts to wait. Code: `sys/arrivals.rs`.
//!   Models: `an_arrival_wakes_a_listener_that_…`.
//! - The waking of a signal's listeners against a paused clock's jump. Code: `sys/arrivals.rs`.
//!   Models: `whoever_waits_for_the_notification_…`.
//! - What was done before a signal, as its listener sees it. Code: `sys/arrivals.rs`.
//!   Models: `a_listener_sees_what_came_before_…`.

use std::future::poll_fn;
use std::task::{Context, Wake, Waker};

use rt_task::loom::atomic::{AtomicUsize, Ordering::Relaxed};
use rt_task::loom::{self, Arc, thread};
use rt_task::park::block_on;

use crate::sys::arrivals::ArrivalCounter;

/// Raises signals on another thread, each after storing its number, and listens until it has seen
/// the last number.
fn hear(signals: usize) {
    loom::model(move || {
        let shared = Arc::new((ArrivalCounter::default(), AtomicUsize::new(0)));
        let mut listener = shared.0.listen();
        let dispatcher = thread::spawn({
            let shared = shared.clone();
            move || {
                for number in 1..=signals {
                    shared.1.store(number, Relaxed);
                    shared.0.record();
                    shared.0.notify();
                }
            }
        });
        let mut seen = 0;
        while seen < signals {
            block_on(poll_fn(|cx| listener.poll(cx)));
            seen = shared.1.load(Relaxed);
            assert_ne!(seen, 0);
        }
        dispatcher.join().unwrap();
    });
}

#[test]
fn a_listener_sees_what_came_before_the_signal() {
    hear(1);
}

#[test]
fn an_arrival_wakes_a_listener_that_has_just_seen_the_last() {
    hear(2);
}

#[test]
fn whoever_waits_for_the_notification_sees_the_listener_woken() {
    struct Wakes(AtomicUsize);
    impl Wake for Wakes {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.store(1, Relaxed);
        }
    }
    loom::model(|| {
        let (counter, wakes) =
            (Arc::new(ArrivalCounter::default()), std::sync::Arc::new(Wakes(0.into())));
        let (mut listener, waker) = (counter.listen(), Waker::from(wakes.clone()));
        assert!(listener.poll(&mut Context::from_waker(&waker)).is_pending());
        counter.record();
        let worker = thread::spawn({
            let counter = counter.clone();
            move || (counter.wait_until_notified(), wakes.0.load(Relaxed))
        });
        counter.notify();
        assert_eq!(worker.join().unwrap(), (1, 1));
    });
}
