//! `File`: when a write is accepted, where its error goes, and what a dropped call leaves.

use std::cell::Cell;
use std::io::{ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use rt_core::is_rt_shutdown_err;
use rt_io::fs::{File, FileTimes};
use rt_io::io::{self, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt};
use tempfile::NamedTempFile;

use super::mocks::*;
use crate::probes::*;

/// On Windows, `ERROR_ACCESS_DENIED`.
const NOT_WRITABLE: i32 = if cfg!(windows) { 5 } else { libc::EBADF };

pub fn holding(bytes: &[u8]) -> (NamedTempFile, File) {
    let temp = NamedTempFile::new().unwrap();
    std::fs::write(&temp, bytes).unwrap();
    let file = temp.reopen().unwrap().into();
    (temp, file)
}

pub fn contents(temp: &NamedTempFile) -> Vec<u8> {
    std::fs::read(temp).unwrap()
}

/// Starts a read of `len` bytes and drops it. The pool must have one thread.
fn abandon_read(file: &mut File, len: usize) {
    let _held = hold_pool();
    assert!(poll_once(rt_task::coop::unconstrained(file.read(&mut vec![0; len]))).is_pending());
}

#[test]
fn a_write_is_accepted_at_once_and_flush_waits_for_the_os() {
    for runtime in with_one_pool_thread() {
        let (temp, mut file) = holding(b"");
        runtime.block_on(async {
            let held = hold_pool();
            assert_eq!(poll_once(file.write(b"one")).map(Result::unwrap), 3.into());
            assert!(poll_once(file.flush()).is_pending());
            assert!(poll_once(file.write(b"never")).is_pending());
            assert!(Pin::new(&mut file).start_seek(SeekFrom::Start(0)).is_err());
            file = file.try_into_std().unwrap_err();
            assert_eq!(contents(&temp), b"");
            drop(held);
            file.flush().await.unwrap();
            assert_eq!(contents(&temp), b"one");
            file.try_into_std().unwrap();
        });
    }
}

#[test]
fn a_writes_error_appears_at_the_next_operation_of_any_kind_and_at_every_flush() {
    for (next, runtime) in (0..9).flat_map(|next| both_flavours().map(|runtime| (next, runtime))) {
        let (temp, _) = holding(b"text");
        runtime.block_on(async {
            let mut file = File::open(&temp).await.unwrap();
            file.write_all(b"to a file that is open to read").await.unwrap();
            let result = match next {
                0 => file.flush().await,
                1 => file.shutdown().await,
                2 => file.write_all(b"more").await,
                3 => file.read(&mut [0]).await.map(drop),
                4 => file.rewind().await.map(drop),
                5 => file.sync_all().await,
                6 => file.sync_data().await,
                7 => file.metadata().await.map(drop),
                _ => file.try_clone().await.map(drop),
            };
            for result in [result, file.flush().await, file.flush().await] {
                assert_eq!(result.unwrap_err().raw_os_error(), Some(NOT_WRITABLE), "{next}");
            }
            // Bytes that can never be written stand in the way of nothing else.
            assert_eq!(file.read_u8().await.unwrap(), b't');
            file.try_into_std().unwrap();
        });
    }
}

#[test]
fn an_accepted_write_reaches_the_os_after_a_shutdown() {
    for runtime in with_one_pool_thread() {
        let (temp, mut file) = holding(b"");
        let (held, witness) = runtime.block_on(async {
            let held = hold_pool();
            file.write_all(b"promised").await.unwrap();
            (held, rt_core::spawn_blocking(|| ()))
        });
        let shutdown = std::thread::spawn(move || drop(runtime));
        // The pool has closed, and cancelled the ordinary job that was queued with the write.
        assert!(block_on(witness).unwrap_err().is_cancelled());
        assert_eq!(contents(&temp), b"");
        drop(held);
        shutdown.join().unwrap();
        assert_eq!(contents(&temp), b"promised");
    }
}

#[test]
fn after_a_shutdown_nothing_is_accepted_and_the_file_works_on_another_runtime() {
    let (temp, mut file) = holding(b"");
    let ended = current_thread().handle().clone();
    let context = ended.enter();
    for error in [block_on(file.write(b"no")), block_on(file.read(&mut [0]))] {
        assert!(is_rt_shutdown_err(&error.unwrap_err()));
    }
    assert!(is_rt_shutdown_err(&block_on(file.sync_all()).unwrap_err()));
    drop(context);
    current_thread()
        .block_on(async { file.write_all(b"yes").await.and(file.flush().await) })
        .unwrap();
    assert_eq!(contents(&temp), b"yes");
}

#[test]
fn a_file_agrees_with_stds_even_when_reads_are_dropped() {
    for (seed, runtime) in (0..15).flat_map(|seed| with_one_pool_thread().map(|rt| (seed, rt))) {
        let rng = &mut Rng::with_seed(seed);
        let ((temp, mut ours), reference) = (holding(b""), NamedTempFile::new().unwrap());
        let mut std = reference.as_file();
        ours.set_max_buf_size(rng.usize(1..80));
        runtime.block_on(async {
            for _ in 0..100 {
                let parts = [random_bytes(rng, 50), random_bytes(rng, 50)];
                match rng.u8(..8) {
                    0 => ours.write_all(&parts[0]).await.and(std.write_all(&parts[0])).unwrap(),
                    1 => {
                        let slices = parts.each_ref().map(|part| IoSlice::new(part));
                        let count = ours.write_vectored(&slices).await.unwrap();
                        assert_eq!(count, parts.concat().len().min(ours.max_buf_size()));
                        std.write_all(&parts.concat()[..count]).unwrap();
                    }
                    2 | 3 => {
                        let (len, mut got, mut expected) = (rng.u64(..60), Vec::new(), Vec::new());
                        (&mut ours).take(len).read_to_end(&mut got).await.unwrap();
                        std.take(len).read_to_end(&mut expected).unwrap();
                        assert_eq!(got, expected, "seed {seed}");
                    }
                    4 => {
                        let to = random_seek(rng);
                        assert_eq!(ours.seek(to).await.ok(), std.seek(to).ok(), "seed {seed}");
                    }
                    5 => {
                        let len = rng.u64(..200);
                        ours.set_len(len).await.and(std.set_len(len)).unwrap();
                    }
                    6 => assert_eq!(
                        ours.metadata().await.unwrap().len(),
                        std.metadata().unwrap().len()
                    ),
                    _ => {
                        ours.stream_position().await.unwrap();
                        abandon_read(&mut ours, rng.usize(1..60));
                    }
                }
            }
            let position = ours.into_std().await.stream_position().unwrap();
            assert_eq!(position, std.stream_position().unwrap(), "seed {seed}");
        });
        assert_eq!(contents(&temp), contents(&reference), "seed {seed}");
    }
}

#[test]
fn a_dropped_call_takes_effect_before_the_next_one() {
    let [runtime, _] = with_one_pool_thread();
    let (temp, mut file) = holding(b"old text");
    runtime.block_on(async {
        let held = hold_pool();
        assert!(poll_once(file.set_len(0)).is_pending());
        assert!(poll_once(file.write(b"never")).is_pending());
        assert!(poll_once(file.metadata()).is_pending());
        drop(held);
        file.write_all(b"new").await.unwrap();
        file.into_std().await;
    });
    assert_eq!(contents(&temp), b"new");
}

#[test]
fn both_halves_of_a_split_file_are_woken() {
    let [runtime, _] = with_one_pool_thread();
    let _context = runtime.enter();
    let (mut reader, mut writer) = io::split(holding(b"text").1);
    let [(reader_woken, read_waker), (writer_woken, write_waker)] =
        [Probe::with_waker(), Probe::with_waker()];
    let held = hold_pool();
    assert!(pin!(reader.read_u8()).poll(&mut Context::from_waker(&read_waker)).is_pending());
    assert!(pin!(writer.write_u8(0)).poll(&mut Context::from_waker(&write_waker)).is_pending());
    drop(held);
    eventually(|| reader_woken.is_woken() && writer_woken.is_woken());
}

#[test]
fn a_job_that_ends_while_one_half_displaces_the_other_wakes_that_one() {
    thread_local!(static HELD: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    static WOKEN: AtomicBool = AtomicBool::new(false);
    static VTABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &VTABLE), wake, wake, let_the_job_end);
    fn wake(_: *const ()) {
        WOKEN.store(true, SeqCst);
    }
    // The job's handle drops the old waker before it offers the new one.
    fn let_the_job_end(_: *const ()) {
        if HELD.take().is_some() {
            drop(hold_pool());
        }
    }

    let [runtime, _] = with_one_pool_thread();
    let _context = runtime.enter();
    let (mut reader, mut writer) = io::split(holding(b"text").1);
    // SAFETY: the functions ignore the pointer, and any thread may call them.
    let waker = unsafe { Waker::new(std::ptr::null(), &VTABLE) };
    let held = hold_pool();
    assert!(pin!(reader.read_u8()).poll(&mut Context::from_waker(&waker)).is_pending());
    HELD.set(Some(held));
    assert!(poll_once(writer.write_u8(0)).is_ready());
    assert!(WOKEN.load(SeqCst));
}

