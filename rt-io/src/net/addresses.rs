//! What can stand for an address.

#![forbid(unsafe_code)]

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use self::sealed::{Query, Sealed};

/// An address, several, or a `"host:port"` to look up. It cannot be implemented outside this crate.
///
/// Text that holds an IP address is parsed on the spot. A name goes to the system's resolver, on the
/// blocking pool.
pub trait ToSocketAddrs: Sealed {}

pub(super) mod sealed {
    use std::net::SocketAddr;

    pub trait Sealed {
        fn query(&self) -> Query;
    }

    #[derive(Debug)]
    pub enum Query {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        /// With no port, the text ends in one.
        Name(String, Option<u16>),
    }
}

macro_rules! addresses {
    ($($($type:ty),+ => |$this:pat_param| $query:expr;)*) => {$($(
        impl ToSocketAddrs for $type {}

        impl Sealed for $type {
            #[inline]
            fn query(&self) -> Query {
                let $this = self;
                $query
            }
        }
    )+)*};
}

addresses! {
    SocketAddr => |&addr| Query::One(addr);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) =>
        |&addr| Query::One(SocketAddr::from(addr));
    &[SocketAddr] => |addrs| Query::Many(addrs.to_vec());
    str, String => |text| text.parse().map_or_else(|_| Query::Name(text.into(), None), Query::One);
    (&str, u16), (String, u16) => |(host, port)| match host.parse() {
        Ok(ip) => Query::One(SocketAddr::new(ip, *port)),
        Err(_) => Query::Name(host.to_string(), Some(*port)),
    };
}

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {}

impl<T: ToSocketAddrs + ?Sized> Sealed for &T {
    #[inline]
    fn query(&self) -> Query {
        (**self).query()
    }
}
