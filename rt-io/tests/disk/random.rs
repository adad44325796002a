//! Seeded programs, cut short at every step. Whatever succeeds agrees with a model in which no
//! write fails, and each accepted byte ends up on the disk, in order, once.

use std::io::{ErrorKind, Result, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::mpsc::Sender;
use std::task::Poll;

use fastrand::Rng;
use rt_core::{Builder, Handle, Runtime, is_rt_shutdown_err};
use rt_io::fs::File;
use rt_io::io::{AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt, stdout};

use crate::faulty::Disk;
use crate::isolation::alone;
use crate::probes::*;

const STEPS: usize = 24;

/// All that a program does not control.
struct World {
    rng: Rng,
    disk: Disk,
    runtime: Option<Runtime>,
    handle: Handle,
    /// Keeps the pool's only thread busy.
    held: Option<Sender<()>>,
}

impl World {
    fn new(seed: u64) -> Self {
        let runtime = Self::runtime();
        let (rng, disk, handle) = (Rng::with_seed(seed), Disk::new(seed), runtime.handle().clone());
        Self { rng, disk, runtime: Some(runtime), handle, held: None }
    }

    fn runtime() -> Runtime {
        Builder::new_current_thread().max_blocking_threads(1).build().unwrap()
    }

    fn change(&mut self) {
        match self.rng.u8(..16) {
            0..3 => self.disk.leave_room(self.rng.usize(..20)),
            3 | 4 => self.disk.recover(),
            5 => self.shut_down(),
            6..10 if self.runtime.is_some() && self.held.is_none() => {
                self.held = Some((self.handle.enter(), hold_pool()).1);
            }
            _ => self.restart(),
        }
    }

    fn shut_down(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }

    fn restart(&mut self) {
        self.handle = self.runtime.get_or_insert_with(Self::runtime).handle().clone();
    }

    /// Gives `None` if the operation failed.
    fn run<T>(&mut self, operation: impl Future<Output = Result<T>>) -> Option<T> {
        self.held = None;
        let _context = self.handle.enter();
        expected(block_on(operation))
    }

    /// Gives `None` if the operation failed or was cancelled.
    fn run_or_cancel<T>(&mut self, operation: impl Future<Output = Result<T>>) -> Option<T> {
        if self.rng.bool() {
            return self.run(operation);
        }
        let _context = self.handle.enter();
        match poll_once(operation) {
            Poll::Ready(result) => expected(result),
            Poll::Pending => None,
        }
    }

    /// The bytes that `writer` accepted.
    fn write(&mut self, writer: &mut (impl AsyncWrite + Unpin)) -> Vec<u8> {
        let mut bytes: Vec<u8> = (0..self.rng.usize(1..30)).map(|_| self.rng.u8(1..)).collect();
        let count = self.run_or_cancel(writer.write(&bytes));
        bytes.truncate(count.unwrap_or(0));
        bytes
    }

    /// With room and a runtime, only an error from before is left to report.
    fn recover_and_flush(&mut self, writer: &mut (impl AsyncWrite + Unpin)) {
        self.disk.recover();
        self.restart();
        self.run(writer.flush()).or_else(|| self.run(writer.flush())).unwrap();
    }
}

fn expected<T>(result: Result<T>) -> Option<T> {
    let check = |error: &_| is_rt_shutdown_err(error) || error.kind() == ErrorKind::StorageFull;
    result.inspect_err(|error| assert!(check(error), "{error}")).ok()
}

#[derive(Default)]
struct Model {
    bytes: Vec<u8>,
    position: usize,
    appends: bool,
}

impl Model {
    fn write(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let start = if self.appends { self.bytes.len() } else { self.position };
            self.position = start + bytes.len();
            self.bytes.resize(self.bytes.len().max(self.position), 0);
            self.bytes[start..self.position].copy_from_slice(bytes);
        }
    }
}

