//! A thread that has gone idle, in any kind of wait, gives back its caches.

use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;
use rt_core::block_in_place;
use rt_task::cache;

use crate::probes::*;
use crate::{LIVE_BYTES, alone};

/// 64 KiB of cells, and room for what the first waits of this runtime and the others allocate.
const KEPT: isize = 160 << 10;

/// Leaves a megabyte in this thread's cache. Returns the bytes that were live before.
fn fill_the_cache() -> isize {
    let (layout, before) = (Layout::new::<[u64; 125]>(), LIVE_BYTES.load(Relaxed));
    let blocks = Vec::from_iter((0..1000).map(|_| cache::allocate(layout)));
    // SAFETY: each came from `allocate`, with this layout.
    blocks.into_iter().for_each(|block| unsafe { cache::free(block, layout) });
    assert!(LIVE_BYTES.load(Relaxed) - before > 4 * KEPT, "nothing was cached");
    before
}

type Waiter = futures::future::BoxFuture<'static, ()>;

/// Has `run` run a future that fills its thread's cache, and then waits until that is given back.
fn is_given_back(in_place: bool, run: impl FnOnce(Waiter)) {
    let ((tell, told), (release, released)) = (mpsc::channel(), oneshot::channel());
    thread::scope(|scope| {
        scope.spawn(move || {
            let before = receive(&told);
            wait_until(|| LIVE_BYTES.load(Relaxed) - before <= KEPT);
            release.send(()).unwrap();
        });
        run(Box::pin(async move {
            tell.send(fill_the_cache()).unwrap();
            match in_place {
                true => block_in_place(|| futures::executor::block_on(released)).unwrap(),
                false => released.await.unwrap(),
            }
        }));
    });
}

#[test]
fn unsanitized_an_idle_worker_or_local_set_gives_back_its_cache() {
    alone(|| {
        for stage in all_stages() {
            is_given_back(false, |it| {
                stage.block_on(async { stage.spawner().spawn(it).await.unwrap() })
            });
        }
    });
}

#[test]
fn unsanitized_a_thread_that_waits_in_block_on_gives_back_its_cache() {
    alone(|| {
        all_stages().for_each(|stage| is_given_back(false, |it| stage.block_on(it)));
        for runtime in all_runtimes() {
            is_given_back(false, |it| runtime.handle().block_on(it));
        }
    });
}

#[test]
fn unsanitized_a_thread_that_waits_in_block_in_place_gives_back_its_cache() {
    alone(|| {
        for runtime in [workers(1), workers(4)] {
            is_given_back(true, |it| in_task(&runtime, it));
            is_given_back(true, |it| runtime.block_on(it));
        }
    });
}
