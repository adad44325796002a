//! Tests that change the whole process. Each runs alone, in a copy of this program.

use std::io::ErrorKind::BrokenPipe;
use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;

use rt_core::JoinSet;
use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::{TcpListener, UnixDatagram};

use crate::isolation::*;
use crate::probes::*;

#[test]
fn no_write_raises_sigpipe() {
    macro_rules! write_in_every_way {
        ($pair:expr) => {
            let (mut stream, _peer) = $pair.await?;
            let slices = [IoSlice::new(b"a"), IoSlice::new(b"b")];
            stream.shutdown().await?;
            assert_fails(stream.write(b"a").await, BrokenPipe);
            assert_fails(stream.write_vectored(&slices).await, BrokenPipe);
            assert_fails(stream.try_write(b"a"), BrokenPipe);
            assert_fails(stream.try_write_vectored(&slices), BrokenPipe);
            assert_fails(stream.split().1.write_vectored(&slices).await, BrokenPipe);
            assert_fails(stream.into_split().1.write_vectored(&slices).await, BrokenPipe);
        };
    }
    alone(|| {
        // SAFETY: this only restores the default, which a C program has: death by the signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        everywhere(async || {
            write_in_every_way!(tcp_pair());
            write_in_every_way!(unix_pair());
            let (socket, _peer) = UnixDatagram::pair()?;
            socket.shutdown(std::net::Shutdown::Write)?;
            assert_fails(socket.send(b"a").await, BrokenPipe);
            Ok(())
        });
    });
}

#[test]
fn a_listener_survives_running_out_of_descriptors() {
    alone(|| {
        limit_descriptors(64);
        for runtime in [current_thread(), workers(4)] {
            let listener = Arc::new(runtime.block_on(TcpListener::bind(ANY_PORT)).unwrap());
            let connect = |_| std::net::TcpStream::connect(listener.local_addr()?);
            let clients: Vec<_> = (0..8).map(connect).map(Result::unwrap).collect();
            let mut ballast = ballast();
            let accept = || {
                let listener = Arc::clone(&listener);
                runtime.block_on(runtime.spawn(async move { listener.accept().await })).unwrap()
            };
            // Each is accepted with the very last descriptor, and with no new event.
            let mut accepted = Vec::new();
            for client in &clients {
                assert_eq!(accept().unwrap_err().raw_os_error(), Some(libc::EMFILE));
                ballast.pop();
                let (stream, peer) = accept().unwrap();
                assert_eq!(peer, client.local_addr().unwrap());
                accepted.push(stream);
            }
        }
    });
}

#[test]
fn many_connections_are_served_and_leave_nothing_open() {
    serve_connections(500);
}

#[test]
#[ignore = "scale"]
fn at_the_scale_of_ten_thousand_connections_nothing_is_left_open() {
    serve_connections(10_000);
}

fn serve_connections(count: u16) {
    /// All are open before any speaks.
    fn clients(count: u16, addr: &str) -> io::Result<()> {
        let connect = |_| std::net::TcpStream::connect(addr);
        let streams = (0..count).map(connect).collect::<io::Result<Vec<_>>>()?;
        for (number, mut stream) in (0u16..).zip(&streams) {
            stream.write_all(&number.to_be_bytes())?;
        }
        for (number, mut stream) in (0u16..).zip(&streams) {
            let mut answer = [0; 2];
            stream.read_exact(&mut answer)?;
            assert_eq!(answer, (!number).to_be_bytes());
            // Leaves no port in TIME_WAIT.
            socket2::SockRef::from(stream).set_linger(Some(std::time::Duration::ZERO))?;
        }
        Ok(())
    }

    async fn serve(count: u16, listener: TcpListener) -> io::Result<()> {
        let mut tasks = JoinSet::new();
        for _ in 0..count {
            let (mut stream, _) = listener.accept().await?;
            tasks.spawn(async move {
                let number = stream.read_u16().await.unwrap();
                stream.write_u16(!number).await.unwrap();
                stream
            });
        }
        let streams = tasks.join_all().await;
        assert!(open_descriptors() > streams.len());
        Ok(())
    }

    alone(|| {
        limit_descriptors(u64::from(count) + 100);
        if let Some(addr) = std::env::var(ROLE).unwrap().strip_prefix("clients of ") {
            return clients(count, addr).unwrap();
        }
        let (before, runtime) = (open_descriptors(), workers(2));
        let listener = runtime.block_on(TcpListener::bind(ANY_PORT)).unwrap();
        let role = format!("clients of {}", listener.local_addr().unwrap());
        let server = runtime.spawn(serve(count, listener));
        assert_passes(&mut copy(&role));
        runtime.block_on(server).unwrap().unwrap();
        drop(runtime);
        assert_eq!(open_descriptors(), before);
    });
}

#[test]
fn making_a_socket_outside_a_runtime_panics_at_the_callers_line() {
    alone(|| {
        let (sender, sites) = std::sync::mpsc::channel();
        std::panic::set_hook(Box::new(move |panic| {
            sender.send(panic.location().unwrap().file().to_owned()).unwrap();
        }));
        let misuses: [fn(); 5] = [
            || drop(TcpListener::from_std(std::net::TcpListener::bind(ANY_PORT).unwrap())),
            || {
                drop(rt_io::net::TcpSocket::new_v4().and_then(|socket| {
                    socket.bind(ANY_PORT.parse().unwrap())?;
                    socket.listen(1)
                }))
            },
            || drop(rt_io::net::UnixStream::pair()),
            || drop(UnixDatagram::unbound()),
            || drop(rt_io::net::unix::pipe::pipe()),
        ];
        misuses.into_iter().for_each(|misuse| drop(std::panic::catch_unwind(misuse)));
        drop(std::panic::take_hook());
        assert_eq!(Vec::from_iter(sites), [file!(); 5]);
    });
}
