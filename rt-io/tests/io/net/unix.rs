use std::io::ErrorKind::{InvalidInput, NotFound};
use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::net::unix::Permissions;
use rt_io::net::{UnixDatagram, UnixListener, UnixSocket, UnixStream};
use socket2::{MsgHdr, SockRef};

use crate::probes::*;

#[test]
fn a_listener_tells_its_peers_address_and_credentials() {
    everywhere(async || {
        let folder = tempfile::tempdir()?;
        let (path, own) = (folder.path().join("server"), folder.path().join("client"));
        assert_fails(UnixStream::connect(&path).await, NotFound);
        let listener = UnixListener::bind(&path)?;
        let client = UnixStream::connect(&path).await?;
        assert_eq!(client.peer_addr()?.as_pathname(), Some(&*path));
        let (server, peer) = listener.accept().await?;
        assert!(peer.is_unnamed());
        let (cred, owner) = (server.peer_cred()?, path.metadata()?);
        assert_eq!((cred.uid(), cred.gid()), (owner.uid(), owner.gid()));
        assert_eq!(cred.pid(), Some(std::process::id() as i32));

        let named = UnixSocket::new_stream()?;
        named.bind(&own)?;
        let _client = named.connect(&path).await?;
        assert_eq!(listener.accept().await?.1.as_pathname(), Some(&*own));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_leading_nul_makes_an_abstract_name() {
    everywhere(async || {
        let name = format!("rt-io-test-{}", fastrand::u64(..));
        let listener = UnixListener::bind(format!("\0{name}"))?;
        let addr = listener.local_addr()?;
        assert_eq!(addr.as_abstract_name(), Some(name.as_bytes()));
        let client = UnixStream::connect_addr(&addr).await?;
        assert_eq!(client.peer_addr()?.as_abstract_name(), Some(name.as_bytes()));

        let socket = UnixDatagram::bind(format!("\0{name}"))?;
        socket.send_to(b"a", format!("\0{name}")).await?;
        assert_eq!(socket.recv_from(&mut [0]).await?.1.as_abstract_name(), Some(name.as_bytes()));
        Ok(())
    });
}

#[test]
fn datagrams_carry_their_senders_path_or_none() {
    everywhere(async || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("socket");
        let socket = UnixDatagram::bind(&path)?;
        socket.try_send_to(b"a", &path)?;
        assert_eq!(socket.recv_from(&mut [0]).await?.1.as_pathname(), Some(&*path));
        let stranger = UnixDatagram::unbound()?;
        stranger.connect(&path)?;
        stranger.send(b"b").await?;
        assert!(socket.recv_from(&mut [0]).await?.1.is_unnamed());
        Ok(())
    });
}

#[test]
fn bad_paths_and_wrong_kinds_are_refused() {
    everywhere(async || {
        let folder = tempfile::tempdir()?;
        for name in ["a\0b".to_owned(), "a".repeat(200)] {
            assert_fails(UnixListener::bind(folder.path().join(name)), InvalidInput);
        }
        let errors = [
            UnixSocket::new_datagram()?.listen(1).unwrap_err(),
            UnixSocket::new_datagram()?.connect(folder.path()).await.unwrap_err(),
            UnixSocket::new_stream()?.datagram().unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.to_string().contains("cannot be called on a")));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn permissions_are_set_before_bind() {
    let (folder, socket) = (tempfile::tempdir().unwrap(), UnixSocket::new_stream().unwrap());
    let path = folder.path().join("socket");
    socket.set_permissions(Permissions::from_mode(0o600)).unwrap();
    socket.bind(&path).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(socket.set_permissions(Permissions::from_mode(0o400)).is_err());
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_read_does_not_hide_what_follows_a_passed_descriptor() {
    #[repr(C)]
    struct Rights(libc::cmsghdr, [libc::c_int; 2]);

    everywhere(async || {
        let (mut a, mut b) = UnixStream::pair()?;
        let file = tempfile::tempfile()?;
        // SAFETY: it is plain integers.
        let mut header: libc::cmsghdr = unsafe { std::mem::zeroed() };
        (header.cmsg_level, header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        header.cmsg_len = size_of::<Rights>() as _;
        // SAFETY: it is plain integers, with no padding.
        let control: [u8; size_of::<Rights>()] =
            unsafe { std::mem::transmute(Rights(header, [file.as_raw_fd(); 2])) };
        let bytes = [IoSlice::new(b"ab")];
        SockRef::from(&a).sendmsg(&MsgHdr::new().with_buffers(&bytes).with_control(&control), 0)?;
        a.write_all(b"c").await?;
        b.readable().await?;
        assert_eq!((b.read(&mut [0; 8]).await?, b.read(&mut [0; 8]).await?), (2, 1));
        Ok(())
    });
}
