//! A storm of signals whose handler does not restart system calls.

use std::io::{Result, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::future::try_join;
use rt_io::fs::{self, File};
use rt_io::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, stdin};
use rt_io::net::unix::pipe::pipe;
use rt_io::net::{UdpSocket, UnixStream};
use rt_io::process::Command;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

/// How many times every thread has been signalled.
static ROUNDS: AtomicUsize = AtomicUsize::new(0);

/// Signals each thread of this process, over and over until it exits.
fn start_storm() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: all zeros is a valid `sigaction`, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as extern "C" fn(_) as usize;
        assert_eq!(libc::sigaction(libc::SIGURG, &action, std::ptr::null_mut()), 0);
    }
    std::thread::spawn(|| {
        loop {
            for thread in std::fs::read_dir("/proc/self/task").unwrap().flatten() {
                let id: i32 = thread.file_name().to_str().unwrap().parse().unwrap();
                // SAFETY: the call takes no pointer.
                unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), id, libc::SIGURG) };
            }
            ROUNDS.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_micros(200));
        }
    });
}

/// Lets whatever is waiting be interrupted a few times.
async fn squall() {
    let enough = ROUNDS.load(SeqCst) + 3;
    while ROUNDS.load(SeqCst) < enough {
        let (start, delay) = (std::time::Instant::now(), Duration::from_millis(1));
        rt_time::sleep(delay).await;
        assert!(start.elapsed() >= delay);
    }
}

/// With single reads and writes, which retry nothing. The reader waits first, and then the writer.
async fn carry(
    mut writer: impl AsyncWrite + Unpin,
    mut reader: impl AsyncRead + Unpin,
) -> Result<()> {
    const LENGTH: usize = 1 << 19;
    let write = async move {
        squall().await;
        let mut rest = &vec![7; LENGTH][..];
        while writer.write_buf(&mut rest).await? > 0 {}
        writer.shutdown().await
    };
    let read = async {
        let mut got = Vec::with_capacity(LENGTH + 1);
        reader.read_buf(&mut got).await?;
        squall().await;
        while reader.read_buf(&mut got).await? > 0 {}
        assert!(got == vec![7; LENGTH]);
        Ok(())
    };
    try_join(write, read).await.map(drop)
}

#[test]
fn no_operation_fails_or_loses_a_byte() {
    let Some(mut command) = own_process() else {
        start_storm();
        everywhere(use_everything);
        return current_thread().block_on(async {
            let ask = async {
                squall().await;
                eprint!("?");
                Ok(())
            };
            assert_eq!(try_join(stdin().read(&mut [0]), ask).await.unwrap().0, 1);
        });
    };
    let mut child = command.spawn().unwrap();
    let mut said = [0];
    std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut said).unwrap();
    child.stdin.as_mut().unwrap().write_all(b"!").unwrap_or_default();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

async fn use_everything() -> Result<()> {
    let (tcp, unix, pipe) = (tcp_pair().await?, UnixStream::pair()?, pipe()?);
    carry(tcp.0, tcp.1).await?;
    carry(unix.0, unix.1).await?;
    carry(pipe.0, pipe.1).await?;

    let udp = UdpSocket::bind(ANY_PORT).await?;
    let send = async {
        squall().await;
        udp.send_to(b"a", udp.local_addr()?).await
    };
    assert_eq!(try_join(udp.recv(&mut [0; 2]), send).await?, (1, 1));

    // A FIFO makes the pool's `open`, `read` and `write` wait, as a disk would not.
    let folder = tempfile::tempdir()?;
    let fifo = folder.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status().await?.success());
    let open_late = async {
        squall().await;
        fs::OpenOptions::new().write(true).open(&fifo).await
    };
    let (reader, writer) = try_join(File::open(&fifo), open_late).await?;
    carry(writer, reader).await?;

    let mut ended = signal(SignalKind::child())?;
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let through = carry(cat.stdin.take().unwrap(), cat.stdout.take().unwrap());
    let heard = async { Ok(ended.recv().await) };
    assert!(try_join(try_join(heard, cat.wait()), through).await?.0.1.success());
    Ok(())
}
