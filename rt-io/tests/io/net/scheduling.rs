//! Sockets under the budget, the rescue, other runtimes and shutdown.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::time::Duration;

use futures::executor::block_on;
use rt_core::{is_rt_shutdown_err, spawn, yield_now};
use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::{TcpListener, UdpSocket};

use crate::probes::*;

/// How many times `operation` completes within one poll, up to 1,000.
async fn completions(mut operation: impl AsyncFnMut()) -> u32 {
    // Waiting ends the rationing that follows a spent budget.
    yield_now().await;
    spawn(async {}).await.unwrap();
    yield_now().await;
    let count = Cell::new(0);
    let mut repeat = pin!(async {
        while count.get() < 1000 {
            operation().await;
            count.update(|count| count + 1);
        }
    });
    let _ = poll_fn(|cx| Poll::Ready(repeat.as_mut().poll(cx))).await;
    count.get()
}

#[test]
fn each_operation_that_completes_costs_one_and_try_calls_are_free() {
    let test = async {
        let ((mut a, mut b), udp) = (tcp_pair().await?, UdpSocket::bind(ANY_PORT).await?);
        let own = udp.local_addr()?;
        a.write_all(&[0; 2000]).await?;
        b.readable().await?;
        assert_eq!(completions(async || assert_eq!(b.read_u8().await.unwrap(), 0)).await, 128);
        assert_eq!(completions(async || b.readable().await.unwrap()).await, 128);
        assert_eq!(completions(async || assert!(b.peek(&mut [0]).await.is_ok())).await, 128);
        assert_eq!(completions(async || a.write_u8(0).await.unwrap()).await, 128);
        assert_eq!(completions(async || assert!(udp.send_to(b"", own).await.is_ok())).await, 128);
        assert_eq!(completions(async || assert!(b.try_read(&mut [0]).is_ok())).await, 1000);
        a.shutdown().await?;
        assert_eq!(completions(async || assert!(a.write_u8(0).await.is_err())).await, 128);
        io::Result::Ok(())
    };
    current_thread().block_on(test).unwrap();
}

#[test]
fn a_socket_that_is_always_ready_starves_no_task_timer_or_socket() {
    for runtime in [current_thread(), workers(1)] {
        let test = async {
            let (mut ended, _) = tcp_pair().await?;
            let hog = spawn(async move { while ended.read(&mut [0]).await.is_ok() {} });
            rt_time::sleep(Duration::from_millis(2)).await;
            spawn(tcp_pair()).await??;
            assert!(!hog.is_finished());
            io::Result::Ok(())
        };
        runtime.block_on(test).unwrap();
    }
}

#[test]
fn a_stuck_workers_listener_and_connections_are_served() {
    for _ in 0..10 {
        let test = async {
            let listener = TcpListener::bind(ANY_PORT).await?;
            let (addr, waits) = (listener.local_addr()?, Arc::new(AtomicBool::new(false)));
            let ((signal, signals), waiting) = (mpsc::channel(), Arc::clone(&waits));
            spawn(async move {
                waiting.store(true, SeqCst);
                let (mut stream, _) = listener.accept().await.unwrap();
                signal.send(stream.read_u8().await.unwrap())
            });
            while !waits.load(SeqCst) {
                yield_now().await;
            }
            let mut client = std::net::TcpStream::connect(addr)?;
            client.write_all(&[8])?;
            io::Result::Ok(signals.recv().unwrap())
        };
        let runtime = workers(2);
        assert_eq!(runtime.block_on(runtime.spawn(test)).unwrap().unwrap(), 8);
    }
}

#[test]
fn a_socket_works_from_another_runtime_and_from_none() {
    let (home, away) = (workers(2), current_thread());
    let listener = home.block_on(TcpListener::bind(ANY_PORT)).unwrap();
    let addr = listener.local_addr().unwrap();
    let client = home.spawn(async move {
        let mut stream = rt_io::net::TcpStream::connect(addr).await?;
        let byte = stream.read_u8().await?;
        stream.write_u8(byte + 1).await
    });
    let (mut server, _) = block_on(listener.accept()).unwrap();
    block_on(server.write_u8(1)).unwrap();
    assert_eq!(away.block_on(server.read_u8()).unwrap(), 2);
    block_on(client).unwrap().unwrap();
}

#[test]
fn shutdown_fails_a_blocking_jobs_pending_and_new_operations() {
    for runtime in [current_thread(), workers(2)] {
        let (mut stream, _peer) = runtime.block_on(tcp_pair()).unwrap();
        let ((signal, signals), handle) = (mpsc::channel(), runtime.handle().clone());
        let job = runtime.spawn_blocking(move || {
            let pending = {
                let mut read = pin!(stream.read_u8());
                Probe::pending(read.as_mut());
                signal.send(()).unwrap();
                handle.block_on(read).unwrap_err()
            };
            [
                pending,
                handle.block_on(stream.write_u8(0)).unwrap_err(),
                handle.block_on(stream.writable()).unwrap_err(),
                stream.try_write(b"a").unwrap_err(),
                handle.block_on(UdpSocket::bind(ANY_PORT)).unwrap_err(),
            ]
        });
        signals.recv().unwrap();
        drop(runtime);
        assert!(block_on(job).unwrap().iter().all(is_rt_shutdown_err));
    }
}

#[test]
fn shutdown_closes_tasks_sockets_and_wakes_those_that_outlive_it() {
    for runtime in [current_thread(), workers(2)] {
        let (mut ours, theirs) = runtime.block_on(tcp_pair()).unwrap();
        let listener = runtime.block_on(TcpListener::bind(ANY_PORT)).unwrap();
        let mut theirs = theirs.into_std().unwrap();
        theirs.set_nonblocking(false).unwrap();
        runtime.spawn(async move { ours.read_u8().await });
        let mut accept = pin!(listener.accept());
        let probe = Probe::pending(accept.as_mut());
        drop(runtime);
        assert!(probe.is_woken() && is_rt_shutdown_err(&block_on(accept).unwrap_err()));
        assert_eq!(io::Read::read(&mut theirs, &mut [0]).unwrap(), 0);
    }
}
