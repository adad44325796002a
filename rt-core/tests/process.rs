//! Promises about the whole process: its threads, descriptors, memory and environment.
//!
//! Each test runs in a process of its own, so that it counts only what it makes.

#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::future::pending;
use std::process::Command;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use rt_core::{Builder, Runtime, driver, spawn, spawn_blocking, yield_now};

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs the calling test again in a new process, in which it calls `test`.
fn alone(test: impl FnOnce()) {
    if env::var_os("ALONE").is_some() {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact"]).env("ALONE", "1");
    let output =
        child.env_remove("RT_WORKER_THREADS").env_remove("TOKIO_WORKER_THREADS").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn threads_and_descriptors() -> (usize, usize) {
    (entries("/proc/self/task"), entries("/proc/self/fd"))
}

/// The kernel lists a thread for a moment after it has been joined.
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never held");
        thread::sleep(Duration::from_millis(1));
    }
}

fn builders() -> [Builder; 2] {
    let mut builders = [Builder::new_current_thread(), Builder::new_multi_thread()];
    builders[1].worker_threads(2);
    builders
}

fn default_workers() -> io::Result<usize> {
    Runtime::new().map(|runtime| driver::workers(runtime.handle()))
}

#[test]
fn ten_thousand_busy_runtimes_leave_no_thread_descriptor_or_allocation() {
    fn build_and_drop(builder: &mut Builder) {
        builder.build().unwrap().block_on(async {
            spawn(pending::<()>());
            spawn(async {
                loop {
                    spawn(yield_now()).await.unwrap_or_default();
                }
            });
            spawn_blocking(|| ());
            spawn(yield_now()).await.unwrap();
        });
    }
    alone(|| {
        let mut builders = builders();
        let before = threads_and_descriptors();
        // parking_lot keeps a process-wide table, sized for the most threads that ever waited at once.
        let lock = parking_lot::Mutex::new(());
        let (held, crowd) = (lock.lock(), std::sync::Barrier::new(32));
        let wait = || drop((lock.try_lock_for(Duration::from_millis(20)), crowd.wait()));
        thread::scope(|scope| [(); 32].map(|()| scope.spawn(wait)).map(|at| at.join().unwrap()));
        drop((lock.try_lock_for(Duration::from_millis(20)), held));
        builders.iter_mut().for_each(build_and_drop);

        let bytes = LIVE_BYTES.load(Relaxed);
        (0..10_000).for_each(|round| build_and_drop(&mut builders[round % 2]));
        assert!(LIVE_BYTES.load(Relaxed) <= bytes);
        eventually(|| threads_and_descriptors() == before);
    });
}

#[test]
fn a_handle_that_outlives_its_runtime_keeps_no_thread_or_descriptor() {
    alone(|| {
        let before = threads_and_descriptors();
        let _handles = builders().map(|mut it| it.enable_all().build().unwrap().handle().clone());
        eventually(|| threads_and_descriptors() == before);
    });
}

#[test]
fn an_idle_task_fits_in_128_bytes_and_a_burst_is_given_back() {
    const TASKS: isize = 200_000;
    alone(|| {
        for mut builder in builders() {
            let runtime = builder.build().unwrap();
            let mut tasks = Vec::with_capacity(TASKS as usize);
            let before = LIVE_BYTES.load(Relaxed);
            let burst = runtime.spawn(async {
                tasks.extend((0..TASKS).map(|n| spawn(async move { (pending::<()>().await, n) })));
                tasks
            });
            let tasks = runtime.block_on(burst).unwrap();
            let settled_below = |limit| {
                eventually(|| {
                    runtime.block_on(lull(&runtime)).unwrap();
                    LIVE_BYTES.load(Relaxed) - before < limit
                });
            };
            // An allocator adds a word to each block.
            settled_below(TASKS * (128 - 8));
            tasks.iter().for_each(rt_core::JoinHandle::abort);
            drop(tasks);
            // Each worker may keep 256 KiB of cells and a 128 KiB queue. The handles' vector has gone.
            settled_below((512 << 10) * 2 - TASKS * 8);
        }
    });
}

/// A wait that is long enough for the workers to go to sleep.
fn lull(runtime: &Runtime) -> rt_core::JoinHandle<()> {
    runtime.spawn_blocking(|| thread::sleep(Duration::from_millis(5)))
}

