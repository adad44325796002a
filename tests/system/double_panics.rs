//! A panic in a destructor that runs during an unwind aborts the process. The runtime must not turn
//! two panics of a program into that.

use std::future::pending;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::runtime::{Builder, Runtime};
use rt::sync::{Notify, Semaphore, oneshot};
use rt::task::{JoinSet, LocalSet};
use rt::time::Instant;

use crate::probes::{blocking_pair, register};

/// Reports its drop, and panics in it.
struct Bomb(mpsc::Sender<()>);

impl Drop for Bomb {
    fn drop(&mut self) {
        _ = self.0.send(());
        resume_unwind(Box::new("drop"));
    }
}

impl Wake for Bomb {
    fn wake(self: Arc<Self>) {
        resume_unwind(Box::new("wake"));
    }
}

/// Leaves `future` with the last reference to a waker that panics twice. The receiver hears its drop.
fn arm(mut future: Pin<&mut impl Future>) -> mpsc::Receiver<()> {
    // A first poll may wake itself, which would make this function the one that unwinds.
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let (dropped, receiver) = mpsc::channel();
    let waker = Arc::new(Bomb(dropped)).into();
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    receiver
}

/// Once `cause` has woken such a waker, `future` still completes.
fn survives(runtime: &Runtime, future: impl Future, cause: impl FnOnce()) {
    let mut future = pin!(future);
    let dropped = arm(future.as_mut());
    // Channels and locks pass the first panic to whoever woke.
    _ = catch_unwind(AssertUnwindSafe(cause));
    dropped.recv_timeout(Duration::from_secs(60)).unwrap();
    runtime.block_on(future);
}

#[test]
fn a_waker_may_panic_when_woken_and_again_when_dropped_whatever_it_waits_for() {
    let runtime = &Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let _inside = runtime.enter();

    let (release, released) = oneshot::channel::<()>();
    survives(runtime, rt::spawn(released), || drop(release));
    let (release, released) = mpsc::channel::<()>();
    survives(runtime, rt::task::spawn_blocking(move || released.recv()), || drop(release));
    let (release, released) = oneshot::channel::<()>();
    survives(runtime, JoinSet::from_iter([released]).join_all(), || drop(release));
    let (set, (release, released)) = (LocalSet::new(), oneshot::channel::<()>());
    set.spawn_local(released);
    survives(runtime, set, || drop(release));

    let (release, released) = oneshot::channel::<()>();
    survives(runtime, released, || drop(release));
    let (sender, mut receiver) = rt::sync::mpsc::channel::<()>(1);
    survives(runtime, receiver.recv(), || drop(sender));
    let (notify, semaphore) = (Notify::new(), Semaphore::new(0));
    survives(runtime, notify.notified(), || notify.notify_waiters());
    survives(runtime, semaphore.acquire(), || semaphore.add_permits(1));

    let (mut near, mut far) = rt::io::duplex(1);
    survives(runtime, near.read_u8(), || runtime.block_on(far.write_u8(1)).unwrap());
    let (near, mut far) = blocking_pair();
    let mut near = register(near);
    survives(runtime, near.read_u8(), || far.write_all(&[1]).unwrap());
}

#[rt::test(start_paused = true)]
async fn so_may_a_timers_whether_it_is_due_or_brought_forward() {
    for is_reset in [false, true] {
        let mut sleep = pin!(rt::time::sleep(Duration::from_secs(1)));
        let dropped = arm(sleep.as_mut());
        match is_reset {
            true => _ = catch_unwind(AssertUnwindSafe(|| sleep.as_mut().reset(Instant::now()))),
            false => rt::time::sleep(Duration::from_secs(2)).await,
        }
        assert_eq!(dropped.try_recv(), Ok(()));
        sleep.await;
    }
}

#[rt::test]
async fn a_set_that_an_unwind_drops_may_hold_such_a_waker() {
    let mut set = JoinSet::new();
    let task = set.spawn(pending::<()>());
    let dropped = arm(pin!(set.join_next()));
    let unwind = catch_unwind(|| {
        let _set = set;
        resume_unwind(Box::new("owner"))
    });
    assert_eq!((unwind.is_err(), dropped.try_recv()), (true, Ok(())));
    assert!(!task.is_finished());
}

#[rt::test]
async fn join_all_passes_a_panic_on_though_the_outputs_so_far_panic_when_dropped() {
    let (mut set, (dropped, drops)) = (JoinSet::new(), mpsc::channel());
    set.extend([Bomb(dropped.clone()), Bomb(dropped)].map(std::future::ready));
    set.spawn(async { resume_unwind(Box::new("task")) });
    let panic = rt::spawn(set.join_all()).await.err().unwrap().into_panic();
    assert_eq!((panic.downcast_ref(), drops.iter().count()), (Some(&"task"), 2));
}

#[test]
fn every_hook_may_panic_when_it_is_dropped() {
    let (dropped, drops) = mpsc::channel();
    let hook = || {
        let bomb = Bomb(dropped.clone());
        move || _ = std::hint::black_box(&bomb)
    };
    let (name, stall, around) = (hook(), hook(), hook());
    let runtime = Builder::new_multi_thread()
        .on_thread_start(hook())
        .on_thread_stop(hook())
        .on_thread_park(hook())
        .on_thread_unpark(hook())
        .thread_name_fn(move || (name(), String::new()).1)
        .on_stall(Duration::from_secs(1), move |_| stall())
        .around_thread_spawn(move |spawn| (around(), spawn()).1)
        .build();
    drop((runtime.unwrap(), dropped));
    assert_eq!(drops.iter().count(), 7);
}
