//! A service with five planted faults, and nothing in it that knows of profiling. Find them with:
//!
//! ```sh
//! RT_PROFILE=1 cargo run -p rt-examples --bin five_faults
//! RT_TRACE=faults.json cargo run -p rt-examples --bin five_faults
//! ```
//!
//! They come one after another, so that none is blamed for the delays of the next.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::spawn;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use tokio::time::sleep;

/// Calls a library that blocks its thread. The cure is `spawn_blocking`.
async fn blocking_call() {
    thread::sleep(Duration::from_millis(200));
}

/// Holds a lock across a slow step, so that everyone lines up behind it.
async fn lock_convoy(balance: Arc<Mutex<u32>>) {
    let mut balance = balance.lock().await;
    sleep(Duration::from_millis(10)).await;
    *balance += 1;
}

/// Produces faster than its consumer takes.
async fn full_channel(jobs: mpsc::Sender<u32>) {
    for job in 0..12 {
        jobs.send(job).await.expect("the consumer takes every job");
    }
}

async fn consume(mut jobs: mpsc::Receiver<u32>) {
    while jobs.recv().await.is_some() {
        sleep(Duration::from_millis(20)).await;
    }
}

/// Asks a server that is slow to answer.
async fn slow_peer(mut server: TcpStream) -> io::Result<()> {
    for question in 0..10 {
        server.write_u8(question).await?;
        server.read_u8().await?;
    }
    Ok(())
}

async fn connect_to_slow_server() -> io::Result<TcpStream> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || -> io::Result<()> {
        let ((mut client, _), mut question) = (listener.accept()?, [0]);
        loop {
            client.read_exact(&mut question)?;
            thread::sleep(Duration::from_millis(30));
            client.write_all(&question)?;
        }
    });
    TcpStream::connect(address).await
}

/// Computes only briefly, but is one of too many for the workers.
async fn too_few_workers() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(500) {}
}

async fn serve() -> io::Result<()> {
    spawn(blocking_call()).await?;

    let (balance, mut payments) = (Arc::default(), JoinSet::new());
    for _ in 0..20 {
        payments.spawn(lock_convoy(Arc::clone(&balance)));
    }
    payments.join_all().await;

    let (sender, receiver) = mpsc::channel(1);
    spawn(full_channel(sender));
    spawn(consume(receiver)).await?;

    spawn(slow_peer(connect_to_slow_server().await?)).await??;

    let mut thumbnails = JoinSet::new();
    for _ in 0..200 {
        thumbnails.spawn(too_few_workers());
    }
    thumbnails.join_all().await;
    Ok(())
}

#[tokio::main(worker_threads = 1)]
async fn main() -> io::Result<()> {
    spawn(serve()).await??;
    println!("served, slowly");
    Ok(())
}
