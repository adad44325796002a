//! Work that computes, and so should spread over the workers. An operation is one computation.

use harness::{Row, Run, compute};
use tokio::spawn;

use crate::runtime::{in_block_on, in_task};

harness::subject!(rows);

/// Computations of this many microseconds or more have a goal for their speed-up.
const COARSE: u64 = 200;

fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (tasks, micros) in [(2, 5), (256, 5), (8, 50), (2, 200), (64, 200), (2, 5000)] {
        let measure = move |run: Run| {
            // An odd task would leave one of two workers idle, whatever the runtime did.
            let (tasks, job) = (2 * run.size(tasks / 2), Job::drawn(run, micros));
            run.wall(move || fan_out(tasks, job))
        };
        let name = format!("fan_out_{tasks}x{micros}us");
        rows.push(row(&name, micros, move |run| in_task(run, measure(run))));
        rows.push(row(&(name + "_block_on"), micros, move |run| in_block_on(run, measure(run))));
    }
    for micros in [50, 200, 2000] {
        rows.push(row(&format!("beside_child_{micros}us"), micros, move |run| {
            let job = Job::drawn(run, micros);
            in_task(run, run.wall(move || beside_child(job)))
        }));
    }
    let phases = Row::new("parallel/alternating_phases", |run| {
        let (fine, job) = (run.size(1000), Job::drawn(run, 500));
        in_task(run, run.wall(move || alternate(fine, job)))
    });
    rows.push(phases.speed_up(None));
    rows
}

fn row(name: &str, micros: u64, workload: impl Fn(Run) -> f64 + 'static) -> Row {
    Row::new(format!("parallel/{name}"), workload).speed_up((micros >= COARSE).then_some(1.8))
}

/// A computation and its answer.
#[derive(Clone, Copy)]
struct Job {
    micros: u64,
    answer: u64,
}

impl Job {
    /// A job of about `usual` microseconds, which stays coarse if that is.
    fn drawn(run: Run, usual: u64) -> Self {
        let micros = run.size(usual).max(if usual >= COARSE { COARSE } else { 1 });
        Self { micros, answer: compute(micros) }
    }
}

async fn fan_out(tasks: u64, Job { micros, answer }: Job) -> u64 {
    let handles: Vec<_> = (0..tasks).map(|i| spawn(async move { i + compute(micros) })).collect();
    for (i, handle) in (0..).zip(handles) {
        assert_eq!(handle.await.unwrap(), i + answer);
    }
    tasks
}

/// The parent computes on after its spawn, without an await.
async fn beside_child(Job { micros, answer }: Job) -> u64 {
    let child = spawn(async move { compute(micros) });
    assert_eq!(compute(micros), answer);
    assert_eq!(child.await.unwrap(), answer);
    2
}

/// Empty tasks one at a time, which are best kept on one core, then a fan-out, which must spread:
/// a scheduler that adapts to the grain has to change its mind twice a round.
async fn alternate(fine: u64, coarse: Job) -> u64 {
    for i in 0..fine {
        assert_eq!(spawn(async move { i }).await.unwrap(), i);
    }
    fan_out(4, coarse).await
}
