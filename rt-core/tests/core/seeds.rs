use std::collections::HashSet;

use rt_core::{Builder, LocalSet, Runtime, spawn, spawn_local};

use crate::probes::*;

fn seeded(seed: u64) -> Runtime {
    Builder::new_current_thread().seed(seed).build().unwrap()
}

#[test]
fn a_seed_always_gives_the_same_order_and_seeds_reach_every_order() {
    for local in [false, true] {
        let order = |seed| {
            let log = Log::default();
            let start =
                |name| if local { spawn_local(log.task(name)) } else { spawn(log.task(name)) };
            let run = async { futures::future::join_all(["a", "b", "c"].map(start)).await };
            LocalSet::new().block_on(&seeded(seed), run);
            log.entries()
        };
        let orders: Vec<_> = (0..100).chain([u64::MAX]).map(order).collect();
        assert_eq!(orders, (0..100).chain([u64::MAX]).map(order).collect::<Vec<_>>());
        assert_eq!(HashSet::<_>::from_iter(orders).len(), 6);
    }
}

#[test]
fn a_seeded_run_that_is_stuck_fails_with_the_dump() {
    let runtime = seeded(7);
    let message = panic_message(|| runtime.block_on(async { spawn(hold(())).await }));
    assert!(message.contains("RT_SEED=7") && message.contains("1 task pending"), "{message}");
    assert!(message.contains(file!()), "{message}");
    assert_eq!(in_task(&runtime, async { 1 }), 1);
}
