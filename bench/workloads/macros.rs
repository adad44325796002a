//! `select!`, `join!` and `try_join!`.

use std::future::{pending, poll_fn, ready};
use std::hint::black_box;
use std::task::Poll;
use std::time::Duration;

use harness::{Row, Run};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::sleep;
use tokio::{join, select, try_join};

use crate::runtime::{in_task, sum_below};

harness::subject!(|| vec![
    Row::new("macros/select_of_2", select_of_2),
    Row::new("macros/select_of_8", select_of_8),
    Row::new("macros/select_beside_pending", select_beside_pending),
    Row::new("macros/select_with_new_sleep", select_with_new_sleep),
    Row::new("macros/select_biased", select_biased),
    Row::new("macros/select_loop", select_loop),
    Row::new("macros/join_ready", join_ready),
    Row::new("macros/join_waiting", join_waiting),
    Row::new("macros/try_join_ready", try_join_ready),
    Row::new("macros/task_local", task_local),
]);

/// The cost of `step`, which must give its argument back.
fn each<F: Future<Output = u64> + Send + 'static>(
    run: Run,
    step: impl Fn(u64) -> F + Copy + Send + Sync + 'static,
) -> f64 {
    let steps = run.size(10_000);
    let round = move || async move {
        let mut sum = 0;
        for i in 0..steps {
            sum += step(black_box(i)).await;
        }
        assert_eq!(sum, sum_below(steps));
        steps
    };
    in_task(run, run.wall(round))
}

/// Never ready. Unlike `pending()`, it cannot be optimised away, and the random start with it.
fn waiting() -> impl Future<Output = u64> {
    poll_fn(|cx| {
        black_box(cx);
        Poll::Pending
    })
}

fn select_of_2(run: Run) -> f64 {
    each(run, |i| async move {
        select! {
            n = waiting() => n,
            n = ready(i) => n,
        }
    })
}

fn select_beside_pending(run: Run) -> f64 {
    each(run, |i| async move {
        select! {
            n = pending() => n,
            n = opaque(i) => n,
        }
    })
}

/// A timeout written by hand.
fn select_with_new_sleep(run: Run) -> f64 {
    each(run, |i| async move {
        select! {
            () = sleep(Duration::from_secs(60)) => 0,
            n = opaque(i) => n,
        }
    })
}

/// One branch wins; the others wait, are disabled, or do not fit their patterns.
fn select_of_8(run: Run) -> f64 {
    each(run, |i| async move {
        select! {
            n = waiting() => n,
            n = ready(0), if black_box(false) => n,
            Some(n) = ready(black_box(None)) => n,
            n = waiting() => n,
            Some(n) = ready(black_box(Some(i))) => n,
            n = waiting() => n,
            Ok(n) = ready(black_box(Err(()))) => n,
            n = waiting() => n,
        }
    })
}

fn select_biased(run: Run) -> f64 {
    each(run, |i| async move {
        select! {
            biased;
            n = waiting() => n,
            n = ready(i) => n,
        }
    })
}

/// An actor's loop, per message: two inboxes, a stop signal and a deadline.
fn select_loop(run: Run) -> f64 {
    let each_inbox = run.size(5000);
    let inbox = move || {
        let (sender, receiver) = mpsc::channel(100);
        tokio::spawn(async move {
            for i in 0..each_inbox {
                sender.send(i).await.unwrap();
            }
        });
        receiver
    };
    let round = move || async move {
        let (mut left, mut right) = (inbox(), inbox());
        let (_stop, mut stopped) = oneshot::channel::<()>();
        let deadline = sleep(Duration::from_secs(60));
        tokio::pin!(deadline);
        let mut sum = 0;
        for _ in 0..2 * each_inbox {
            select! {
                Some(i) = left.recv() => sum += i,
                Some(i) = right.recv() => sum += i,
                _ = &mut stopped => break,
                () = &mut deadline => break,
            }
        }
        assert_eq!(sum, 2 * sum_below(each_inbox));
        2 * each_inbox
    };
    in_task(run, run.wall(round))
}

async fn opaque<T>(value: T) -> T {
    black_box(value)
}

fn join_ready(run: Run) -> f64 {
    each(run, |i| async move {
        let (a, b, c) = join!(opaque(i), opaque(i), opaque(i));
        a + b - c
    })
}

fn join_waiting(run: Run) -> f64 {
    let later = |i| async move {
        yield_now().await;
        i
    };
    each(run, move |i| async move {
        let (a, b, c) = join!(later(i), opaque(i), later(i));
        a + b - c
    })
}

fn try_join_ready(run: Run) -> f64 {
    let ok = |i| opaque(Ok::<u64, String>(i));
    each(run, move |i| async move {
        let (a, b, c) = try_join!(ok(i), ok(i), ok(i)).unwrap();
        a + b - c
    })
}

fn task_local(run: Run) -> f64 {
    tokio::task_local! {
        static NUMBER: u64;
    }
    each(run, |i| NUMBER.scope(i, async { black_box(NUMBER.get()) }))
}
