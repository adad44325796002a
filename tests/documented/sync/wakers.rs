//! A waker may call back into the primitive that wakes it.

use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use tokio::sync::{Barrier, Notify, Semaphore, broadcast, mpsc, watch};

use crate::probe::{now, waiting};

struct Callback<F>(Mutex<Option<F>>);

impl<F: FnOnce()> Wake for Callback<F> {
    fn wake(self: Arc<Self>) {
        let callback = self.0.lock().unwrap().take();
        callback.into_iter().for_each(|callback| callback());
    }
}

/// Checks that `release` ends `wait`, whose waker runs `callback` to its end.
#[track_caller]
fn check<S: Send + Sync + 'static, R>(
    shared: S,
    wait: impl AsyncFnOnce(&S) -> R,
    release: impl FnOnce(&S),
    callback: fn(&S),
) {
    let (shared, (returned, has_returned)) = (Arc::new(shared), std::sync::mpsc::channel());
    let (mut wait, visited) = (Box::pin(wait(&shared)), shared.clone());
    let callback = move || {
        callback(&visited);
        returned.send(()).unwrap();
    };
    let waker = Waker::from(Arc::new(Callback(Mutex::new(Some(callback)))));
    assert!(wait.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    release(&shared);
    has_returned.try_recv().unwrap();
    now(wait);
}

#[test]
fn a_semaphores_waker_may_add_permits() {
    for release in [Semaphore::close, |it: &Semaphore| it.add_permits(1)] {
        check(
            Semaphore::new(0),
            async |it| it.acquire().await.is_ok(),
            release,
            |it| {
                it.add_permits(1);
            },
        );
    }
}

#[test]
fn a_notifys_waker_may_notify() {
    for release in [Notify::notify_one, Notify::notify_waiters] {
        check(Notify::new(), async |it| it.notified().await, release, Notify::notify_waiters);
    }
}

#[test]
fn a_barriers_waker_arrives_in_the_next_round() {
    let (release, arrive) =
        (|it: &Barrier| _ = now(it.wait()), |it: &Barrier| drop(waiting(it.wait())));
    check(Barrier::new(2), async |it| it.wait().await, release, arrive);
}

#[test]
fn a_channels_waker_may_send_or_count() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    check(tx, async |_| rx.recv().await, |tx| tx.send(1).unwrap(), |tx| tx.send(2).unwrap());

    let (tx, mut rx) = watch::channel(0);
    check(tx, async |_| rx.changed().await, |tx| tx.send(1).unwrap(), |tx| tx.send(2).unwrap());

    let (tx, mut rx) = broadcast::channel(2);
    let send = |tx: &broadcast::Sender<u8>| assert!(tx.send(1).is_ok());
    check(tx.clone(), async |_| rx.recv().await, send, send);
    check(tx, async |tx| tx.closed().await, |_| drop(rx), |tx| assert_eq!(tx.receiver_count(), 0));
}
