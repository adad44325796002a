//! The shutdown of a service, in order: stop intake, signal, drain, join, end the runtime.
//!
//! Each step relies on the one before it. No accepted request is lost, and every wait has a bound.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::{CancellationToken, mpsc, oneshot};
use tokio::task::TaskTracker;
use tokio::time::{Instant, sleep, timeout_at};

/// How long the whole shutdown may take.
const GRACE: Duration = Duration::from_secs(30);

enum Request {
    /// Ends by itself, and is worth finishing.
    Order(u32),
    /// Lasts until it is told to stop.
    Subscription,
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

/// Serves a few requests and shuts down. Returns what is left of the grace period.
async fn serve() -> Result<Duration, Box<dyn std::error::Error>> {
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

    let deadline = Instant::now() + GRACE;

    // Intake stops first, since a closed tracker would still take new tasks.
    drop(close_intake);
    let accepted = timeout_at(deadline, intake).await??;
    let refused = client.send(Request::Order(40)).await.is_err();
    println!("1. stop intake: {accepted} requests accepted, a late one refused: {refused}");

    stop.cancel();
    println!("2. signal: subscriptions told to stop");

    handlers.close();
    timeout_at(deadline, handlers.wait()).await?;
    println!("3. drain: {} handlers left", handlers.len());

    // The handlers held the journal's last senders, so it ends by itself.
    let total = timeout_at(deadline, journal).await??;
    println!("4. join: the journal's total is {total}");

    Ok(deadline.saturating_duration_since(Instant::now()))
}

fn main() -> std::io::Result<()> {
    let runtime = Runtime::new()?;
    let time_left = runtime.block_on(serve()).unwrap_or_else(|error| {
        println!("giving up on a clean stop: {error}");
        Duration::ZERO
    });

    // Drops whatever tasks remain, and bounds the wait for blocking jobs.
    runtime.shutdown_timeout(time_left);
    println!("5. end the runtime");
    Ok(())
}
