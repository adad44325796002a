//! tokio-stream.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, interval};
use tokio_stream::wrappers::errors::BroadcastStreamRecvError::Lagged;
use tokio_stream::wrappers::{
    BroadcastStream, IntervalStream, LinesStream, ReadDirStream, TcpListenerStream, WatchStream,
};
use tokio_stream::{StreamExt, StreamMap};

use crate::{listen, on_every_flavour};

#[test]
fn a_map_merges_the_lines_of_many_connections() {
    on_every_flavour(|| async {
        let (listener, address) = listen().await;
        for n in 0..20 {
            tokio::spawn(async move {
                let mut stream = TcpStream::connect(address).await.unwrap();
                stream.write_all(format!("{n}\n{}\n", n + 20).as_bytes()).await.unwrap();
            });
        }
        let (mut incoming, mut map) = (TcpListenerStream::new(listener).take(20), StreamMap::new());
        while let Some(stream) = incoming.try_next().await.unwrap() {
            map.insert(map.len(), LinesStream::new(BufReader::new(stream).lines()));
        }
        let mut numbers: Vec<u32> =
            map.map(|(_, line)| line.unwrap().parse().unwrap()).collect().await;
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..40));
    });
}

#[tokio::test]
async fn channels_and_folders_are_streams() {
    let (sender, receiver) = broadcast::channel(2);
    (1..=3).for_each(|n| assert_eq!(sender.send(n).unwrap(), 1));
    drop(sender);
    let received: Vec<_> = BroadcastStream::new(receiver).collect().await;
    assert_eq!(received, [Err(Lagged(1)), Ok(2), Ok(3)]);

    let (sender, receiver) = watch::channel(1);
    let mut values = WatchStream::new(receiver);
    assert_eq!(values.next().await, Some(1));
    tokio::spawn(async move { sender.send(2) });
    assert_eq!(values.collect::<Vec<_>>().await, [2]);

    let mut entries = ReadDirStream::new(tokio::fs::read_dir(".").await.unwrap());
    assert!(entries.any(|entry| entry.unwrap().file_name() == "Cargo.toml").await);
}

#[tokio::test(start_paused = true)]
async fn ticks_are_batched_by_time() {
    let start = Instant::now();
    let ticks = IntervalStream::new(interval(Duration::from_secs(2))).take(5);
    let seconds = ticks.map(|tick| (tick - start).as_secs());
    let batches: Vec<_> = seconds.chunks_timeout(9, Duration::from_secs(5)).collect().await;
    assert_eq!(batches, [vec![0, 2, 4], vec![6, 8]]);
}
