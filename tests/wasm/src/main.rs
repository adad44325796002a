//! On `wasm32-unknown-unknown`, reading the clock, starting a thread or waiting for one is a trap. This
//! uses each feature that works there, and so fails if one of them does any of those.

use std::rc::Rc;
use std::sync::Arc;

use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::sync::{Mutex, broadcast, mpsc, oneshot, watch};
use rt::task::{self, JoinSet, LocalSet};

#[rt::main(flavor = "current_thread")]
async fn main() {
    tasks_share_a_lock().await;
    a_busy_task_gives_way_and_is_aborted().await;
    channels_deliver().await;
    bytes_cross_a_duplex().await;
    let local = LocalSet::new();
    assert_eq!(*local.run_until(local.spawn_local(async { Rc::new(7) })).await.unwrap(), 7);
}

async fn tasks_share_a_lock() {
    let (total, mut tasks) = (Arc::new(Mutex::new(0)), JoinSet::new());
    for number in 1..=1000 {
        let total = Arc::clone(&total);
        tasks.spawn(async move {
            let mut total = total.lock().await;
            task::yield_now().await;
            *total += number;
        });
    }
    tasks.join_all().await;
    assert_eq!(*total.lock().await, 500_500);
}

async fn a_busy_task_gives_way_and_is_aborted() {
    let busy = rt::spawn(async {
        loop {
            task::coop::consume_budget().await;
        }
    });
    rt::spawn(task::yield_now()).await.unwrap();
    busy.abort();
    assert!(busy.await.unwrap_err().is_cancelled());
}

async fn channels_deliver() {
    let (numbers, mut received) = mpsc::channel(1);
    let (news, mut heard) = broadcast::channel(1);
    let (state, mut seen) = watch::channel(0);
    let (_unused, never) = oneshot::channel::<()>();
    rt::spawn(async move {
        numbers.send(1).await.unwrap();
        news.send(2).unwrap();
        state.send(3).unwrap();
    });
    let all = async { rt::join!(received.recv(), heard.recv(), seen.changed()) };
    rt::select! {
        all = all => assert!(matches!(all, (Some(1), Ok(2), Ok(())))),
        _ = never => unreachable!(),
    }
}

async fn bytes_cross_a_duplex() {
    let (mut near, mut far) = rt::io::duplex(2);
    rt::spawn(async move { near.write_all(b"hello").await.unwrap() });
    let mut text = String::new();
    far.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "hello");
}
