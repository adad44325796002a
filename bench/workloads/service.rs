//! The shape of a server. An operation is one request: a permit, a spawn, a timeout, and two calls
//! to an actor.

use std::sync::Arc;
use std::time::Duration;

use harness::{Row, Run};
use tokio::spawn;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use crate::actor::Call;
use crate::runtime::{in_block_on, in_task, sum_below};

harness::subject!(|| {
    vec![
        Row::new("service/requests", |run| service(run, 64)),
        Row::new("service/4_in_flight", |run| service(run, 4)).extra(),
        Row::new("service/2000_in_flight", |run| service(run, 2000)).extra(),
        Row::new("service/from_block_on", |run| in_block_on(run, measure(run, 64))).extra(),
        Row::new("profiled/requests", |run| profiled(run, 64))
            .multiplies_at_most("service/requests", 2.0),
        Row::new("profiled/4_in_flight", |run| profiled(run, 4))
            .multiplies_at_most("service/4_in_flight", 2.0),
        Row::new("profiled/2000_in_flight", |run| profiled(run, 2000))
            .multiplies_at_most("service/2000_in_flight", 2.0),
    ]
});

fn service(run: Run, in_flight: u64) -> f64 {
    in_task(run, measure(run, in_flight))
}

#[cfg(feature = "rt")]
fn profiled(run: Run, in_flight: u64) -> f64 {
    in_task(run, async move {
        let profiler = tokio::trace::Profiler::start(&tokio::runtime::Handle::current());
        let cost = measure(run, in_flight).await;
        let profile = profiler.stop();
        assert!(profile.dropped() == 0 && profile.sites().iter().any(|site| site.tasks() >= 4000));
        cost
    })
}

#[cfg(not(feature = "rt"))]
fn profiled(_: Run, _: u64) -> f64 {
    unreachable!("both sides of this row are rt")
}

async fn measure(run: Run, in_flight: u64) -> f64 {
    let (in_flight, mailbox) = (run.size(in_flight), run.size(128) as usize);
    run.wall(move || serve(in_flight, mailbox)).await
}

async fn serve(in_flight: u64, mailbox: usize) -> u64 {
    let requests = (in_flight * 4).max(4000);
    let (calls, inbox) = mpsc::channel(mailbox);
    let actor = spawn(actor(inbox));
    let permits = Arc::new(Semaphore::new(in_flight as usize));
    for i in 0..requests {
        let permit = Arc::clone(&permits).acquire_owned().await.unwrap();
        let calls = calls.clone();
        spawn(async move {
            let both = async { call(&calls, call(&calls, i).await).await };
            assert_eq!(timeout(Duration::from_secs(10), both).await.unwrap(), i + 2);
            drop(permit);
        });
    }
    drop(calls);
    // A request's second call carries the answer to its first, so the total checks those too.
    assert_eq!(actor.await.unwrap(), 2 * sum_below(requests) + requests);
    requests
}

/// Answers each number with the next, and returns the total of those that it was sent.
async fn actor(mut inbox: mpsc::Receiver<Call>) -> u64 {
    let mut total = 0;
    while let Some((number, reply)) = inbox.recv().await {
        total += number;
        reply.send(number + 1).unwrap();
    }
    total
}

async fn call(calls: &mpsc::Sender<Call>, number: u64) -> u64 {
    let (reply, answer) = oneshot::channel();
    calls.send((number, reply)).await.unwrap();
    answer.await.unwrap()
}
