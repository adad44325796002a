//! Task-locals on a real runtime.

use rt::task::yield_now;

rt::task_local! {
    static REQUEST: usize;
}

#[rt::test(flavor = "multi_thread", worker_threads = 4)]
async fn each_task_keeps_its_own_value_on_whichever_worker() {
    let tasks = (0..100).map(|request| {
        rt::spawn(REQUEST.scope(request, async move {
            for _ in 0..100 {
                yield_now().await;
                assert_eq!(REQUEST.get(), request);
            }
        }))
    });
    for task in tasks.collect::<Vec<_>>() {
        task.await.unwrap();
    }
}

#[rt::test]
async fn a_spawned_task_inherits_nothing() {
    let child = REQUEST.scope(1, async { rt::spawn(async { REQUEST.try_get() }).await });
    assert!(child.await.unwrap().is_err());
}

#[rt::test]
async fn the_arms_of_a_join_keep_their_own_values() {
    let read = || async {
        yield_now().await;
        REQUEST.get()
    };
    let arms = async { rt::join!(REQUEST.scope(1, read()), read(), REQUEST.scope(3, read())) };
    assert_eq!(REQUEST.scope(2, arms).await, (1, 2, 3));
}
