//! Programs that make random I/O calls, one at a time, and note the result of each.
//!
//! Where rt promises more than Tokio, the program takes a precaution on Tokio alone, such as a flush
//! before a drop. The results must still be the same.

mod adapters;
mod directories;
mod files;
mod notes;
mod pipes;
mod processes;
mod scratch;
mod shutdown;
mod signals;
mod stdio;
pub mod subprocess;
mod sys;

use fastrand::Rng;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};

use crate::plan::spread;

const ON_RT: bool = cfg!(feature = "rt");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Adapters,
    Directories,
    Files,
    Pipes,
    Processes,
    Shutdown,
    Signals,
    Stdio,
}

impl Subject {
    pub fn choose(rng: &mut Rng) -> Self {
        match rng.u8(..12) {
            0..4 => Self::Adapters,
            4 => Self::Directories,
            5 | 6 => Self::Files,
            7 => Self::Pipes,
            8 => Self::Processes,
            9 => Self::Shutdown,
            10 => Self::Signals,
            _ => Self::Stdio,
        }
    }
}

pub fn play(subject: Subject, seed: u64) {
    let mut rng = Rng::with_seed(!seed);
    notes::note(format_args!("{subject:?}"));
    match subject {
        Subject::Adapters => adapters::play(&mut rng),
        Subject::Directories => run(&mut rng, directories::play),
        Subject::Files => run(&mut rng, files::play),
        Subject::Pipes => run(&mut rng, pipes::play),
        Subject::Processes => run(&mut rng, processes::play),
        Subject::Shutdown => shutdown::play(&mut rng),
        Subject::Signals => signals::supervise(seed),
        Subject::Stdio => stdio::supervise(seed),
    }
}

/// A builder of either flavour, with its drivers on.
fn builder(rng: &mut Rng) -> Builder {
    let mut builder = Builder::new_current_thread();
    if rng.bool() {
        builder = Builder::new_multi_thread();
        builder.worker_threads(rng.usize(1..=3));
    }
    builder.enable_all();
    builder
}

fn runtime(rng: &mut Rng) -> Runtime {
    let pool = if rng.u8(..4) == 0 { rng.usize(1..4) } else { 512 };
    builder(rng).max_blocking_threads(pool).build().unwrap()
}

/// Runs `program` on a new runtime, as a task or in `block_on`, and then drops the runtime.
fn run<F: Future<Output = ()> + Send + 'static>(rng: &mut Rng, program: impl FnOnce(Rng) -> F) {
    let (runtime, program) = (runtime(rng), Box::pin(program(rng.fork())));
    match rng.bool() {
        true => runtime.block_on(runtime.spawn(program)).unwrap(),
        false => runtime.block_on(program),
    }
}

/// Tokio's writes in the background are ordered with nothing else until they are flushed.
async fn flush_on_tokio(writer: &mut (impl AsyncWrite + Unpin)) {
    if !ON_RT {
        writer.flush().await.unwrap();
    }
}

/// Fewer than `2^bits` random bytes, and sometimes none.
fn random_bytes(rng: &mut Rng, bits: u32) -> Vec<u8> {
    let mut bytes = vec![0; spread(rng, bits) - 1];
    rng.fill(&mut bytes);
    bytes
}
