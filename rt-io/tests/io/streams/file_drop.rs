//! Once a regular file is dropped, any reader sees what it accepted.

use std::io::Read;
#[cfg(unix)]
use std::os::fd::OwnedFd;
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::mpsc;

use rt_io::fs::{self, File};
use rt_io::io::AsyncWriteExt;

use super::file::{contents, holding};
use crate::isolation::*;
use crate::probes::*;

const BYTES: &[u8] = &[7; 100_000];

/// Takes a lock that lasts until the file is closed.
fn try_lock(file: &std::fs::File) -> bool {
    // SAFETY: the call takes no pointer.
    #[cfg(unix)]
    return unsafe {
        libc::flock(std::os::fd::AsRawFd::as_raw_fd(file), libc::LOCK_EX | libc::LOCK_NB) == 0
    };
    // SAFETY: as above. The byte is past any that is used, since the lock would keep readers from it.
    #[cfg(windows)]
    return unsafe {
        let handle = std::os::windows::io::AsRawHandle::as_raw_handle(file);
        windows_sys::Win32::Storage::FileSystem::LockFile(handle, 0, 1, 1, 0) != 0
    };
}

#[test]
fn a_file_is_whole_at_once_however_far_its_job_had_got() {
    everywhere(async || {
        for round in 0..100 {
            let (temp, mut file) = holding(b"");
            file.write_all(BYTES).await?;
            drop(file);
            let seen = match round % 10 {
                #[cfg(unix)]
                0 => Command::new("cat").arg(temp.path()).output()?.stdout,
                1..5 => fs::read(&temp).await?,
                _ => contents(&temp),
            };
            assert!(seen == BYTES, "{} bytes", seen.len());
        }
        Ok(())
    });
}

#[test]
fn a_drop_anywhere_needs_no_thread_of_the_pool_and_closes_the_file() {
    // Another test's child would hold the descriptor, and so the lock, until its `exec`.
    alone(|| {
        for (place, runtime) in (0..5).flat_map(|at| with_one_pool_thread().map(|rt| (at, rt))) {
            let (temp, _) = holding(b"");
            let std = temp.reopen().unwrap();
            assert!(try_lock(&std));
            let (mut file, (give, take)) = (File::from(std), mpsc::channel::<File>());
            let (report, reported) = mpsc::channel();
            // The pool's only thread is taken until the end, and can be asked to drop the file.
            runtime.spawn_blocking(move || {
                report.send(()).unwrap();
                take.iter().map(drop).for_each(|()| report.send(()).unwrap());
            });
            reported.recv().unwrap();
            runtime.block_on(file.write_all(BYTES)).unwrap();
            let handle = runtime.handle().clone();
            match place {
                0 => drop(file),
                1 => runtime.block_on(runtime.spawn(async { drop(file) })).unwrap(),
                2 => give.send(file).map(|()| reported.recv().unwrap()).unwrap(),
                3 => {
                    runtime.shutdown_background();
                    drop(file);
                }
                _ => {
                    let task = runtime.spawn(async { (std::future::pending::<()>().await, file) });
                    runtime.shutdown_background();
                    assert!(block_on(task).unwrap_err().is_cancelled());
                }
            }
            assert!(contents(&temp) == BYTES, "place {place}");
            assert!(try_lock(temp.as_file()));
            // The job that was overtaken writes nothing.
            drop(give);
            eventually(|| rt_core::driver::blocking_pool(&handle).is_idle());
            assert!(contents(&temp) == BYTES, "place {place}");
        }
    });
}

#[test]
#[cfg(unix)]
fn a_drop_does_not_wait_for_a_stream_and_the_write_goes_on() {
    for nonblocking in [false, true] {
        let (near, mut far) = UnixStream::pair().unwrap();
        near.set_nonblocking(nonblocking).unwrap();
        let (runtime, sent, mut got) = (current_thread(), vec![7; 2 << 20], Vec::new());
        runtime.block_on(File::from(OwnedFd::from(near)).write_all(&sent)).unwrap();
        far.read_to_end(&mut got).unwrap();
        assert!(got == sent);
    }
}

#[test]
#[cfg(unix)]
fn a_forked_child_leaves_an_accepted_write_to_its_parent() {
    alone(|| {
        let [runtime, _] = with_one_pool_thread();
        let (_context, (temp, mut file)) = (runtime.enter(), holding(b""));
        let held = hold_pool();
        block_on(file.write_all(b"once")).unwrap();
        let mut file = Some(file);
        super::stdio_process::in_a_fork(|| drop(file.take()));
        drop((file, held));
        assert_eq!(contents(&temp), b"once");
    });
}
