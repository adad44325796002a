//! Work is submitted, and the runtime is dropped at once.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use futures::FutureExt;
use futures::executor::block_on;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

use super::notes::{Bytes, note};
use super::scratch::Scratch;
use super::{ON_RT, builder, random_bytes};
use crate::checks::ledger::{self, Tracked};

/// Says what became of a submission, once the runtime has gone.
type Fate = Box<dyn FnOnce() -> String>;

pub fn play(rng: &mut Rng) {
    for _ in 0..rng.u32(1..8) {
        let (runtime, scratch) = (builder(rng).build().unwrap(), Scratch::new());
        let handle = runtime.handle().clone();
        let fates = runtime.block_on(submit(rng, &scratch));
        drop(runtime);
        fates.into_iter().for_each(|fate| note(format_args!("{}", fate())));

        let (first, second) = (Tracked::new(0), Tracked::new(0));
        note(format_args!("a late task: {}", end(handle.spawn(async move { first }))));
        note(format_args!("a late job: {}", end(handle.spawn_blocking(move || second))));
        ledger::assert_all_dropped();
    }
}

async fn submit(rng: &mut Rng, scratch: &Scratch) -> Vec<Fate> {
    let (mut fates, mut has_threads) = (Vec::new(), rng.u8(..3) == 0);
    if has_threads {
        spawn_blocking(|| ()).await.unwrap();
    }
    for index in 0..rng.u32(1..5) {
        let choice = rng.u8(..4);
        fates.push(match choice {
            0 => task(),
            1 => write(rng, scratch.path(&index.to_string())).await,
            _ => job(has_threads).await,
        });
        has_threads |= choice > 0;
    }
    fates
}

fn task() -> Fate {
    let value = Tracked::new(0);
    let task = tokio::spawn(pending().map(|()| value));
    Box::new(|| format!("a task: {}", end(task)))
}

async fn job(has_threads: bool) -> Fate {
    let (ran, (start, started)) = (Arc::new(AtomicBool::new(false)), oneshot::channel());
    let (flag, value) = (ran.clone(), Tracked::new(0));
    let job = spawn_blocking(move || {
        _ = start.send(());
        flag.store(true, Relaxed);
        value
    });
    // Tokio may cancel a job that it has left to an idle thread.
    if has_threads && !ON_RT {
        started.await.unwrap();
    }
    Box::new(move || {
        assert!(ran.load(Relaxed), "shutdown cancelled a job that the pool had room for");
        format!("a job: {}", end(job))
    })
}

/// The file is dropped before the runtime, or after it.
async fn write(rng: &mut Rng, path: std::path::PathBuf) -> Fate {
    let mut file = File::from_std(std::fs::File::create(&path).unwrap());
    let pieces: Vec<_> = (0..rng.u8(1..4)).map(|_| random_bytes(rng, 17)).collect();
    for piece in &pieces {
        file.write_all(piece).await.unwrap();
    }
    let kept = rng.bool().then_some(file);
    Box::new(move || {
        let bytes = std::fs::read(path).unwrap();
        assert!(bytes == pieces.concat(), "shutdown lost an accepted write");
        drop(kept);
        format!("a file: {:?}", Bytes(bytes))
    })
}

fn end(handle: JoinHandle<Tracked>) -> &'static str {
    match block_on(handle) {
        Ok(_) => "finished",
        Err(error) if error.is_cancelled() => "cancelled",
        Err(_) => "panicked",
    }
}
