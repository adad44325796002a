//! Misuse panics at the caller's line, and what may cross threads does.

use std::cell::RefCell;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net;
use std::panic::{self, AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::sync::Once;

use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::unix::pipe::{self, Receiver, Sender};
use tokio::net::*;

use crate::probes::*;

/// The file in which `misuse` panics.
fn panic_site<T>(misuse: impl FnOnce() -> T) -> String {
    thread_local!(static SITE: RefCell<Option<String>> = const { RefCell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            SITE.set(info.location().map(|site| site.file().to_owned()));
            report(info);
        }));
    });
    assert!(panic::catch_unwind(AssertUnwindSafe(misuse)).is_err());
    SITE.take().unwrap()
}

#[test]
#[expect(deprecated)]
fn registering_outside_a_runtime_panics_at_the_callers_line() {
    let (folder, stream) = (tempfile::tempdir().unwrap(), || net::UnixStream::pair().unwrap().0);
    let path = |name| folder.path().join(name);
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let udp = std::net::UdpSocket::bind(ANY_PORT).unwrap();
    let (unix, datagram) =
        (net::UnixListener::bind(path("a")).unwrap(), net::UnixDatagram::unbound().unwrap());
    let nonblocking = stream();
    listener.set_nonblocking(true).and(client.set_nonblocking(true)).unwrap();
    udp.set_nonblocking(true).and(unix.set_nonblocking(true)).unwrap();
    datagram.set_nonblocking(true).and(nonblocking.set_nonblocking(true)).unwrap();
    let sites = [
        panic_site(|| TcpListener::from_std(listener)),
        panic_site(|| TcpStream::from_std(client)),
        panic_site(|| UdpSocket::from_std(udp)),
        panic_site(|| UnixListener::from_std(unix)),
        panic_site(|| UnixListener::bind(path("b"))),
        panic_site(|| UnixDatagram::from_std(datagram)),
        panic_site(|| UnixStream::from_std(nonblocking)),
        panic_site(|| AsyncFd::new(stream())),
        panic_site(|| AsyncFd::try_new(stream())),
        panic_site(|| AsyncFd::with_interest(stream(), Interest::READABLE)),
        panic_site(|| AsyncFd::try_with_interest(stream(), Interest::READABLE)),
        // SAFETY: the stream owns its one descriptor.
        panic_site(|| unsafe { AsyncFd::register(stream()) }),
    ];
    assert_eq!(sites, [file!(); 12]);

    // Tokio's location for these is inside itself.
    let end = || OwnedFd::from(std::io::pipe().unwrap().0);
    panic_site(pipe::pipe);
    panic_site(|| Receiver::from_owned_fd(end()));
    panic_site(|| Sender::from_owned_fd_unchecked(end()));
}

#[tokio::test]
async fn a_sender_has_no_descriptor_after_shutdown() {
    let (mut sender, _receiver) = pipe::pipe().unwrap();
    sender.shutdown().await.unwrap();
    let sites = [panic_site(|| sender.as_raw_fd()), panic_site(|| sender.as_fd())];
    // Tokio's location is inside itself.
    assert!(!cfg!(feature = "rt") || sites == [file!(); 2]);
}

#[tokio::test]
async fn types_and_their_futures_can_cross_threads() {
    fn plain<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    plain::<(TcpStream, TcpListener, TcpSocket, UdpSocket, Sender, Receiver)>();
    plain::<(
        UnixStream,
        UnixListener,
        UnixSocket,
        UnixDatagram,
        tcp::OwnedReadHalf,
        unix::OwnedWriteHalf,
    )>();

    fn shared<T: Send + Sync>(future: T) -> T {
        future
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, unbound) = (folder.path().join("none"), UnixDatagram::unbound().unwrap());
    assert!(shared(UnixStream::connect(&path)).await.is_err());
    assert!(shared(unbound.send_to(b"", &path)).await.is_err());
    let listener = shared(TcpListener::bind(ANY_PORT)).await.unwrap();
    let stream = shared(TcpStream::connect(listener.local_addr().unwrap())).await.unwrap();
    shared(listener.accept()).await.and(shared(stream.writable()).await).unwrap();
}
