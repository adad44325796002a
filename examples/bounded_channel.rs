//! A producer and a consumer on a channel of two: the producer waits whenever the channel is full.

use tokio::sync::{mpsc, oneshot};

#[tokio::main]
async fn main() {
    let (sender, mut receiver) = mpsc::channel(2);
    let (filled, is_filled) = oneshot::channel();

    let producer = tokio::spawn(async move {
        sender.send(1).await.unwrap();
        sender.send(2).await.unwrap();
        println!("producer: sent 2 items, room for {} more", sender.capacity());
        filled.send(()).unwrap();
        for item in 3..=5 {
            sender.send(item).await.unwrap();
        }
        // The last sender is dropped here, which is what ends the consumer's loop.
    });

    let consumer = tokio::spawn(async move {
        is_filled.await.unwrap();
        let mut sum = 0;
        while let Some(item) = receiver.recv().await {
            println!("consumer: got {item}");
            sum += item;
        }
        sum
    });

    let ((), sum) = tokio::try_join!(producer, consumer).unwrap();
    println!("the channel is closed, and the sum is {sum}");
}
