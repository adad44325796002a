//! A tour of spawn, join and abort: counts primes on every core, stops a search that has no end,
//! times many small tasks, and answers requests while every worker has a backlog.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::Range;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{self, JoinError};

fn is_prime(n: u64) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

async fn count_primes(range: Range<u64>) -> usize {
    range.filter(|&n| is_prime(n)).count()
}

async fn spawn_and_join() -> Result<(), JoinError> {
    const TASKS: u64 = 100;
    const EACH: u64 = 10_000;

    let start = Instant::now();
    let handles: Vec<_> =
        (0..TASKS).map(|i| tokio::spawn(count_primes(i * EACH..(i + 1) * EACH))).collect();
    println!("spawn: {TASKS} tasks count the primes below {}", TASKS * EACH);

    let mut primes = 0;
    for handle in handles {
        primes += handle.await?;
    }
    println!("join:  they found {primes} primes in {:.1?}", start.elapsed());
    Ok(())
}

/// A search for twin primes, which says how far it got when it is dropped.
struct Search {
    at: u64,
}

impl Drop for Search {
    fn drop(&mut self) {
        println!("drop:  the search's destructor ran at {}", self.at);
    }
}

async fn abort_and_join() {
    let (found, mut twins) = mpsc::channel(1);
    let handle = tokio::spawn(async move {
        let mut search = Search { at: 1_000_000 };
        loop {
            search.at += 1;
            if is_prime(search.at) && is_prime(search.at + 2) {
                found.send(search.at).await.expect("the receiver outlives the search");
            }
            // An abort takes effect only where a task awaits.
            task::yield_now().await;
        }
    });
    println!("spawn: a task searches for twin primes without end");

    for _ in 0..3 {
        let twin = twins.recv().await.expect("the search goes on");
        println!("recv:  {twin} and {}", twin + 2);
    }
    println!("abort: three pairs are enough");
    handle.abort();
    let error = handle.await.expect_err("the search has no end of its own");
    println!("join:  the search was cancelled: {}", error.is_cancelled());
}

async fn many_small_tasks() -> Result<(), JoinError> {
    const ROUNDS: u32 = 1000;
    const EACH: u32 = 1000;

    let (start, mut sum) = (Instant::now(), 0);
    for _ in 0..ROUNDS {
        let handles: Vec<_> = (0..EACH).map(|i| tokio::spawn(async move { i })).collect();
        for handle in handles {
            sum += handle.await?;
        }
    }
    let (tasks, time) = (ROUNDS * EACH, start.elapsed());
    println!("many:  {tasks} tasks summed to {sum}, at {:?} a spawn and join", time / tasks);
    Ok(())
}

/// Sends pings one after another, and returns the median time to an answer.
fn ping(server: SocketAddr) -> io::Result<Duration> {
    let mut stream = TcpStream::connect(server)?;
    let mut times = [Duration::ZERO; 101];
    for time in &mut times {
        std::thread::sleep(Duration::from_micros(500));
        let start = Instant::now();
        stream.write_all(b"?")?;
        stream.read_exact(&mut [0])?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[times.len() / 2])
}

async fn light_beside_heavy() -> Result<(), Box<dyn Error>> {
    const JOBS: usize = 100_000;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let server = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let (mut reader, mut writer) = stream.split();
            _ = tokio::io::copy(&mut reader, &mut writer).await;
        }
    });
    let alone = task::spawn_blocking(move || ping(server)).await??;
    println!("light: a ping over TCP takes {alone:.0?} on an idle runtime");

    let jobs = Handle::current().metrics().num_workers() * JOBS;
    let jobs: Vec<_> = (0..jobs).map(|_| tokio::spawn(count_primes(0..1000))).collect();
    println!("heavy: {JOBS} jobs for each worker count primes");
    let beside = task::spawn_blocking(move || ping(server)).await??;
    let waiting = jobs.iter().filter(|job| !job.is_finished()).count();
    println!("light: with {waiting} of them still waiting, a ping takes {beside:.0?}");
    jobs.iter().for_each(|job| job.abort());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    println!("rt from Rust, on a {:?} runtime", Handle::current().runtime_flavor());
    spawn_and_join().await?;
    abort_and_join().await;
    tokio::spawn(many_small_tasks()).await??;
    light_beside_heavy().await
}
