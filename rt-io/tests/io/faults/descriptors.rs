//! No descriptor is left, or the poller takes no more.

use std::io::Result;
use std::path::Path;
use std::pin::{Pin, pin};
use std::process::Stdio;

use rt_io::fs;
use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::unix::pipe::pipe;
use rt_io::net::*;
use rt_io::process::Command;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

type Maker = fn(&Path) -> Pin<Box<dyn Future<Output = Result<()>> + Send + '_>>;

/// Each opens descriptors, has them watched, and uses them. The path is a free name.
const WATCHED: [Maker; 7] = [
    |_| {
        Box::pin(async {
            let (mut client, mut server) = tcp_pair().await?;
            client.write_u8(1).await.and(server.read_u8().await).map(drop)
        })
    },
    |path| {
        Box::pin(async move {
            let listener = UnixListener::bind(path)?;
            let _client = UnixStream::connect(path).await?;
            listener.accept().await.map(drop)
        })
    },
    |_| Box::pin(async { UdpSocket::bind(ANY_PORT).await?.writable().await }),
    |_| Box::pin(async { UnixStream::pair()?.0.writable().await }),
    |_| Box::pin(async { UnixDatagram::pair()?.0.writable().await }),
    |_| Box::pin(async { pipe()?.0.writable().await }),
    |_| {
        Box::pin(async {
            let output = Command::new("echo").stdin(Stdio::piped()).output().await?;
            assert_eq!(output.stdout, b"\n");
            Ok(())
        })
    },
];

const FILES: [Maker; 2] = [
    |path| Box::pin(async move { fs::File::create(path).await?.try_clone().await.map(drop) }),
    |path| Box::pin(async move { fs::read_dir(path.parent().unwrap()).await.map(drop) }),
];

#[test]
fn each_step_that_finds_no_descriptor_fails_cleanly_and_works_with_one_more() {
    alone(|| {
        let folder = tempfile::tempdir().unwrap();
        let mut names = (0..).map(|number: u32| folder.path().join(number.to_string()));
        prepare_for_children();
        let before = open_descriptors();
        limit_descriptors(before as u64 + 24);
        for make in WATCHED.into_iter().chain(FILES) {
            // New runtimes, so that this is also their first use of I/O.
            for runtime in both_flavours() {
                let (mut held, mut was_refused) = (ballast(), false);
                loop {
                    let path = names.next().unwrap();
                    let task = runtime.spawn(async move { make(&path).await });
                    match runtime.block_on(task).unwrap() {
                        Ok(()) if was_refused => break,
                        // Another thread had a file open while the ballast was taken. glibc's
                        // allocator opens some in `/proc` and `/sys`.
                        Ok(()) => {
                            let missed = ballast();
                            assert!(!missed.is_empty(), "it was refused nothing");
                            held.extend(missed);
                            continue;
                        }
                        Err(error) => assert_eq!(error.raw_os_error(), Some(libc::EMFILE)),
                    }
                    was_refused = true;
                    drop(held.pop().expect("it never had enough"));
                }
            }
            assert_eq!(open_descriptors(), before);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_poller_that_takes_no_more_is_an_error_that_leaves_no_descriptor_or_child() {
    alone(|| {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), current_thread());
        prepare_for_children();
        let before = open_descriptors();
        for (number, make) in WATCHED.into_iter().enumerate() {
            let run = |name| runtime.block_on(make(&folder.path().join(format!("{name}{number}"))));
            let refusal = refusing(&[libc::SYS_epoll_ctl], libc::ENOSPC, || run("refused"));
            assert_eq!(refusal.unwrap_err().raw_os_error(), Some(libc::ENOSPC));
            run("allowed").unwrap();
        }
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: all zeros is a valid `siginfo_t`. With these flags the call reaps nothing.
        let has_children =
            || unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), flags) == 0 };
        eventually(|| !has_children() && open_descriptors() == before);
    });
}

#[test]
fn children_and_signals_are_awaited_with_no_descriptor_at_all() {
    alone(|| {
        prepare_for_children();
        limit_descriptors(open_descriptors() as u64 + 24);
        current_thread().block_on(async {
            let (mut child, input) = lingering(false);
            let mut held = ballast();
            let mut wait = pin!(child.wait());
            assert!(poll_once(&mut wait).is_pending());
            let mut hangup = signal(SignalKind::hangup()).unwrap();
            // musl's `posix_spawn` takes a pipe.
            held.truncate(held.len() - if cfg!(target_env = "musl") { 2 } else { 0 });
            let mut parting = Command::new("sh");
            assert!(parting.args(["-c", "kill -HUP $PPID"]).status().await.unwrap().success());
            hangup.recv().await;
            drop(input);
            assert!(wait.await.unwrap().success());
        });
    });
}

#[test]
fn a_child_that_was_dropped_with_no_descriptor_left_is_reaped_after_the_next_spawn() {
    alone(|| {
        limit_descriptors(open_descriptors() as u64 + 24);
        current_thread().block_on(async {
            let (child, input) = lingering(false);
            let (pid, held) = (child.id().unwrap(), ballast());
            drop((child, held));
            Command::new("true").status().await.unwrap();
            drop(input);
            eventually(|| !exists(pid));
        });
    });
}

#[test]
#[cfg(all(target_os = "linux", not(rt_portable)))]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn a_child_that_is_reaped_by_another_just_before_its_wait_installs_no_handler() {
    alone(|| {
        let (runtime, before) = (current_thread(), handled());
        let (mut child, _input) = runtime.block_on(async { lingering(false) });
        let result =
            refusing(&[libc::SYS_pidfd_open], libc::ESRCH, || runtime.block_on(child.wait()));
        assert!(result.is_err() && handled() == before);
    });
}
