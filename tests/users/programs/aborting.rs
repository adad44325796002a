//! Every way to cancel, none of which may unwind. It panics in the place that its argument names.

use std::future::pending;
use std::time::Duration;

use rt::runtime::Builder;
use rt::task::{JoinSet, LocalSet, block_in_place, spawn_blocking, yield_now};

fn reach(place: &str) {
    assert!(std::env::args().nth(1).as_deref() != Some(place), "in the {place}");
}

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        reach("destructor");
    }
}

async fn cancel() {
    rt::spawn(async { reach("task") }).await.unwrap();
    spawn_blocking(|| reach("job")).await.unwrap();

    let guard = Guard;
    let mut task = rt::spawn(async move {
        let _guard = guard;
        pending::<()>().await;
    });
    rt::time::timeout(Duration::from_millis(1), &mut task).await.unwrap_err();
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());

    let (mut set, local) = (JoinSet::new(), LocalSet::new());
    set.spawn(pending::<()>());
    set.spawn_local_on(pending(), &local);
    local.run_until(set.shutdown()).await;
    set.spawn(pending());
    drop(set);

    // These are left to the shutdown.
    let listener = rt::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    rt::spawn(async move { listener.accept().await });
    rt::spawn(rt::time::sleep(Duration::MAX));
    spawn_blocking(|| std::thread::sleep(Duration::from_millis(5)));
    yield_now().await;
}

fn main() {
    assert!(cfg!(panic = "abort"));
    let runtime = Builder::new_multi_thread().build().unwrap();
    runtime.block_on(runtime.spawn(async { block_in_place(|| ()) })).unwrap();
    for runtime in [runtime, Builder::new_current_thread().build().unwrap()] {
        runtime.block_on(cancel());
    }
    println!("cancelled, and shut down");
}
