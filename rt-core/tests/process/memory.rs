//! Bursts and chains: they cost in proportion to their size, and leave nothing that does.

use std::future::{pending, poll_fn};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use rt_core::driver::{Interest, Readiness};
use rt_core::{JoinHandle, JoinSet, TaskBuilder, spawn_blocking, yield_now};

use crate::probes::*;
use crate::{LIVE_BYTES, TOTAL_BYTES, alone};

/// What a worker or a set may keep: 64 KiB of cells, its queues, and a `JoinSet`'s places.
const KEPT: isize = 768 << 10;

/// Each is made in its turn, since a worker may allocate when it first waits.
fn stages() -> impl Iterator<Item = Stage> {
    (0..3).map(|index| match index {
        0 => Stage::Runtime(current_thread()),
        1 => Stage::Runtime(workers(2)),
        _ => local_stages().into_iter().next().unwrap(),
    })
}

/// Counts bytes from when it was made.
struct Meter {
    live: isize,
    total: isize,
}

impl Meter {
    fn new() -> Self {
        Self { live: LIVE_BYTES.load(Relaxed), total: TOTAL_BYTES.load(Relaxed) }
    }

    fn live(&self) -> isize {
        LIVE_BYTES.load(Relaxed) - self.live
    }

    fn total(&self) -> isize {
        TOTAL_BYTES.load(Relaxed) - self.total
    }

    /// Has every worker sleep for long, again and again, until at most `bytes` are held.
    fn settles_to(&self, stage: &Stage, bytes: isize) {
        wait_until(|| {
            stage.block_on(async {
                let nap = || thread::sleep(Duration::from_millis(2));
                let naps = [(); 2].map(|()| stage.spawner().spawn(async move { nap() }));
                futures::future::try_join_all(naps).await.unwrap();
                spawn_blocking(nap).await.unwrap();
            });
            self.live() <= bytes
        });
    }
}

/// Runs `future` as a task of `stage`.
fn on<F: Future<Output: Send> + Send + 'static>(stage: &Stage, future: F) -> F::Output {
    stage.block_on(async { stage.spawner().spawn(future).await.unwrap() })
}

fn idle_tasks(count: isize) {
    static POLLS: std::sync::atomic::AtomicIsize = std::sync::atomic::AtomicIsize::new(0);
    for stage in stages() {
        let (spawner, mut tasks) = (stage.spawner(), Vec::with_capacity(count as usize));
        let idle = |n| poll_fn(move |_| (POLLS.fetch_add(1, Relaxed), n, Poll::<()>::Pending).2);
        let meter = Meter::new();
        let mut tasks = on(&stage, async move {
            tasks.extend((0..count).map(|n| spawner.spawn(idle(n))));
            tasks
        });
        stage.block_on(yield_until(|| POLLS.load(Relaxed) == count));
        // An allocator adds a word to each block.
        meter.settles_to(&stage, count * (128 - 8));

        // Half are aborted, and the rest are left to shutdown.
        let rest = tasks.len() / 2;
        tasks[rest..].iter().for_each(JoinHandle::abort);
        stage.block_on(async { tasks.pop().unwrap().await.unwrap_err() });
        tasks.truncate(rest);
        meter.settles_to(&stage, count / 2 * (128 - 8) + KEPT);
        drop(stage);
        assert!(tasks.drain(..).all(|task| task.is_finished()));
        assert!(meter.live() <= 0 && meter.total() < count * 256, "{}", meter.total() / count);
        assert_eq!(POLLS.swap(0, Relaxed), count);
    }
}

#[test]
fn an_idle_task_fits_in_128_bytes() {
    alone(|| idle_tasks(50_000));
}

#[test]
#[ignore = "scale"]
fn scale_ten_million_live_tasks() {
    alone(|| idle_tasks(10_000_000));
}

