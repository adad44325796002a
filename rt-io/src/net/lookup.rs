//! From names to addresses.

#![forbid(unsafe_code)]

use std::io;
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use self::sealed::{Query, Sealed};

/// An address, several, or a `"host:port"` to look up. It cannot be implemented outside this crate.
///
/// Text that holds an IP address is parsed on the spot. A name goes to the system's resolver, on the
/// blocking pool.
pub trait ToSocketAddrs: Sealed {}

mod sealed {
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

/// The addresses that `host` stands for.
///
/// Cancel-safe, though a lookup that has begun runs to its end on the blocking pool.
pub async fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> io::Result<impl Iterator<Item = SocketAddr>> {
    let query = host.query();
    let (one, many) = match query {
        Query::One(addr) => (Some(addr), Vec::new()),
        Query::Many(addrs) => (None, addrs),
        Query::Name(name, port) => {
            let resolve = move || match port {
                Some(port) => net::ToSocketAddrs::to_socket_addrs(&(name, port)),
                None => net::ToSocketAddrs::to_socket_addrs(&name),
            };
            (None, crate::offload::call(resolve).await?.collect())
        }
    };
    Ok(one.into_iter().chain(many))
}

/// Tries each address in turn, and returns the first success or the last error.
pub(super) async fn try_each<T, F: Future<Output = io::Result<T>>>(
    host: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T> {
    let mut failure = None;
    for addr in lookup_host(host).await? {
        match attempt(addr).await {
            Ok(value) => return Ok(value),
            Err(error) => failure = Some(error),
        }
    }
    Err(failure.unwrap_or_else(no_address))
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the name or list gave no address")
}
