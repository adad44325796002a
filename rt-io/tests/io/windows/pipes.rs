//! A pipe as a `File`, and named pipes under the runtime's promises.

use std::io::{ErrorKind, PipeWriter, Read, Result, Write};
use std::os::windows::io::OwnedHandle;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rt_core::{is_rt_shutdown_err, spawn};
use rt_io::fs::File;
use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::windows::named_pipe::*;

use crate::probes::*;

fn new_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!(r"\\.\pipe\rt-io-{}-{}", std::process::id(), COUNT.fetch_add(1, SeqCst))
}

async fn pair() -> Result<(NamedPipeServer, NamedPipeClient)> {
    let name = new_name();
    let (server, client) = (ServerOptions::new().create(&name)?, ClientOptions::new().open(&name)?);
    server.connect().await.map(|()| (server, client))
}

fn anonymous() -> (File, PipeWriter) {
    let (reader, writer) = std::io::pipe().unwrap();
    (OwnedHandle::from(reader).into(), writer)
}

#[test]
fn a_dropped_read_of_a_file_holds_up_no_other_call_and_loses_nothing() {
    let ((mut file, mut far), runtime) = (anonymous(), current_thread());
    runtime.block_on(async {
        // The cancellation meets the read at every stage, from queued to waiting.
        for byte in 0..200 {
            assert!(poll_once(file.read_u8()).is_pending());
            (0..byte).for_each(|_| std::thread::yield_now());
            file = file.into_std().await.into();
            far.write_all(&[byte]).unwrap();
            assert_eq!(file.read_u8().await.unwrap(), byte);
        }
        drop(far);
        assert_eq!(file.read(&mut [0]).await.unwrap(), 0);
    });
}

#[test]
fn what_a_dropped_read_took_from_a_pipe_outlasts_another_call() {
    let ((mut file, mut far), runtime) = (anonymous(), current_thread());
    far.write_all(b"ab").unwrap();
    drop(far);
    runtime.block_on(async {
        let first = poll_once(file.read_u8());
        eventually(|| rt_core::driver::blocking_pool(runtime.handle()).is_idle());
        let (_clone, mut rest) = (file.try_clone().await.unwrap(), String::new());
        file.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, if first.is_ready() { "b" } else { "ab" });
    });
}

#[test]
fn a_waiting_read_ends_with_its_file_or_its_runtime() {
    for runtime in both_flavours() {
        let [(mut dropped, mut its_far), (mut kept, mut far)] = [anonymous(), anonymous()];
        runtime.block_on(async {
            assert!(poll_once(dropped.read_u8()).is_pending());
            drop(dropped);
            eventually(|| rt_core::driver::blocking_pool(runtime.handle()).is_idle());
            assert_fails(its_far.write(b"a"), ErrorKind::BrokenPipe);
            assert!(poll_once(kept.read_u8()).is_pending());
        });
        drop(runtime);
        far.write_all(b"a").unwrap();
        let next = current_thread().block_on(async {
            match kept.read_u8().await {
                Err(error) if is_rt_shutdown_err(&error) => kept.read_u8().await,
                result => result,
            }
        });
        assert_eq!(next.unwrap(), b'a');
    }
}

#[test]
fn a_drop_does_not_wait_for_a_pipe_and_the_write_goes_on() {
    let ((mut far, near), sent, mut got) = (std::io::pipe().unwrap(), vec![7; 2 << 20], Vec::new());
    let runtime = current_thread();
    runtime.block_on(File::from(OwnedHandle::from(near)).write_all(&sent)).unwrap();
    far.read_to_end(&mut got).unwrap();
    assert!(got == sent);
}

#[test]
fn an_empty_message_is_not_the_end_of_a_file_and_a_long_one_comes_in_parts() {
    everywhere(async || {
        let name = new_name();
        let server = ServerOptions::new().pipe_mode(PipeMode::Message).create(&name)?;
        let mut file = File::open(&name).await?;
        server.connect().await?;
        for message in [&b""[..], b"abc"] {
            let sent = || server.try_write(message);
            server.async_io(rt_io::io::Interest::WRITABLE, sent).await?;
        }
        assert_eq!((file.read_u16().await?, file.read_u8().await?), (0x6162, b'c'));
        Ok(())
    });
}

#[test]
fn a_named_pipe_carries_both_ways_at_once_and_ends_after_a_dropped_write() {
    everywhere(async || {
        let ((server, client), sent) =
            (pair().await?, Vec::from_iter((0..600_000).map(|at| (at % 251) as u8)));
        let len = sent.len() as u64;
        let echo = spawn(async move {
            let (reader, mut writer) = rt_io::io::split(server);
            rt_io::io::copy(&mut reader.take(len), &mut writer).await
        });
        let ((mut reader, mut writer), mut got) = (rt_io::io::split(client), Vec::new());
        let write = async {
            for chunk in sent.chunks(7001) {
                writer.write_all(chunk).await?;
            }
            Ok(())
        };
        futures::future::try_join(write, reader.read_to_end(&mut got)).await?;
        assert!(got == sent && echo.await?? == len);
        Ok(())
    });
}

#[test]
fn a_named_pipe_that_has_ended_starves_no_task() {
    let test = async {
        let (server, mut client) = pair().await?;
        drop(server);
        let hog = spawn(async move { while client.read(&mut [0]).await.is_ok() {} });
        spawn(tcp_pair()).await??;
        assert!(!hog.is_finished());
        Result::Ok(())
    };
    current_thread().block_on(test).unwrap();
}

#[test]
fn shutdown_wakes_and_fails_the_waits_of_a_named_pipe() {
    for runtime in both_flavours() {
        let (_server, mut client) = runtime.block_on(pair()).unwrap();
        let lonely = runtime.block_on(async { ServerOptions::new().create(new_name()) }).unwrap();
        let (mut read, mut connect) = (pin!(client.read_u8()), pin!(lonely.connect()));
        let probes = [Probe::pending(read.as_mut()), Probe::pending(connect.as_mut())];
        drop(runtime);
        assert!(probes.iter().all(|probe| probe.is_woken()));
        let errors = [block_on(read).unwrap_err(), block_on(connect).unwrap_err()];
        assert!(errors.iter().all(is_rt_shutdown_err), "{errors:?}");
    }
}

#[test]
fn a_name_with_a_nul_is_refused_and_not_cut_short() {
    let name = new_name() + "\0more";
    current_thread().block_on(async {
        assert_fails(ServerOptions::new().create(&name), ErrorKind::InvalidInput);
        assert_fails(ClientOptions::new().open(&name), ErrorKind::InvalidInput);
    });
}
