//! Ingredients that go as fast as the runtime lets them. Each gives its time to finish, or that of
//! each of its rounds.

use std::time::Instant;

use futures::future::{BoxFuture, FutureExt};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, yield_now};

use crate::actor::Actor;
use crate::context::{Context, Samples, sleep_until};

pub async fn actor(cx: Context, clients: u64, calls: u64) -> Samples {
    sleep_until(cx.start).await;
    let actor = Actor::spawn(cx);
    let client = |_| {
        let actor = actor.clone();
        cx.spawn(async move {
            actor.call(calls).await;
            calls
        })
    };
    assert_eq!(sum((0..clients).map(client).collect()).await, clients * calls);
    vec![cx.start.elapsed()]
}

pub async fn trees(cx: Context, rounds: u64, width: u64, depth: u32) -> Samples {
    let mut samples = Vec::new();
    for round in 0..rounds {
        let start = cx.begin(round, rounds).await;
        assert_eq!(tree(cx, width, depth).await, width.pow(depth));
        samples.push(start.elapsed());
    }
    samples
}

/// Returns the number of leaves that ran.
fn tree(cx: Context, width: u64, depth: u32) -> BoxFuture<'static, u64> {
    let child = move |_| match depth {
        1 => cx.spawn(async move {
            cx.work();
            1
        }),
        _ => cx.spawn(tree(cx, width, depth - 1)),
    };
    async move { sum((0..width).map(child).collect()).await }.boxed()
}

pub async fn stream(cx: Context, producers: u64, messages: u64, capacity: u64) -> Samples {
    sleep_until(cx.start).await;
    let (sender, mut receiver) = mpsc::channel(capacity as usize);
    for (producer, sender) in vec![sender; producers as usize].into_iter().enumerate() {
        cx.spawn(async move {
            for message in 0..messages {
                sender.send((producer, message)).await.unwrap();
            }
        });
    }
    let mut received = Received::new(producers);
    while let Some(message) = receiver.recv().await {
        received.add(message);
        cx.work();
    }
    received.check(messages);
    vec![cx.start.elapsed()]
}

/// The logger is cheaper than its producers. If it still falls behind, memory shows it.
pub async fn log(cx: Context, producers: u64, messages: u64) -> Samples {
    sleep_until(cx.start).await;
    let (sender, mut receiver) = mpsc::unbounded_channel();
    for (producer, sender) in vec![sender; producers as usize].into_iter().enumerate() {
        cx.spawn(async move {
            for message in 0..messages {
                cx.work();
                sender.send((producer, message)).unwrap();
                yield_now().await;
            }
        });
    }
    let mut received = Received::new(producers);
    while let Some(message) = receiver.recv().await {
        received.add(message);
    }
    received.check(messages);
    vec![cx.start.elapsed()]
}

/// How many messages have come from each producer, which must be in order.
struct Received(Vec<u64>);

impl Received {
    fn new(producers: u64) -> Self {
        Self(vec![0; producers as usize])
    }

    fn add(&mut self, (producer, message): (usize, u64)) {
        assert_eq!(message, self.0[producer], "messages keep their order");
        self.0[producer] += 1;
    }

    fn check(self, messages: u64) {
        assert!(self.0.iter().all(|&count| count == messages), "every message arrives");
    }
}

pub async fn yielders(cx: Context, tasks: u64, steps: u64) -> Samples {
    sleep_until(cx.start).await;
    let yielders = (0..tasks).map(|_| cx.spawn(take_steps(cx, steps))).collect();
    assert_eq!(sum(yielders).await, tasks * steps);
    vec![cx.start.elapsed()]
}

async fn take_steps(cx: Context, steps: u64) -> u64 {
    for _ in 0..steps {
        cx.work();
        yield_now().await;
    }
    steps
}

/// Times the long phases, which a scheduler that has adapted to the tiny ones gets wrong.
pub async fn phases(cx: Context, rounds: u64, tiny: u64, long: u64, yields: bool) -> Samples {
    let phase = |cx, count| async move {
        let done = if yields { take_steps(cx, count).await } else { tree(cx, count, 1).await };
        assert_eq!(done, count);
    };
    let mut samples = Vec::new();
    for round in 0..rounds {
        sleep_until(cx.due(round, rounds)).await;
        phase(Context { work: 0, ..cx }, tiny).await;
        let start = Instant::now();
        phase(cx, long).await;
        samples.push(start.elapsed());
    }
    samples
}

async fn sum(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}
