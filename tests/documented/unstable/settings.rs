//! `rng_seed`, `disable_lifo_slot`, `build_task` and `spawn_with`.

use std::future::ready;
use std::sync::mpsc;

use tokio::runtime::{Builder, Handle, RngSeed};
use tokio::task::{JoinSet, LocalSet, spawn_blocking};

use crate::probes::*;

async fn choices() -> Vec<bool> {
    let mut choices = Vec::new();
    for _ in 0..64 {
        choices.push(tokio::select! { () = ready(()) => true, () = ready(()) => false });
    }
    choices
}

#[test]
fn a_seed_repeats_the_choices_of_select_in_block_on_and_in_tasks() {
    for mut builder in builders() {
        let mut run = |seed: &[u8]| {
            let runtime = builder.rng_seed(RngSeed::from_bytes(seed)).build().unwrap();
            let in_task = runtime.block_on(runtime.spawn(choices())).unwrap();
            [in_task, runtime.block_on(choices()), runtime.block_on(choices())]
        };
        if cfg!(feature = "rt") {
            assert_eq!(run(b"one"), run(b"one"));
        }
        let (one, two) = (run(b"one"), run(b"two"));
        assert!((0..3).all(|at| one[at] != two[at] && one[at] != one[(at + 1) % 3]));
    }
    let run = || {
        let runtime = Builder::new_current_thread().rng_seed(RngSeed::from_bytes(b"")).build();
        runtime.unwrap().block_on(async { (choices().await, tokio::spawn(choices()).await.ok()) })
    };
    assert_eq!(run(), run());
}

#[test]
fn a_seed_leaves_tasks_in_order_and_the_thread_random_afterwards() {
    let run = || {
        let runtime = Builder::new_current_thread().rng_seed(RngSeed::from_bytes(b"")).build();
        runtime.unwrap().block_on(async {
            let set = JoinSet::from_iter((0..20).map(ready));
            assert!(set.join_all().await.into_iter().eq(0..20));
            spawn_blocking(|| {}).await.unwrap();
        });
        futures::executor::block_on(choices())
    };
    assert_ne!(run(), run());
}

#[test]
fn without_the_lifo_slot_the_newest_task_waits_its_turn() {
    for (is_disabled, order) in [(false, [2, 0, 1]), (true, [0, 1, 2])] {
        let mut builder = Builder::new_multi_thread();
        if is_disabled {
            builder.disable_lifo_slot();
        }
        let (runtime, (sender, ran)) =
            (builder.worker_threads(1).build().unwrap(), mpsc::channel());
        runtime.spawn(async move {
            for (index, sender) in vec![sender; 3].into_iter().enumerate() {
                tokio::spawn(async move { sender.send(index) });
            }
        });
        let ran = order.map(|_| receive(&ran));
        // Without the setting, no order is promised.
        assert!(ran == order || !is_disabled && ran == [0, 1, 2], "{ran:?}");
    }
}

#[tokio::test]
async fn a_built_task_joins_its_set() -> std::io::Result<()> {
    let (mut set, local, runtime) = (JoinSet::new(), LocalSet::new(), Handle::current());
    set.build_task().name("a").spawn(ready(0))?;
    set.build_task().name("b").spawn_on(ready(1), &runtime)?;
    set.build_task().name("c").spawn_blocking(|| 2)?;
    set.build_task().spawn_blocking_on(|| 3, &runtime)?;
    set.build_task().spawn_local_on(ready(4), &local)?;
    local.run_until(async { set.build_task().spawn_local(ready(5)) }).await?;
    let mut outputs = local.run_until(set.join_all()).await;
    outputs.sort();
    assert_eq!(outputs, [0, 1, 2, 3, 4, 5]);
    Ok(())
}

#[tokio::test]
async fn a_child_can_be_started_by_a_function_of_the_callers() -> std::io::Result<()> {
    let mut command = tokio::process::Command::new("sh");
    let mut child = command.spawn_with(|std| std.args(["-c", "exit 7"]).spawn())?;
    assert_eq!(child.wait().await?.code(), Some(7));
    Ok(())
}
