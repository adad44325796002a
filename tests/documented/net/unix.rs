//! Unix listeners, addresses, credentials and permissions.

use std::future::poll_fn;
use std::io::ErrorKind::{AddrInUse, ConnectionRefused, InvalidInput, NotFound, Other};
use std::io::Result;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net;

use tokio::net::unix::*;
use tokio::net::{UnixDatagram, UnixListener, UnixSocket, UnixStream};

use crate::probes::*;

#[tokio::test]
async fn a_listener_accepts_at_a_path_that_outlives_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [path, own] = &["server", "client"].map(|name| folder.path().join(name));
    assert_fails(UnixStream::connect(path).await, NotFound);
    let std = UnixListener::bind(path)?.into_std()?;
    assert!(is_nonblocking(&std));
    let listener = UnixListener::try_from(std)?;
    assert!(poll_once(listener.accept()).is_pending() && listener.take_error()?.is_none());

    let client = UnixStream::connect(path).await?;
    let (server, peer) = listener.accept().await?;
    assert!(poll_once(server.readable()).is_ready() && poll_once(server.writable()).is_ready());
    assert!(peer.is_unnamed() && client.local_addr()?.is_unnamed());
    assert_eq!(client.peer_addr()?.as_pathname(), Some(&**path));

    let named = UnixSocket::new_stream()?;
    named.bind(own)?;
    let _client = named.connect(path).await?;
    assert_eq!(poll_fn(|cx| listener.poll_accept(cx)).await?.1.as_pathname(), Some(&**own));
    drop(listener);
    assert_fails(UnixListener::bind(path), AddrInUse);
    assert_fails(UnixStream::connect(path).await, ConnectionRefused);
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn an_abstract_name_comes_from_a_leading_nul_or_from_std() -> Result<()> {
    let name = format!("rt-documented-{}", std::process::id());
    let std = net::SocketAddr::from_abstract_name(&name)?;
    let addr = SocketAddr::from(std.clone());
    assert!(addr.as_pathname().is_none() && !addr.is_unnamed());
    assert_eq!(format!("{addr:?}"), format!("{std:?}"));
    for by_path in [true, false] {
        let path = format!("\0{name}");
        let listener =
            if by_path { UnixListener::bind(&path) } else { UnixListener::bind_addr(&addr) }?;
        for client in [UnixStream::connect(&path).await?, UnixStream::connect_addr(&addr).await?] {
            assert_eq!(client.peer_addr()?.as_abstract_name(), Some(name.as_bytes()));
        }
        let back = net::SocketAddr::from(listener.local_addr()?);
        assert_eq!(back.as_abstract_name(), Some(name.as_bytes()));
    }
    Ok(())
}

#[tokio::test]
async fn a_path_that_is_too_long_or_holds_a_nul_is_invalid() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for path in ["a\0b".to_owned(), "a".repeat(200)].map(|name| folder.path().join(name)) {
        assert_fails(UnixListener::bind(&path), InvalidInput);
        assert_fails(UnixStream::connect(&path).await, InvalidInput);
        assert_fails(UnixDatagram::bind(&path), InvalidInput);
        assert_fails(UnixDatagram::unbound()?.send_to(b"a", &path).await, InvalidInput);
    }
    Ok(())
}

#[tokio::test]
async fn a_pair_starts_writable_and_knows_who_made_it() -> Result<()> {
    let ((a, b), owner) = (UnixStream::pair()?, tempfile::tempfile()?.metadata()?);
    assert!(poll_once(b.writable()).is_ready() && poll_once(b.readable()).is_pending());
    let cred = a.peer_cred()?;
    assert_eq!((cred, cred.uid(), cred.gid()), (b.peer_cred()?, owner.uid(), owner.gid()));
    assert_eq!(cred.pid(), Some(std::process::id() as i32));
    Ok(())
}

#[tokio::test]
async fn a_socket_becomes_only_what_suits_its_kind() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [stream_path, datagram_path] = &["a", "b"].map(|name| folder.path().join(name));
    assert_fails(UnixSocket::new_datagram()?.listen(1), Other);
    assert_fails(UnixSocket::new_datagram()?.connect(stream_path).await, Other);
    assert_fails(UnixSocket::new_stream()?.datagram(), Other);

    let (stream, datagram) = (UnixSocket::new_stream()?, UnixSocket::new_datagram()?);
    stream.bind(stream_path).and(datagram.bind(datagram_path))?;
    assert_eq!(stream.listen(u32::MAX)?.local_addr()?.as_pathname(), Some(&**stream_path));
    assert_eq!(datagram.datagram()?.send_to(b"a", datagram_path).await?, 1);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn permissions_reach_the_file_if_they_are_set_before_bind() -> Result<()> {
    let (folder, socket) = (tempfile::tempdir()?, UnixSocket::new_stream()?);
    let (path, permissions) = (folder.path().join("socket"), Permissions::from_mode(0o600));
    socket.set_permissions(permissions).and(socket.bind(&path))?;
    assert_eq!(path.metadata()?.permissions().mode() & 0o777, permissions.mode());
    assert_fails(socket.set_permissions(permissions), Other);
    Ok(())
}