#[test]
fn flush_and_metadata_come_after_a_dropped_set_len() {
    let [runtime, _] = with_one_pool_thread();
    let _context = runtime.enter();
    let (temp, mut file) = holding(b"text");
    let held = hold_pool();
    assert!(poll_once(file.set_len(1)).is_pending());
    assert!(poll_once(file.flush()).is_pending());
    drop(held);
    block_on(file.flush()).unwrap();
    assert_eq!(contents(&temp), b"t");
    assert_eq!(block_on(file.metadata()).unwrap().len(), 1);
}

#[test]
fn a_read_that_needs_no_job_still_costs_one() {
    let [runtime, _] = with_one_pool_thread();
    let (_temp, mut file) = holding(&[0; 1000]);
    runtime.block_on(async {
        abandon_read(&mut file, 1000);
        file.read_u8().await.unwrap();
    });
    assert_eq!(completions_in_one_poll(|| poll_once(file.read_u8()).is_ready()), 128);
}

#[test]
fn clones_share_a_position_and_tasks_share_a_file() {
    let [_, runtime] = both_flavours();
    let (temp, mut file) = holding(b"");
    runtime.block_on(async {
        file.write_all(b"ab").await.unwrap();
        let mut clone = file.try_clone().await.unwrap();
        clone.write_all(b"c").await.and(clone.flush().await).unwrap();
        assert_eq!(file.stream_position().await.unwrap(), 3);
        let then = UNIX_EPOCH + Duration::from_secs(1000);
        let mut read_only = temp.as_file().metadata().unwrap().permissions();
        read_only.set_readonly(true);
        let times = FileTimes::new().set_accessed(UNIX_EPOCH);
        futures::future::try_join4(
            file.set_times(times),
            file.set_modified(then),
            file.set_permissions(read_only),
            file.sync_data(),
        )
        .await
        .unwrap();
        let metadata = temp.as_file().metadata().unwrap();
        assert_eq!(
            (metadata.accessed().unwrap(), metadata.modified().unwrap()),
            (UNIX_EPOCH, then)
        );
        assert!(metadata.permissions().readonly());
        assert_eq!(kind(File::create_new(&temp).await), ErrorKind::AlreadyExists);
    });
}

#[test]
#[should_panic = "runtime"]
fn a_file_needs_a_runtime() {
    let _ = poll_once(holding(b"").1.read_u8());
}
