//! The OS refuses a thread.

use std::io::{Result, SeekFrom};
use std::pin::pin;
use std::time::{Duration, Instant};

use rt_io::fs::{self, File};
use rt_io::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, stderr, stdin, stdout};
use rt_io::net::lookup_host;
use rt_io::process::Command;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

#[track_caller]
fn assert_refused<T>(result: Result<T>) {
    let message = result.err().expect("it had no thread to succeed on").to_string();
    assert!(message.contains("thread"), "{message}");
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_file_says_why_it_failed_and_loses_nothing() {
    for runtime in both_flavours() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        std::fs::write(&path, "abc").unwrap();
        let mut file =
            File::from(std::fs::File::options().read(true).write(true).open(&path).unwrap());
        refusing_threads(|| {
            runtime.block_on(async {
                assert_refused(file.read_u8().await);
                assert_refused(file.write_u8(b'!').await);
                assert_refused(file.seek(SeekFrom::End(0)).await);
                assert_refused(file.set_len(0).await);
                assert_refused(file.metadata().await);
                assert_refused(fs::remove_file(&path).await);
                assert_refused(fs::read_dir(folder.path()).await);
                assert_refused(lookup_host("localhost:1").await);
                file.flush().await.unwrap();
            });
        });
        runtime.block_on(async {
            assert_eq!(file.read_u8().await.unwrap(), b'a');
            file.write_u8(b'B').await.unwrap();
            file.flush().await.unwrap();
        });
        // One live thread is enough.
        assert_eq!(refusing_threads(|| runtime.block_on(fs::read(&path))).unwrap(), b"aBc");
    }
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn the_standard_streams_say_why_they_failed_and_lose_nothing() {
    let Some(mut command) = own_process() else {
        let (runtime, mut input, mut errors) = (current_thread(), stdin(), stderr());
        refusing_threads(|| {
            runtime.block_on(async {
                assert_refused(input.read_u8().await);
                assert_refused(stdout().write_u8(b'!').await);
                assert_refused(errors.write_u8(b'!').await);
            });
        });
        return runtime.block_on(rt_io::io::copy(&mut input, &mut errors)).map(drop).unwrap();
    };
    let mut child = command.spawn().unwrap();
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"echo").unwrap();
    assert_eq!(String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr), "echo");
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_refused_listener_installs_no_handler_and_the_next_one_hears() {
    alone(|| {
        let (runtime, before) = (current_thread(), handled());
        let listen = || runtime.block_on(async { signal(SignalKind::hangup()) });
        assert_refused(refusing_threads(listen));
        assert_eq!(handled(), before);
        let mut hangup = listen().unwrap();
        let mut heard = pin!(hangup.recv());
        let probe = Probe::pending(heard.as_mut());
        raise(libc::SIGHUP);
        eventually(|| probe.is_woken());
    });
}

#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_child_is_awaited_with_no_thread_and_a_dropped_one_is_reaped_after_the_next_spawn() {
    alone(|| {
        prepare_for_children();
        let runtime = current_thread();
        let [(mut awaited, input), (dropped, its_input)] =
            runtime.block_on(async { [false, false].map(lingering) });
        let pid = dropped.id().unwrap();
        refusing_threads(|| {
            runtime.block_on(async {
                drop(dropped);
                assert!(Command::new("true").spawn().is_err());
                assert!(poll_once(awaited.wait()).is_pending());
                drop(input);
                assert!(awaited.wait().await.unwrap().success());
            });
        });
        runtime.block_on(async { Command::new("true").status().await }).unwrap();
        drop(its_input);
        eventually(|| !exists(pid));
    });
}

/// This is rt-time's, and is here for the means to refuse a thread.
#[test]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_timer_that_outlives_its_runtime_fires_with_no_thread_to_serve_it() {
    alone(|| {
        let (start, delay) = (Instant::now(), Duration::from_millis(20));
        let runtime = current_thread();
        refusing_threads(|| {
            let timer = (runtime.enter(), rt_time::sleep(delay)).1;
            drop(runtime);
            block_on(timer);
        });
        assert!(start.elapsed() >= delay);
    });
}
