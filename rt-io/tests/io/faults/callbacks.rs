//! Wakers that panic, and I/O from a thread-local's destructor.

use std::cell::Cell;
use std::io::Result;
use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use rt_core::Handle;
use rt_io::fs::File;
use rt_io::io::{AsyncReadExt, AsyncWriteExt, duplex, split};
use rt_io::net::UdpSocket;
use rt_io::process::Command;
use rt_io::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::probes::*;

/// Polls `future`, which must wait, with a waker that panics when it is woken.
fn wait_with_a_bomb(future: Pin<&mut impl Future>) {
    struct Bomb;
    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            resume_unwind(Box::new("planted"));
        }
    }
    assert!(future.poll(&mut Context::from_waker(&Waker::from(Arc::new(Bomb)))).is_pending());
}

#[test]
fn a_wakers_panic_at_one_end_of_a_duplex_does_not_reach_the_other() {
    let (mut near, mut far) = duplex(1);
    wait_with_a_bomb(pin!(far.read_u8()));
    assert!(matches!(poll_once(near.write(b"a")), Poll::Ready(Ok(1))));
    wait_with_a_bomb(pin!(near.write_u8(0)));
    assert!(matches!(poll_once(far.read_u8()), Poll::Ready(Ok(b'a'))));

    block_on(far.write_u8(0)).unwrap();
    wait_with_a_bomb(pin!(far.write_u8(0)));
    let reader = Probe::pending(pin!(far.read_u8()));
    drop(near);
    assert!(reader.is_woken());
}

#[test]
fn a_wakers_panic_in_one_half_of_a_file_does_not_strand_the_other() {
    for runtime in with_one_pool_thread() {
        for writer_first in [false, true] {
            runtime.block_on(async {
                let (mut reader, mut writer) = split(File::from(tempfile::tempfile().unwrap()));
                let held = hold_pool();
                let (mut read, mut write) = (pin!(reader.read_u8()), pin!(writer.write_u8(0)));
                wait_with_a_bomb(read.as_mut());
                let probe = Probe::pending(write.as_mut());
                if writer_first {
                    wait_with_a_bomb(read.as_mut());
                }
                drop(held);
                eventually(|| probe.is_woken());
                write.await.unwrap();
            });
        }
    }
}

#[test]
fn a_wakers_panic_strands_no_other_waiter_for_a_socket_or_a_signal() {
    alone(|| {
        everywhere(async || {
            let socket = UdpSocket::bind(ANY_PORT).await?;
            let mut waits = [(); 2].map(|()| Box::pin(socket.readable()));
            wait_with_a_bomb(waits[0].as_mut());
            let probe = Probe::pending(waits[1].as_mut());
            socket.send_to(b"", socket.local_addr()?).await?;
            probe.woken().await;

            let [mut first, mut second] = [(); 2].map(|()| signal(SignalKind::hangup()).unwrap());
            wait_with_a_bomb(pin!(first.recv()));
            let probe = Probe::pending(pin!(second.recv()));
            raise(libc::SIGHUP);
            eventually(|| probe.is_woken());
            Ok(())
        });
    });
}

#[test]
fn everything_can_be_used_and_dropped_in_a_thread_locals_destructor() {
    struct Farewell(Handle, mpsc::Sender<Result<()>>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.1.send(self.0.block_on(use_and_drop())).unwrap();
        }
    }
    async fn use_and_drop() -> Result<()> {
        let (mut client, mut server) = tcp_pair().await?;
        client.write_u8(0).await.and(server.read_u8().await)?;
        let mut file = File::from(tempfile::tempfile()?);
        file.write_u8(0).await.and(file.flush().await)?;
        drop(lingering(true));
        Command::new("true").status().await.map(drop)
    }
    thread_local!(static LAST: Cell<Option<Farewell>> = const { Cell::new(None) });

    let (runtime, (report, reports)) = (workers(1), mpsc::channel());
    let handle = runtime.handle().clone();
    std::thread::spawn(move || {
        // Destructors run in reverse order of first use, so any of the runtime's are over by then.
        LAST.set(Some(Farewell(handle.clone(), report)));
        handle.block_on(use_and_drop()).unwrap();
    });
    reports.recv().unwrap().unwrap();
}
