use std::future::poll_fn;
use std::io::ErrorKind::WouldBlock;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::pin::pin;

use rt_io::io::unix::AsyncFd;
use rt_io::io::{Interest, Ready};

use crate::probes::*;

pub(super) fn register<T: AsFd + AsRawFd>(owner: T, interest: Interest) -> AsyncFd<T> {
    // SAFETY: the tests never replace an owner.
    unsafe { AsyncFd::register_with_interest(owner, interest) }.unwrap()
}

fn pair() -> (AsyncFd<UnixStream>, UnixStream) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    (register(ours, Interest::READABLE | Interest::WRITABLE), theirs)
}

/// On one thread, where no event can arrive late.
#[test]
fn readiness_lasts_until_an_operation_blocks() {
    let test = async {
        let (mut fd, mut peer) = pair();
        assert_fails(fd.try_io::<()>(Interest::READABLE, |_| panic!("not ready")), WouldBlock);
        let probe = Probe::pending(pin!(poll_fn(|cx| fd.poll_read_ready(cx))));
        peer.write_all(b"a")?;
        probe.woken().await;
        fd.readable().await?.retain_ready();
        let mut guard = fd.readable_mut().await?;
        assert_eq!(guard.try_io(|fd| fd.get_mut().read(&mut [0; 8])).unwrap()?, 1);
        assert_eq!(guard.ready(), Ready::READABLE);
        assert!(guard.try_io(|fd| fd.get_mut().read(&mut [0; 8])).is_err());
        assert_eq!(guard.ready(), Ready::EMPTY);
        Probe::pending(pin!(fd.readable()));
        peer.write_all(b"bc")?;
        assert_eq!(fd.async_io_mut(Interest::READABLE, |io| io.read(&mut [0; 8])).await?, 2);
        std::io::Result::Ok(())
    };
    current_thread().block_on(test).unwrap();
}

#[test]
fn a_guard_clears_only_what_it_is_told_to() {
    everywhere(async || {
        let (fd, mut peer) = pair();
        peer.write_all(b"a")?;
        fd.readable().await?.retain_ready();
        let mut guard = fd.ready(Interest::READABLE | Interest::WRITABLE).await?;
        assert_eq!(guard.ready(), Ready::READABLE | Ready::WRITABLE);
        guard.clear_ready_matching(Ready::READABLE);
        assert_eq!(guard.ready(), Ready::WRITABLE);
        assert_eq!(fd.writable().await?.ready(), Ready::WRITABLE);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_guard_clears_neither_a_later_event_nor_a_hang_up_that_still_holds() {
    everywhere(async || {
        let (fd, mut peer) = pair();
        peer.write_all(b"a")?;
        let mut old = fd.readable().await?;
        fd.readable().await?.clear_ready();
        peer.write_all(b"b")?;
        fd.readable().await?.retain_ready();
        old.clear_ready();
        fd.readable().await?.clear_ready();
        drop(peer);
        while !fd.readable().await?.ready().is_read_closed() {}
        fd.readable().await?.clear_ready();
        assert!(fd.readable().await?.ready().is_read_closed());
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn errors_and_urgent_data_can_be_waited_for() {
    everywhere(async || {
        let socket = std::net::UdpSocket::bind(ANY_PORT)?;
        let _deaf = refuse(&socket)?;
        let fd = register(socket, Interest::ERROR);
        fd.get_ref().send(b"a")?;
        assert_eq!(fd.ready(Interest::ERROR).await?.ready(), Ready::ERROR);

        let (client, server) = tcp_pair().await?;
        let fd = register(server.into_std()?, Interest::PRIORITY);
        Probe::pending(pin!(fd.ready(Interest::PRIORITY)));
        socket2::SockRef::from(&client).send_out_of_band(b"!")?;
        assert_eq!(fd.ready(Interest::PRIORITY).await?.ready(), Ready::PRIORITY);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_refused_descriptor_is_given_back_and_a_released_one_can_register_again() {
    everywhere(async || {
        let file = tempfile::tempfile()?;
        let number = file.as_raw_fd();
        // SAFETY: a file owns its descriptor.
        let (file, error) = unsafe { AsyncFd::register(file) }.unwrap_err().into_parts();
        assert_eq!((file.as_raw_fd(), error.raw_os_error()), (number, Some(libc::EPERM)));

        let (fd, _peer) = pair();
        let fd = register(fd.into_inner(), Interest::WRITABLE);
        assert!(fd.writable().await?.ready().is_writable());
        Ok(())
    });
}
