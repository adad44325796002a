//! A subprocess reads and writes its standard streams through many handles, and ends with no flush.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::thread::{self, JoinHandle};

use fastrand::Rng;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::notes::{Bytes, note, one_of, outcome};
use super::scratch::Scratch;
use super::{ON_RT, flush_on_tokio, random_bytes, run, subprocess};
use crate::plan::spread;

/// What a file holds before the subprocess appends to it.
const EARLIER: &[u8] = b"an earlier line\n";

/// What the subprocess reads and writes. Both processes work it out from the seed.
struct Traffic {
    input: Vec<u8>,
    /// Each piece, and whether it goes to `stderr`.
    writes: Vec<(Vec<u8>, bool)>,
}

impl Traffic {
    fn new(rng: &mut Rng) -> Self {
        let piece = |rng: &mut Rng| match rng.u8(..32) {
            0 => random_bytes(rng, 18),
            _ => format!("{}\n", rng.u32(..)).into_bytes(),
        };
        let writes = (0..spread(rng, 8)).map(|_| (piece(rng), rng.u8(..4) == 0)).collect();
        Self { input: (0..spread(rng, 8) - 1).flat_map(|_| piece(rng)).collect(), writes }
    }

    fn output(&self, stderr: bool) -> Vec<u8> {
        let pieces = self.writes.iter().filter(|write| write.1 == stderr);
        pieces.flat_map(|write| &write.0).copied().collect()
    }
}

pub fn supervise(seed: u64) {
    let (rng, scratch) = (&mut Rng::with_seed(!seed), Scratch::new());
    let traffic = Traffic::new(rng);
    let (stdin, feeder) = source(rng, &scratch.path("in"), traffic.input.clone());
    let [(stdout, out), (stderr, err)] = ["out", "err"].map(|name| sink(rng, &scratch.path(name)));
    let mut command = subprocess::command(seed, &scratch);
    let status = command.stdin(stdin).stdout(stdout).stderr(stderr).status().unwrap();
    // It holds the far ends of the streams.
    drop(command);
    feeder.join().unwrap();
    let (out, err) = (out(), err());
    subprocess::conclude(&scratch, status, &err);
    assert!(out == traffic.output(false), "`stdout` lost or swapped bytes");
    assert!(err == traffic.output(true), "`stderr` lost or swapped bytes");
    note(format_args!("stdout {:?}, stderr {:?}", Bytes(out), Bytes(err)));
}

/// This end of a socket, and that of the subprocess. Only rt waits on one that is non-blocking.
fn socket(rng: &mut Rng) -> (OwnedFd, OwnedFd) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(rng.bool() && ON_RT).unwrap();
    (ours.into(), theirs.into())
}

/// A file, pipe or socket that gives `input`, and the thread that feeds it.
fn source(rng: &mut Rng, path: &Path, input: Vec<u8>) -> (Stdio, JoinHandle<()>) {
    let (ours, theirs) = match rng.u8(..3) {
        0 => {
            fs::write(path, input).unwrap();
            return (File::open(path).unwrap().into(), thread::spawn(|| ()));
        }
        1 => std::io::pipe().map(|(theirs, ours)| (ours.into(), theirs.into())).unwrap(),
        _ => socket(rng),
    };
    // A write fails if the subprocess ends before it has read everything.
    (theirs.into(), thread::spawn(move || drop(File::from(ours).write_all(&input))))
}

/// A file, pipe or socket, and a way to get what was written to it.
fn sink(rng: &mut Rng, path: &Path) -> (Stdio, Box<dyn FnOnce() -> Vec<u8>>) {
    let (ours, theirs) = match rng.u8(..3) {
        0 => {
            fs::write(path, EARLIER).unwrap();
            let (file, path) = (File::options().append(true).open(path).unwrap(), path.to_owned());
            let added = || fs::read(path).unwrap().strip_prefix(EARLIER).unwrap().to_vec();
            return (file.into(), Box::new(added));
        }
        1 => std::io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into())).unwrap(),
        _ => socket(rng),
    };
    let reader = thread::spawn(|| {
        let mut bytes = Vec::new();
        File::from(ours).read_to_end(&mut bytes).unwrap();
        bytes
    });
    (theirs.into(), Box::new(|| reader.join().unwrap()))
}

pub fn play(seed: u64) {
    let rng = &mut Rng::with_seed(!seed);
    let Traffic { input, writes } = Traffic::new(rng);
    run(rng, |mut rng| async move {
        read(&mut rng, &input).await;
        write(&mut rng, writes).await;
    });
}

async fn read(rng: &mut Rng, mut expected: &[u8]) {
    let mut stdin = io::stdin();
    for _ in 0..rng.u32(..12) {
        if rng.bool() {
            stdin = io::stdin();
        }
        let mut bytes = vec![0; spread(rng, 12).min(expected.len())];
        stdin.read_exact(&mut bytes).await.unwrap();
        expected = expected.strip_prefix(&bytes[..]).expect("`stdin` lost or swapped bytes");
    }
    let mut rest = Vec::new();
    one_of!(rng, outcome, {
        1 => stdin.read_to_end(&mut rest).await,
        1 => io::copy(&mut stdin, &mut rest).await,
        1 => BufReader::new(stdin).read_until(b'\n', &mut rest).await,
    });
    assert!(expected.starts_with(&rest), "`stdin` lost or swapped bytes");
}

async fn write(rng: &mut Rng, writes: Vec<(Vec<u8>, bool)>) {
    let open = |stderr| -> Box<dyn AsyncWrite + Send + Unpin> {
        if stderr { Box::new(io::stderr()) } else { Box::new(io::stdout()) }
    };
    let (mut handles, renewal) = ([false, true].map(open), rng.u8(1..8));
    for (piece, stderr) in writes {
        let handle = &mut handles[usize::from(stderr)];
        if rng.u8(..renewal) == 0 {
            flush_on_tokio(handle).await;
            *handle = open(stderr);
        }
        handle.write_all(&piece).await.unwrap();
        if rng.u8(..16) == 0 {
            one_of!(rng, outcome, {
                3 => handle.flush().await,
                1 => handle.shutdown().await,
            });
        }
    }
}
