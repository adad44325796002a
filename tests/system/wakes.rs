//! A wait of several kinds counts under the kind that ended it, in the profile and in the timeline.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::runtime::{Builder, Runtime, Wait};
use rt::sync::{
    Barrier, CancellationToken, Mutex, Notify, RwLock, Semaphore, SetOnce, broadcast, mpsc,
    oneshot, watch,
};
use rt::task::{JoinSet, Label, LocalSet, TaskTracker, set_label, spawn_blocking, spawn_local};
use rt::time::{advance, interval, sleep, timeout};
use rt::trace::{Profile, Profiler, Recorder};

use crate::probes::{child_that_reads, socket_pair};

const SOON: Duration = Duration::from_secs(1);
const NEVER: Duration = Duration::from_secs(86_400);
const LABEL: &str = "under test";

/// Its clock moves only through `advance`, or when there is nothing else to wait for.
fn paused() -> Runtime {
    Builder::new_current_thread().start_paused(true).build().unwrap()
}

fn kinds(profile: &Profile) -> Vec<Wait> {
    let row = profile.sites().iter().find(|row| row.label() == Some(LABEL)).unwrap();
    Wait::ALL.into_iter().filter(|&wait| !row.waiting(wait).is_zero()).collect()
}

/// Waits for `wait`, and for a socket, a channel and a lock that never come.
async fn among_others(wait: impl Future) {
    let ((mut socket, _peer), (_stop, stopped)) = (socket_pair(), oneshot::channel::<()>());
    let permits = Semaphore::new(0);
    rt::select! {
        biased;
        _ = socket.read_u8() => unreachable!(),
        _ = wait => {}
        _ = permits.acquire() => unreachable!(),
        _ = stopped => unreachable!(),
    }
}

