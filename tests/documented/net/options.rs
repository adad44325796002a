//! Socket options: their defaults, and that what is set is read back.

use std::io::Result;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, UdpSocket};

use crate::probes::*;

macro_rules! round_trips {
    ($socket:expr; $($set:ident, $get:ident: $value:expr;)*) => {$(
        assert_ne!($socket.$get()?, $value, stringify!($get));
        $socket.$set($value)?;
        assert_eq!($socket.$get()?, $value, stringify!($get));
    )*};
}

#[test]
#[expect(deprecated)]
fn a_tcp_socket_takes_options_with_no_runtime() -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    round_trips! { socket;
        set_keepalive, keepalive: true;
        set_reuseaddr, reuseaddr: true;
        set_nodelay, nodelay: true;
        set_linger, linger: Some(Duration::from_secs(1));
    }
    #[cfg(unix)]
    round_trips! { socket;
        set_reuseport, reuseport: true;
        set_tos_v4, tos_v4: 0x10;
    }
    #[cfg(unix)]
    assert!(is_nonblocking(&socket));
    socket.set_zero_linger()?;
    assert_eq!(socket.linger()?, Some(Duration::ZERO));
    assert!(socket.take_error()?.is_none());
    socket.set_send_buffer_size(20_000).and(socket.set_recv_buffer_size(30_000))?;
    let sizes =
        [20_000, 30_000].map(|size| if cfg!(target_os = "linux") { 2 * size } else { size });
    assert_eq!([socket.send_buffer_size()?, socket.recv_buffer_size()?], sizes);
    Ok(())
}

#[tokio::test]
#[expect(deprecated)]
async fn streams_and_listeners_take_options() -> Result<()> {
    let ((stream, _peer), listener) = (tcp_pair().await?, TcpListener::bind(ANY_PORT).await?);
    round_trips! { stream;
        set_nodelay, nodelay: true;
        set_ttl, ttl: 9;
        set_linger, linger: Some(Duration::from_secs(1));
    }
    #[cfg(target_os = "linux")]
    round_trips!(stream; set_quickack, quickack: false;);
    round_trips!(listener; set_ttl, ttl: 9;);
    Ok(())
}

#[tokio::test]
async fn a_udp_socket_takes_options() -> Result<()> {
    let socket = UdpSocket::bind(ANY_PORT).await?;
    assert_eq!(socket.multicast_ttl_v4()?, 1);
    round_trips! { socket;
        set_broadcast, broadcast: true;
        set_multicast_loop_v4, multicast_loop_v4: false;
        set_multicast_ttl_v4, multicast_ttl_v4: 0;
        set_ttl, ttl: 9;
    }
    #[cfg(unix)]
    round_trips!(socket; set_tos_v4, tos_v4: 0x10;);
    let (group, interface) = (Ipv4Addr::new(239, 255, 0, 1), Ipv4Addr::LOCALHOST);
    assert!(socket.join_multicast_v4(interface, interface).is_err());
    socket.join_multicast_v4(group, interface).and(socket.leave_multicast_v4(group, interface))?;
    assert!(socket.leave_multicast_v4(group, interface).is_err());
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[cfg_attr(rt_qemu, ignore = "QEMU does not pass the option on")]
async fn a_socket_can_be_bound_to_an_interface() -> Result<()> {
    let (tcp, udp) = (TcpSocket::new_v4()?, UdpSocket::bind(ANY_PORT).await?);
    assert_eq!((tcp.device()?, udp.device()?), (None, None));
    tcp.bind_device(Some(b"lo")).and(udp.bind_device(Some(b"lo")))?;
    assert_eq!([tcp.device()?.unwrap(), udp.device()?.unwrap()], [b"lo"; 2]);
    Ok(())
}

#[tokio::test]
async fn ipv6_sockets_take_options_where_there_is_ipv6() -> Result<()> {
    if let Err(error) = std::net::UdpSocket::bind("[::1]:0") {
        assert_fails(UdpSocket::bind("[::1]:0").await, error.kind());
        return Ok(());
    }
    let (tcp, udp) = (TcpSocket::new_v6()?, UdpSocket::bind("[::1]:0").await?);
    assert!(tcp.bind("[::1]:0".parse().unwrap()).and(tcp.local_addr())?.is_ipv6());
    #[cfg(unix)]
    round_trips!(tcp; set_tclass_v6, tclass_v6: 0x20;);
    #[cfg(unix)]
    round_trips!(udp; set_tclass_v6, tclass_v6: 0x20;);
    round_trips! { udp;
        set_multicast_loop_v6, multicast_loop_v6: false;
    }
    let (group, loopback) = ("ff01::123".parse().unwrap(), 1);
    udp.join_multicast_v6(&group, loopback).and(udp.leave_multicast_v6(&group, loopback))?;
    assert!(udp.leave_multicast_v6(&group, loopback).is_err());
    Ok(())
}
