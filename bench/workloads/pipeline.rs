//! Two stages that compute, joined by a channel. An operation is one item through both.

use std::time::Instant;

use harness::{Row, Run, compute};
use tokio::spawn;
use tokio::sync::mpsc;

use crate::runtime::in_task;

harness::subject!(|| {
    let row = |name, micros, capacity, least| {
        Row::new(name, move |run| pipeline(run, micros, capacity)).speed_up(least)
    };
    vec![
        row("parallel/pipeline_25us", 25, 16, None),
        row("parallel/pipeline_25us_capacity_2", 25, 2, None),
        row("parallel/pipeline_25us_capacity_64", 25, 64, None),
        row("parallel/pipeline_25us_capacity_256", 25, 256, None),
        row("parallel/pipeline_200us", 200, 4, Some(1.8)),
    ]
});

/// One long stream, timed from end to end: short rounds would measure the start and the drain.
fn pipeline(run: Run, usual_micros: u64, capacity: u64) -> f64 {
    // The speed-up's goal is for 200 µs or more, so a seed may only lengthen a stage.
    let micros = run.size(usual_micros).max(usual_micros);
    let (items, answer) = (run.time.as_micros() as u64 / micros + 1, compute(micros));
    in_task(run, async move {
        let (sender, mut receiver) = mpsc::channel(run.size(capacity) as usize);
        let start = Instant::now();
        let first = spawn(async move {
            for i in 0..items {
                sender.send(i + compute(micros)).await.unwrap();
            }
        });
        let second = spawn(async move {
            for i in 0..items {
                assert_eq!(receiver.recv().await.unwrap() + compute(micros), i + 2 * answer);
            }
        });
        first.await.unwrap();
        second.await.unwrap();
        start.elapsed().as_nanos() as f64 / items as f64
    })
}