/// Has a task wait for `wait`, and runs `end` once it does. The task's waits must all be of `kind`.
#[track_caller]
fn check<T>(
    runtime: &Runtime,
    kind: Wait,
    wait: impl Future + 'static,
    end: impl Future<Output = T>,
) {
    let (profiler, recorder) =
        (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
    LocalSet::new().block_on(runtime, async {
        let task = spawn_local(async { _ = (set_label(LABEL), wait.await) });
        // A dump gives a task's label once it waits.
        while !runtime.handle().dump().tasks().iter().any(|task| task.label == Label::new(LABEL)) {
            rt::task::yield_now().await;
        }
        let _kept = end.await;
        task.await.unwrap();
    });
    let (profile, mut json) = (profiler.stop(), Vec::new());
    assert_eq!(kinds(&profile), [kind], "{profile}");
    recorder.stop().write_json(&mut json).unwrap();
    let json = String::from_utf8(json).unwrap();
    let first =
        json.lines().find(|event| event.contains(LABEL) && event.contains("waiting")).unwrap();
    assert!(first.contains(&format!("waiting: {kind}")), "{first}");
}

#[test]
fn each_primitive_ends_a_wait_as_its_own_kind_even_through_a_combinator() {
    for is_combined in [false, true] {
        let runtime = paused();
        let _context = runtime.enter();
        macro_rules! check {
            ($kind:ident: $wait:expr, $end:expr) => {
                let wait = async move { _ = $wait };
                let wait = async move {
                    match is_combined {
                        true => _ = FuturesUnordered::from_iter([wait]).next().await,
                        false => wait.await,
                    }
                };
                check(&runtime, Wait::$kind, among_others(wait), async { $end });
            };
        }

        let lock = Arc::new(Mutex::new(()));
        let held = lock.clone().try_lock_owned().unwrap();
        check!(Lock: lock.lock().await, drop(held));
        let lock = Arc::new(RwLock::new(()));
        let held = lock.clone().try_read_owned().unwrap();
        check!(Lock: lock.write().await, drop(held));
        let [ours, theirs] = twice(Barrier::new(2));
        check!(Lock: ours.wait().await, theirs.wait().await);

        let (tx, rx) = oneshot::channel();
        check!(Channel: rx.await, tx.send(()));
        let (tx, mut rx) = mpsc::channel(1);
        check!(Channel: rx.recv().await, tx.send(()).await);
        let (tx, mut rx) = mpsc::channel(1);
        check!(Channel: (tx.send(()).await, tx.send(()).await), rx.recv().await);
        let (tx, rx) = mpsc::unbounded_channel::<()>();
        check!(Channel: tx.closed().await, drop(rx));
        let (tx, mut rx) = broadcast::channel(1);
        check!(Channel: rx.recv().await, tx.send(()));
        let (tx, mut rx) = watch::channel(());
        check!(Channel: rx.changed().await, tx.send(()));
        let [ours, theirs] = twice(Notify::new());
        check!(Channel: ours.notified().await, theirs.notify_waiters());
        let [ours, theirs] = twice(SetOnce::new());
        check!(Channel: ours.wait().await, theirs.set(()));
        let [ours, theirs] = twice(CancellationToken::new());
        check!(Channel: ours.cancelled().await, theirs.cancel());

        check!(Timer: sleep(SOON).await, advance(2 * SOON).await);

        let (tx, rx) = oneshot::channel();
        check!(Join: rt::spawn(rx).await, tx.send(()));
        let (tx, rx) = oneshot::channel();
        check!(Join: JoinSet::from_iter([rx]).join_next().await, tx.send(()));
        let tracker = TaskTracker::new();
        let token = tracker.token();
        check!(Join: (tracker.close(), tracker.wait().await), drop(token));

        let (tx, rx) = std::sync::mpsc::channel();
        check!(Blocking: spawn_blocking(move || rx.recv()).await, tx.send(()));

        let (mut ours, mut theirs) = socket_pair();
        check!(Io: ours.read_u8().await, theirs.write_u8(0).await);
        let (mut ours, mut theirs) = rt::io::duplex(1);
        check!(Io: ours.read_u8().await, theirs.write_u8(0).await);
        let mut cat = child_that_reads();
        let input = cat.stdin.take();
        check!(Io: cat.wait().await, drop(input));
        #[cfg(unix)]
        {
            let mut signal =
                rt::signal::unix::signal(rt::signal::unix::SignalKind::window_change()).unwrap();
            let mut kill = std::process::Command::new("sh");
            check!(Io: signal.recv().await, kill.args(["-c", "kill -WINCH $PPID"]).status().unwrap());
        }

        let (tx, rx) = futures::channel::oneshot::channel();
        check!(Other: rx.await, tx.send(()));
    }
}

fn twice<T>(value: T) -> [Arc<T>; 2] {
    let value = Arc::new(value);
    [value.clone(), value]
}

#[test]
fn a_limit_that_ends_the_only_wait_counts_as_that_wait() {
    let runtime = paused();
    let _context = runtime.enter();
    let (lock, later) = (|| Arc::new(Semaphore::new(0)).acquire_owned(), || advance(2 * SOON));
    check(&runtime, Wait::Lock, timeout(SOON, lock()), later());
    check(&runtime, Wait::Other, timeout(SOON, pending::<()>()), later());
    check(&runtime, Wait::Timer, timeout(SOON, sleep(NEVER)), later());
    check(&runtime, Wait::Timer, among_others(timeout(SOON, lock())), later());
    let token = CancellationToken::new();
    let limited = token.clone().run_until_cancelled_owned(lock());
    check(&runtime, Wait::Lock, limited, async { token.cancel() });
}

#[test]
fn an_aborted_wait_keeps_its_kind() {
    let runtime = paused();
    let profiler = Profiler::start(runtime.handle());
    let task =
        runtime.spawn(async { (set_label(LABEL), Semaphore::new(0).acquire().await.is_ok()) });
    runtime.block_on(async { sleep(SOON).await });
    task.abort();
    assert!(runtime.block_on(task).is_err());
    assert_eq!(kinds(&profiler.stop()), [Wait::Lock]);
}

#[test]
fn a_wait_that_began_before_the_profile_counts_under_what_ended_it() {
    let runtime = paused();
    let task = runtime.spawn(async { (set_label(LABEL), among_others(sleep(3 * SOON)).await) });
    runtime.block_on(async { sleep(SOON).await });
    let profiler = Profiler::start(runtime.handle());
    runtime.block_on(task).unwrap();
    assert_eq!(kinds(&profiler.stop()), [Wait::Timer]);
}

#[test]
fn a_select_is_split_as_it_went() {
    const PAUSE: Duration = Duration::from_millis(10);
    let (runtime, (tx, mut rx)) = (paused(), mpsc::channel(1));
    let profiler = Profiler::start(runtime.handle());
    let (waiting, mut is_waiting) = mpsc::unbounded_channel();
    runtime.spawn(async move {
        set_label(LABEL);
        let mut ticks = interval(SOON);
        ticks.tick().await;
        loop {
            let mut next = pin!(async {
                rt::select! { _ = ticks.tick() => {} _ = rx.recv() => {} }
            });
            let poll = |cx: &mut std::task::Context<'_>| match next.as_mut().poll(cx) {
                Poll::Pending => waiting.send(()).map(|()| Poll::Pending).unwrap(),
                ready => ready,
            };
            poll_fn(poll).await;
        }
    });
    let profile = runtime.block_on(async {
        for is_tick in [false, true, false, false, true] {
            is_waiting.recv().await;
            std::thread::sleep(PAUSE + PAUSE / 10);
            if is_tick { advance(SOON + SOON / 10).await } else { tx.send(()).await.unwrap() }
        }
        is_waiting.recv().await;
        profiler.stop()
    });
    let row = profile.sites().iter().find(|row| row.label() == Some(LABEL)).unwrap();
    let (channel, timer) = (row.waiting(Wait::Channel), row.waiting(Wait::Timer));
    assert!(channel >= 3 * PAUSE && timer >= 2 * PAUSE, "{profile}");
    assert!(channel + timer <= profile.duration(), "{profile}");
}
