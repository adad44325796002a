//! Two stages that compute, joined by a channel. An operation is one item through both.
#![cfg(not(feature = "rt"))]

use harness::{Row, Run, compute};
use tokio::spawn;
use tokio::sync::mpsc;

use crate::runtime::{in_task, sum_below};

harness::subject!(|| {
    vec![
        Row::new("parallel/pipeline_25us", |run| pipeline(run, 25)).speed_up(None),
        Row::new("parallel/pipeline_200us", |run| pipeline(run, 200)).speed_up(Some(1.8)),
    ]
});

fn pipeline(run: Run, usual_micros: u64) -> f64 {
    // The speed-up's goal is for 200 µs or more, so a seed may only lengthen a stage.
    let micros = run.size(usual_micros).max(usual_micros);
    let (capacity, items) = (run.size(16) as usize, (5000 / micros).max(64));
    let answer = compute(micros);
    let round = move || async move {
        let (sender, mut receiver) = mpsc::channel(capacity);
        let first = spawn(async move {
            for i in 0..items {
                sender.send(i + compute(micros)).await.unwrap();
            }
        });
        let second = spawn(async move {
            let mut sum = 0;
            while let Some(item) = receiver.recv().await {
                sum += item + compute(micros);
            }
            sum
        });
        first.await.unwrap();
        assert_eq!(second.await.unwrap(), sum_below(items) + 2 * items * answer);
        items
    };
    in_task(run, run.wall(round))
}