#[test]
fn an_idle_runtime_makes_no_wake_ups() {
    /// What the kernel says of each thread that runs tasks.
    fn activity() -> Vec<String> {
        let threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
        let read = |thread: &std::path::Path, file| fs::read_to_string(thread.join(file)).unwrap();
        let ours = threads.filter(|thread| read(thread, "comm").starts_with("rt-"));
        ours.map(|thread| read(&thread, "status")).collect()
    }
    alone(|| {
        let runtime = Builder::new_multi_thread().worker_threads(4).build().unwrap();
        let driven = Builder::new_current_thread().build().unwrap();
        let named = thread::Builder::new().name("rt-driver".into());
        named.spawn(move || driven.block_on(pending::<()>())).unwrap();
        for _ in 0..1000 {
            runtime.block_on(runtime.spawn(async { spawn(yield_now()).await })).unwrap().unwrap();
        }
        let switches = || -> Vec<String> {
            let all = activity().concat();
            all.lines().filter(|line| line.contains("ctxt_switches")).map(String::from).collect()
        };
        eventually(|| {
            let before = switches();
            thread::sleep(Duration::from_millis(300));
            let asleep = activity().iter().all(|status| status.contains("State:\tS"));
            before.len() == 2 * 5 && switches() == before && asleep
        });
    });
}

#[test]
fn workers_default_to_the_cpus_that_the_process_may_use() {
    alone(|| {
        assert_eq!(default_workers().unwrap(), thread::available_parallelism().unwrap().get());
        // SAFETY: all zeroes is an empty set, and the call only reads it.
        unsafe {
            let mut one: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
        }
        assert_eq!(default_workers().unwrap(), 1);
    });
}

#[test]
fn the_variable_overrides_the_default_as_people_type_it() {
    alone(|| {
        let default = default_workers().unwrap();
        let with = |value| {
            // SAFETY: no other thread of this process reads the environment now.
            unsafe { env::set_var("RT_WORKER_THREADS", value) };
            default_workers()
        };
        for value in ["5", " 5 ", "5\r\n", "\"5\"", "'5'", "+5", "05"] {
            assert_eq!(with(value).unwrap(), 5, "{value:?}");
        }
        assert_eq!(with("").unwrap(), default);
        for value in ["0", "-1", "five", "2.5", "5 6", "99999999999999999999"] {
            let message = with(value).unwrap_err().to_string();
            assert!(message.contains("RT_WORKER_THREADS") && message.contains(value), "{message}");
        }
        let explicit = Builder::new_multi_thread().worker_threads(3).build().unwrap();
        assert_eq!(driver::workers(explicit.handle()), 3);
    });
}

#[test]
fn tokios_variable_counts_when_ours_is_unset() {
    alone(|| {
        let with = |name, value| {
            // SAFETY: no other thread of this process reads the environment now.
            unsafe { env::set_var(name, value) };
            default_workers().map_err(|error| error.to_string())
        };
        assert_eq!(with("TOKIO_WORKER_THREADS", "7"), Ok(7));
        let message = with("TOKIO_WORKER_THREADS", "0").unwrap_err();
        assert!(message.starts_with("TOKIO_WORKER_THREADS is"), "{message}");
        assert_eq!(with("RT_WORKER_THREADS", "5"), Ok(5));
    });
}

#[test]
fn build_fails_cleanly_when_the_os_refuses_a_thread_or_a_descriptor() {
    fn limit(resource: libc::__rlimit_resource_t, most: usize) {
        let limit = libc::rlimit { rlim_cur: most as _, rlim_max: most as _ };
        // SAFETY: the call only reads `limit`.
        assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
    }
    alone(|| {
        let before = threads_and_descriptors();
        let refusal = |builder: &mut Builder| builder.build().unwrap_err().to_string();
        limit(libc::RLIMIT_AS, 64 << 30);
        // Room for no worker's stack, and then for some.
        for stack in [128 << 30, 4 << 30] {
            let message =
                refusal(Builder::new_multi_thread().worker_threads(32).thread_stack_size(stack));
            assert!(message.starts_with("could not start a worker thread"), "{message}");
        }
        limit(libc::RLIMIT_NOFILE, before.1 + 20);
        let message = refusal(Builder::new_multi_thread().worker_threads(usize::MAX));
        assert!(message.starts_with("could not open a worker's descriptors"), "{message}");
        eventually(|| threads_and_descriptors() == before);
    });
}