fn bursts(count: usize) {
    for stage in stages() {
        let (spawner, meter) = (stage.spawner(), Meter::new());
        let set = on(&stage, async move {
            let mut set = JoinSet::new();
            for n in 0..=count {
                set.insert(match n {
                    n if n == count => spawner.spawn(pending()),
                    n if n % 4 == 0 => TaskBuilder::new().name("name").spawn(yield_now()).unwrap(),
                    _ => spawner.spawn(yield_now()),
                });
            }
            while set.len() > 1 {
                set.join_next().await.unwrap().unwrap();
            }
            set
        });
        let is_shared = matches!(&stage, Stage::Runtime(it) if it.metrics().num_workers() > 1);
        if is_shared {
            meter.settles_to(&stage, 2 * KEPT);
        } else {
            // Nothing will run again to tidy up.
            assert!(meter.live() <= KEPT, "{}", meter.live());
        }
        assert!(meter.total() < count as isize * 1024 && set.len() == 1);
    }
}

#[test]
fn queues_names_and_a_join_set_give_back_what_a_burst_took() {
    alone(|| bursts(30_000));
}

#[test]
#[ignore = "scale"]
fn scale_a_burst_of_two_million_is_given_back() {
    alone(|| bursts(2_000_000));
}

fn chains(depth: usize) {
    struct Link(#[expect(dead_code)] Option<JoinHandle<Link>>);
    for stage in stages() {
        let (spawner, meter) = (stage.spawner(), Meter::new());
        let (aborted, shut_down) = (Counter::default(), Counter::default());
        let (first, second) = (aborted.on_drop(), shut_down.on_drop());
        let [owner] = on(&stage, async move {
            // Each waits for the one before.
            let (go, gone) = oneshot::channel();
            let count_on =
                |last: JoinHandle<usize>, _| spawner.spawn(async { last.await.unwrap() + 1 });
            let top = (0..depth).fold(spawner.spawn(async { gone.await.unwrap() }), count_on);
            go.send(0).unwrap();
            assert_eq!(top.await.unwrap(), depth);

            // Each aborts the one before when it is dropped.
            let own =
                |last: JoinHandle<()>, _| spawner.spawn(hold(OnDrop(Some(move || last.abort()))));
            (0..depth).fold(spawner.spawn(hold(first)), own).abort();
            let own_in_a_set = |last, _| {
                let mut set = JoinSet::new();
                set.insert(last);
                spawner.spawn(hold(set))
            };
            drop((0..depth).fold(spawner.spawn(hold(second)), own_in_a_set));

            // Each has the one before in its output.
            [(0..depth).fold(None, |last, _| Some(spawner.spawn(async { Link(last) }))).unwrap()]
        });
        stage.block_on(yield_until(|| aborted.get() == 1 && owner.is_finished()));
        drop((owner, stage));
        assert_eq!(shut_down.get(), 1);
        let (live, total) = (meter.live(), meter.total());
        assert!(live <= 1024 && total < depth as isize * 2048, "{live}, {total}");
    }
}

/// Recursion would overflow these at a depth of a few thousand.
fn on_a_small_stack(run: fn()) {
    // SAFETY: no other thread of this process reads the environment now.
    unsafe { std::env::set_var("RUST_MIN_STACK", "262144") };
    thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_chain_of_handles_wakes_aborts_and_drops_in_flat_stack() {
    alone(|| on_a_small_stack(|| chains(5000)));
}

#[test]
#[ignore = "scale"]
fn scale_a_chain_of_a_million_handles() {
    alone(|| on_a_small_stack(|| chains(1_000_000)));
}

#[test]
#[ignore = "scale"]
fn scale_the_reactor_gives_back_what_descriptors_and_waiters_took() {
    alone(|| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the calls only write and read `limit`.
        unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            limit.rlim_cur = limit.rlim_max.min(100_000);
            assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
        }
        let runtime = current_thread();
        let open = |_| {
            // SAFETY: the call takes no pointers, and with the limit raised it gives a new descriptor.
            let event = unsafe { OwnedFd::from_raw_fd(libc::eventfd(0, libc::EFD_NONBLOCK)) };
            Readiness::with_interest(runtime.handle(), event, Interest::READABLE).unwrap()
        };
        let (lasting, meter) = (open(0), Meter::new());
        drop(Vec::from_iter((100..limit.rlim_cur).map(open)));
        let wait = |_| {
            let mut waiter = Box::pin(lasting.ready(Interest::READABLE));
            assert!(futures::FutureExt::now_or_never(waiter.as_mut()).is_none());
            waiter
        };
        drop(Vec::from_iter((0..1_000_000).map(wait)));
        assert!(meter.live() < 32 << 10, "{}", meter.live());
    });
}
