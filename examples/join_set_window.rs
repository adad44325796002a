//! A `JoinSet` that keeps two tasks in flight. Each result has two layers: the outer says whether
//! the task ran to its end, and the inner what the job made of its input.

use std::num::ParseIntError;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;

const IN_FLIGHT: usize = 2;

/// How many of an order fit in a box of 120. It has a bug: an order of 0 panics.
async fn per_box(order: &'static str) -> Result<u32, ParseIntError> {
    sleep(Duration::from_millis(5)).await;
    Ok(120 / order.parse::<u32>()?)
}

#[tokio::main]
async fn main() {
    let mut orders = ["10", "twelve", "30", "0", "60"].into_iter();
    let mut tasks = JoinSet::new();
    let mut most_in_flight = 0;

    loop {
        for order in orders.by_ref().take(IN_FLIGHT - tasks.len()) {
            tasks.spawn(async move { (order, per_box(order).await) });
        }
        most_in_flight = most_in_flight.max(tasks.len());

        match tasks.join_next().await {
            Some(Ok((order, Ok(count)))) => println!("done: {order} fits {count} times"),
            Some(Ok((order, Err(error)))) => println!("refused: {order}: {error}"),
            Some(Err(error)) => println!("task failed: panicked: {}", error.is_panic()),
            None => break,
        }
    }
    println!("most in flight: {most_in_flight}");
}
