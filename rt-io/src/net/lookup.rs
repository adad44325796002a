//! From names to addresses.

#![forbid(unsafe_code)]

use std::io;
use std::net::{self, SocketAddr};

use super::ToSocketAddrs;
use super::addresses::sealed::Query;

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
