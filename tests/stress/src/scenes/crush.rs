//! Threads that do nothing but make one call, to meet in windows a few instructions wide.
//!
//! The other scenes seldom do: their actors mostly wait, and rt keeps short tasks on one thread.

use std::future::poll_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::task::{Poll, Waker};

use futures::future::join_all;
use tokio::sync::{Mutex, Semaphore, mpsc};

use crate::actor::{AbortOnDrop, Actor, wait};
use crate::checks::watchdog;
use crate::plan::Ingredient;

const THREADS: u64 = 3;

pub async fn permits(mut me: Actor) {
    let (calls, shared) = (calls(&mut me), Arc::new((Semaphore::new(2), Mutex::new(0))));
    let added = crush(&me, calls, shared.clone(), |shared| {
        let _permit = shared.0.try_acquire();
        shared.1.try_lock().map(|mut count| *count += 1).is_ok()
    });
    assert_eq!(added.await, *shared.1.try_lock().expect("everyone has gone"));
    assert_eq!(shared.0.available_permits(), 2, "permits do not add up");
}

pub async fn channel(mut me: Actor) {
    let (calls, (sender, mut receiver)) = (calls(&mut me), mpsc::channel(1 << me.plot.u8(..12)));
    let receiver = me.cast("receiver", |mut me| async move {
        let mut received = 0;
        while wait!(me, receiver.recv()).is_some() {
            received += 1;
        }
        assert_eq!(receiver.capacity(), receiver.max_capacity(), "capacity was lost");
        received
    });
    let sent = crush(&me, calls, sender, |sender| sender.clone().try_send(()).is_ok()).await;
    assert!(me.join(receiver).await.is_none_or(|received| received == sent));
}

/// A wake-up that finds its task queued or running must still show it what came before.
pub async fn waker(mut me: Actor) {
    let (calls, count) = (calls(&mut me), Arc::new(AtomicU64::new(0)));
    let (sender, waker) = futures::channel::oneshot::channel();
    let (seen, mut sender) = (count.clone(), Some(sender));
    let task = tokio::spawn(poll_fn(move |cx| {
        if let Some(sender) = sender.take() {
            _ = sender.send(cx.waker().clone());
        }
        if seen.load(Relaxed) == THREADS * calls { Poll::Ready(()) } else { Poll::Pending }
    }));
    // In case this actor dies before the threads start.
    let _abort = AbortOnDrop(task.abort_handle());
    let waker = me.need(waker.await);
    let wake = crush(&me, calls, (count, waker), |(count, waker)| {
        match count.fetch_add(1, Relaxed) % 2 {
            0 => waker.wake_by_ref(),
            _ => Waker::wake(waker.clone()),
        }
        true
    });
    wake.await;
    me.need(task.await);
}

fn calls(me: &mut Actor) -> u64 {
    me.plot.u64(1..if me.has(Ingredient::Bursts) { 40_000 } else { 400 })
}

/// Counts the calls that succeed.
async fn crush<T>(me: &Actor, calls: u64, shared: T, call: fn(&T) -> bool) -> u64
where
    T: Clone + Send + 'static,
{
    let start = Arc::new(Barrier::new(THREADS as usize));
    let threads = (0..THREADS).map(move |_| {
        let (start, shared) = (start.clone(), shared.clone());
        me.on_thread(move || {
            start.wait();
            let successes = (0..calls).filter(|_| call(&shared)).count();
            watchdog::progress();
            successes as u64
        })
    });
    join_all(threads).await.into_iter().sum()
}
