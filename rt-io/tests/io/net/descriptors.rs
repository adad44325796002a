//! Descriptors of another kind, or in another mode, than their type suggests.

use std::fs::File;
use std::io::ErrorKind::BrokenPipe;
use std::io::{IoSlice, Read, Result, Seek};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::net;
use std::pin::pin;

use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::unix::pipe::{Receiver, Sender, pipe};
use rt_io::net::{UnixListener, UnixSocket, UnixStream};
use rt_io::process::{ChildStderr, ChildStdin, ChildStdout};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::isolation::*;
use crate::probes::*;

fn stdin(fd: impl Into<OwnedFd>) -> Result<ChildStdin> {
    ChildStdin::from_std(fd.into().into())
}

#[test]
fn a_childs_streams_may_be_one_socket() {
    everywhere(async || {
        let (ours, mut theirs) = net::UnixStream::pair()?;
        let echo = std::thread::spawn(move || std::io::copy(&mut theirs.try_clone()?, &mut theirs));
        let mut output = ChildStdout::from_std(OwnedFd::from(ours.try_clone()?).into())?;
        let mut errors = ChildStderr::from_std(OwnedFd::from(ours.try_clone()?).into())?;
        let mut input = stdin(ours)?;
        Probe::pending(pin!(output.read_u8()));
        input.write_all(b"ab").await.and(input.shutdown().await)?;
        assert_eq!([output.read_u8().await?, errors.read_u8().await?], *b"ab");
        assert_eq!((output.read(&mut [0]).await?, echo.join().unwrap()?), (0, 2));
        Ok(())
    });
}

#[test]
fn a_childs_streams_may_be_files_that_cannot_be_polled() {
    everywhere(async || {
        let (mut file, mut got) = (tempfile::tempfile()?, Vec::new());
        stdin(file.try_clone()?)?.write_all(b"abc").await?;
        file.rewind()?;
        for file in [file, File::open("/dev/null")?] {
            ChildStdout::from_std(OwnedFd::from(file).into())?.read_to_end(&mut got).await?;
        }
        assert_eq!(got, b"abc");
        Ok(())
    });
}

#[test]
fn a_socket_in_place_of_a_pipe_raises_no_sigpipe() {
    alone(|| {
        // SAFETY: this only restores the default, which is death by the signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        on_one_thread(async {
            let mut input = stdin(net::UnixStream::pair()?.0)?;
            assert_fails(input.write(b"a").await, BrokenPipe);
            assert_fails(input.write_vectored(&[IoSlice::new(b"a")]).await, BrokenPipe);
            let mut sender = Sender::from_owned_fd_unchecked(net::UnixStream::pair()?.0.into())?;
            assert_fails(sender.write(b"a").await, BrokenPipe);
            let mut file = rt_io::fs::File::from(OwnedFd::from(net::UnixStream::pair()?.0));
            file.write_u8(0).await?;
            assert_fails(file.flush().await, BrokenPipe);
            Ok(())
        });
    });
}

#[test]
fn an_unchecked_pipe_in_blocking_mode_blocks_no_thread() {
    on_one_thread(async {
        let (reader, writer) = std::io::pipe()?;
        let receiver = Receiver::from_owned_fd_unchecked(reader.into())?;
        let sender = Sender::from_owned_fd_unchecked(writer.into())?;
        for fd in [receiver.as_raw_fd(), sender.as_raw_fd()] {
            // SAFETY: this command takes no pointer.
            assert_ne!(unsafe { libc::fcntl(fd, libc::F_GETFL) } & libc::O_NONBLOCK, 0);
        }
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_read_hides_no_later_message_of_a_socket_that_is_not_a_byte_stream() {
    async fn reads_both(mut stream: UnixStream, peer: Socket) -> Result<()> {
        peer.send(b"a").and(peer.send(b"bc"))?;
        rt_core::yield_now().await;
        assert_eq!(stream.read(&mut [0; 8]).await?, 1);
        assert_eq!(poll_once(stream.read(&mut [0; 8])).map(Result::unwrap), 2.into());
        Ok(())
    }
    on_one_thread(async {
        let (ours, peer) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
        reads_both(UnixStream::from_std(ours.into())?, peer).await?;

        let (folder, new) =
            (tempfile::tempdir()?, || Socket::new(Domain::UNIX, Type::SEQPACKET, None));
        let (path, server, client) = (folder.path().join("socket"), new()?, new()?);
        server.bind(&SockAddr::unix(&path)?).and(server.listen(2))?;
        // SAFETY: the descriptor is given up.
        let connected =
            unsafe { UnixSocket::from_raw_fd(new()?.into_raw_fd()) }.connect(&path).await?;
        reads_both(connected, server.accept()?.0).await?;
        client.connect(&SockAddr::unix(&path)?)?;
        reads_both(UnixListener::from_std(server.into())?.accept().await?.0, client).await
    });
}

#[test]
fn shutdown_closes_a_pipe_and_what_fails_afterwards_spends_budget() {
    let runtime = current_thread();
    let (mut sender, receiver) = runtime.block_on(async { pipe() }).unwrap();
    runtime.block_on(async { sender.write_all(b"a").await.and(sender.shutdown().await) }).unwrap();
    assert_eq!(completions_in_one_poll(|| poll_once(sender.write(b"a")).is_ready()), 128);
    assert_eq!(completions_in_one_poll(|| poll_once(sender.writable()).is_ready()), 128);
    let mut reader = File::from(receiver.into_blocking_fd().unwrap());
    assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 1);
}
