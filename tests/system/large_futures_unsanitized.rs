//! A future of 1 MiB in a debug build, where each move is a copy in another frame.
//!
//! Whoever passes a future by value has one copy in its frame, and rustc gives the function that
//! moves it to the heap another. The runtime may add none to those two. A sanitizer's
//! frames would not fit these stacks.

use std::hint::black_box;
use std::time::Duration;

use rt::runtime::Handle;
use rt::task::{JoinSet, LocalSet, TaskTracker, spawn_blocking, spawn_local, yield_now};
use rt::time::timeout;

use crate::probes::one_thread_runtimes;

const SIZE: usize = 1 << 20;

async fn large() -> usize {
    let buffer = [1_u8; SIZE];
    yield_now().await;
    black_box(&buffer).len()
}

#[test]
fn in_main() {
    #[rt::main]
    async fn main() -> usize {
        let buffer = [1_u8; SIZE];
        yield_now().await;
        black_box(&buffer).len()
    }
    assert_eq!(main(), SIZE);
}

#[rt::test]
async fn in_a_test() {
    let buffer = [1_u8; SIZE];
    yield_now().await;
    assert_eq!(black_box(&buffer).len(), SIZE);
}

/// One test per way in, on a stack with room for that many copies and no more.
macro_rules! ways_in {
    ($($name:ident: $copies:literal, |$runtime:ident| $run:expr;)*) => {$(
        #[test]
        fn $name() {
            let thread = std::thread::Builder::new().stack_size($copies * SIZE + SIZE / 2);
            let test = thread.spawn(|| {
                for $runtime in one_thread_runtimes() {
                    assert_eq!($run, SIZE);
                }
            });
            test.unwrap().join().unwrap();
        }
    )*};
}

ways_in! {
    block_on: 2, |runtime| runtime.block_on(large());
    handle_block_on: 2, |runtime| runtime.handle().block_on(large());
    spawn_from_outside: 2, |runtime| runtime.block_on(runtime.spawn(large())).unwrap();
    spawn_from_block_on: 2, |runtime| runtime.block_on(async { rt::spawn(large()).await.unwrap() });
    join_set: 2, |runtime| runtime.block_on(async {
        let mut set = JoinSet::new();
        set.spawn(large());
        set.join_next().await.unwrap().unwrap()
    });
    task_tracker: 2, |runtime| {
        runtime.block_on(async { TaskTracker::new().spawn(large()).await.unwrap() })
    };
    local_set_block_on: 2, |runtime| LocalSet::new().block_on(&runtime, large());
    local_set_spawn_local: 2, |runtime| {
        LocalSet::new().block_on(&runtime, async { spawn_local(large()).await.unwrap() })
    };

    // A wrapper holds its future inline, so its caller has both. These fit a main thread's 8 MiB.
    in_a_timeout: 7, |runtime| {
        runtime.block_on(async { timeout(Duration::MAX, large()).await.unwrap() })
    };
    in_run_until: 7, |runtime| runtime.block_on(LocalSet::new().run_until(large()));
}

#[rt::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_runtimes_own_threads_have_room_for_all_of_it() {
    let spawns = rt::spawn(async { rt::spawn(large()).await.unwrap() });
    assert_eq!(spawns.await.unwrap(), SIZE);
    let blocks = spawn_blocking(|| Handle::current().block_on(large()));
    assert_eq!(blocks.await.unwrap(), SIZE);
    let limited = || Box::pin(async { timeout(Duration::MAX, large()).await.unwrap() });
    let limits = rt::spawn(async move { limited().await });
    assert_eq!(limits.await.unwrap(), SIZE);
}
