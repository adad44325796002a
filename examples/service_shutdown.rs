//! The shutdown of a service, in order: stop intake, signal, drain, join, end the runtime.
//!
//! Each step relies on the one before it. No accepted request is lost, and every wait has a bound.
//! With the argument `--stuck`, two requests ignore the signal, and the dump says where they began.

use std::cell::LazyCell;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Handle, Runtime, TaskState};
use tokio::sync::{CancellationToken, mpsc, oneshot};
use tokio::task::{TaskTracker, spawn_blocking};
use tokio::time::{Instant, sleep, timeout_at};

/// How long the whole shutdown may take.
const GRACE: Duration = Duration::from_secs(30);
/// The same under `--stuck`, which uses all of it.
const SHORT_GRACE: Duration = Duration::from_secs(1);

enum Request {
    /// Ends by itself, and is worth finishing.
    Order(u32),
    /// Lasts until it is told to stop.
    Subscription,
    /// Says when it has begun. It has a bug: it waits for a job that nothing stops.
    Export(oneshot::Sender<()>),
}

/// Starts a task for each request. Returns how many it accepted.
async fn intake(
    mut requests: mpsc::Receiver<Request>,
    mut close: oneshot::Receiver<()>,
    start: impl Fn(Request),
) -> usize {
    let (mut accepted, mut open) = (0, true);
    loop {
        tokio::select! {
            // Closing refuses new requests, and still delivers those in the buffer.
            _ = &mut close, if open => {
                requests.close();
                open = false;
            }
            request = requests.recv() => {
                let Some(request) = request else { return accepted };
                start(request);
                accepted += 1;
            }
        }
    }
}

async fn handle(request: Request, stop: CancellationToken, journal: mpsc::Sender<u32>) {
    match request {
        Request::Order(amount) => {
            sleep(Duration::from_millis(10)).await;
            journal.send(amount).await.expect("the journal outlives the handlers");
        }
        Request::Subscription => stop.cancelled().await,
        Request::Export(begun) => {
            let _ = spawn_blocking(|| begun.send(()).map(|()| thread::sleep(Duration::MAX))).await;
        }
    }
}

/// Adds up the orders until the last sender is gone.
async fn keep_journal(mut orders: mpsc::Receiver<u32>) -> u32 {
    let mut total = 0;
    while let Some(amount) = orders.recv().await {
        total += amount;
    }
    total
}

/// Prints a step of the shutdown, and where that stands after it.
fn report(step: &str, runtime: &Handle, deadline: Instant) {
    let dump = runtime.dump();
    let oldest = dump.oldest_age().map_or("-".to_owned(), |age| format!("{}ms", age.as_millis()));
    let left = deadline.saturating_duration_since(Instant::now());
    println!("{step}\n   pending: {}, oldest: {oldest}, time left: {left:.3?}", dump.pending());
}

/// Serves a few requests and shuts down.
async fn serve(
    deadline: impl Fn() -> Instant,
    exports: usize,
) -> Result<(), Box<dyn std::error::Error>> {
    let (stop, handlers) = (CancellationToken::new(), TaskTracker::new());
    let (client, requests) = mpsc::channel(16);
    let (close_intake, intake_closed) = oneshot::channel();
    let (orders, journal) = mpsc::channel(16);

    let journal = tokio::spawn(keep_journal(journal));
    let intake = tokio::spawn(intake(requests, intake_closed, {
        let (stop, handlers) = (stop.clone(), handlers.clone());
        move |request| drop(handlers.spawn(handle(request, stop.clone(), orders.clone())))
    }));

    client.send(Request::Subscription).await?;
    for amount in [10, 20, 30] {
        client.send(Request::Order(amount)).await?;
    }
    for _ in 0..exports {
        let (begun, has_begun) = oneshot::channel();
        client.send(Request::Export(begun)).await?;
        has_begun.await?;
    }

    let deadline = deadline();
    let report = |step: &str| report(step, &Handle::current(), deadline);

    // Intake stops first, since a closed tracker would still take new tasks.
    drop(close_intake);
    let accepted = timeout_at(deadline, intake).await??;
    let refused = client.send(Request::Order(40)).await.is_err();
    report(&format!("1. stop intake: {accepted} requests accepted, a late one refused: {refused}"));

    stop.cancel();
    report("2. signal: subscriptions told to stop");

    handlers.close();
    timeout_at(deadline, handlers.wait()).await?;
    report(&format!("3. drain: {} handlers left", handlers.len()));

    // The handlers held the journal's last senders, so it ends by itself.
    let total = timeout_at(deadline, journal).await??;
    report(&format!("4. join: the journal's total is {total}"));
    Ok(())
}

fn main() -> std::io::Result<()> {
    let is_stuck = std::env::args().any(|argument| argument == "--stuck");
    let (grace, exports) = if is_stuck { (SHORT_GRACE, 2) } else { (GRACE, 0) };
    let runtime = Runtime::new()?;
    let handle = runtime.handle().clone();
    // The grace period starts when the shutdown does.
    let deadline = LazyCell::new(|| Instant::now() + grace);
    if let Err(error) = runtime.block_on(serve(|| *deadline, exports)) {
        println!("giving up on a clean stop: {error}, with {}", handle.dump());
    }

    // Drops whatever tasks remain, and bounds the wait for blocking jobs.
    runtime.shutdown_timeout(deadline.saturating_duration_since(Instant::now()));
    // With no time left, that returns while the workers are still dropping tasks. Let them finish,
    // so that the report shows only what is stuck.
    for _ in (0..1000).take_while(|_| handle.dump().pending() > 0) {
        thread::sleep(Duration::from_millis(1));
    }
    report("5. end the runtime", &handle, *deadline);
    // The handle outlives the runtime. Waiting tasks are dropped; it is running code that holds on.
    for site in handle.dump().by_site() {
        if !matches!(site.oldest.state, TaskState::Waiting(_)) {
            println!("   held by: {} × {}", site.count, site.oldest);
        }
    }
    Ok(())
}