fn step(world: &mut World, file: &mut File, model: &mut Model) {
    world.change();
    let number = world.rng.usize(..40);
    match world.rng.u8(..16) {
        0..6 => model.write(&world.write(file)),
        6..9 => {
            let outcome = match number % 8 {
                0 => world.run_or_cancel(file.sync_data()),
                1 => world.run_or_cancel(file.shutdown()),
                2 => world.run_or_cancel(file.try_clone()).map(drop),
                _ => world.run_or_cancel(file.flush()),
            };
            outcome.inspect(|()| assert_eq!(world.disk.contents(), model.bytes));
        }
        9..11 => {
            let mut buf = vec![0; number + 1];
            if let Some(count) = world.run_or_cancel(file.read(&mut buf)) {
                let rest = model.bytes.get(model.position..).unwrap_or_default();
                assert!(rest.starts_with(&buf[..count]) && (count > 0 || rest.is_empty()));
                model.position += count;
            }
        }
        11..14 => {
            let (to, position) = match world.rng.u8(..3) {
                0 => (SeekFrom::Start(number as u64), number),
                1 => (SeekFrom::Current(number as i64 % 3), model.position + number % 3),
                _ => (SeekFrom::End(0), model.bytes.len()),
            };
            if let Some(reached) = world.run(file.seek(to)) {
                assert_eq!(reached, position as u64);
                model.position = position;
            }
        }
        14 => _ = world.run(file.set_len(number as u64)).map(|()| model.bytes.resize(number, 0)),
        _ => _ = world.run_or_cancel(file.metadata()),
    }
}

/// Names the case if it fails.
struct Case(u64, usize);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}, cut after {} steps", self.0, self.1);
        }
    }
}

#[test]
fn a_file_keeps_every_accepted_byte() {
    for (seed, steps) in (0..120).flat_map(|seed| (1..=STEPS).map(move |steps| (seed, steps))) {
        let (_case, mut world) = (Case(seed, steps), World::new(seed));
        let mut model = Model { appends: seed % 3 == 0, ..Model::default() };
        let mut file = world.disk.open(model.appends);
        (0..steps).for_each(|_| step(&mut world, &mut file, &mut model));
        match seed % 4 {
            0 => world.recover_and_flush(&mut file),
            1 => world.shut_down(),
            _ => {}
        }
        world.disk.recover();
        if seed % 4 == 2 {
            world.run(async { Ok(file.into_std().await) });
        } else if seed % 4 != 0 {
            drop(file);
        }
        assert_eq!(world.disk.contents(), model.bytes);
        // A job that was still queued adds nothing.
        drop((world.held, world.runtime));
        assert_eq!(world.disk.contents(), model.bytes);
    }
}

#[test]
fn the_standard_output_keeps_every_accepted_byte() {
    fn redirect(to: &impl AsRawFd) {
        std::io::stdout().flush().unwrap();
        // SAFETY: the process is this test's own.
        assert_eq!(unsafe { libc::dup2(to.as_raw_fd(), 1) }, 1);
    }

    alone(|| {
        let original = std::io::stdout().as_fd().try_clone_to_owned().unwrap();
        for (seed, steps) in (0..40).flat_map(|seed| (1..=STEPS).map(move |steps| (seed, steps))) {
            let (_case, mut world) = (Case(seed, steps), World::new(seed));
            redirect(&world.disk.temp);
            let (mut handles, mut accepted) = ([stdout(), stdout()], Vec::new());
            for _ in 0..steps {
                world.change();
                let handle = &mut handles[world.rng.usize(..2)];
                match world.rng.u8(..8) {
                    0..5 => accepted.extend(world.write(handle)),
                    5 => *handle = stdout(),
                    6 => _ = world.run_or_cancel(handle.flush()),
                    _ => {
                        let outcome = world.run(stdout().flush());
                        outcome.inspect(|()| assert_eq!(world.disk.contents(), accepted));
                    }
                }
            }
            drop(handles);
            world.recover_and_flush(&mut stdout());
            assert_eq!(world.disk.contents(), accepted);
        }
        redirect(&original);
    });
}
