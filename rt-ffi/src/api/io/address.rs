//! Addresses, and the lookup of names

use std::ffi::c_char;
use std::net::{IpAddr, SocketAddr};

use rt_core::{Handle, is_rt_shutdown_err};
use rt_io::net::lookup_host;

use super::drive::poll_in_runtime;
use crate::api::op::{Op, make};
use crate::boundary::entry::call_with_out;
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out, Text};
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::runtime::Runtime;

/// One end of a connection, or of a datagram's path.
#[repr(C)]
#[doc(alias = "rt_address")]
pub struct Address {
    /// A numeric IPv4 or IPv6 address, ending with a NUL. A link-local one has `%` and the number of
    /// its interface.
    pub host: [c_char; 64],
    /// In the host's byte order.
    pub port: u16,
}

impl Address {
    pub(super) const BLANK: Self = Self { host: [0; 64], port: 0 };

    pub(super) fn new(found: SocketAddr) -> Self {
        let text = match found {
            SocketAddr::V6(v6) if v6.scope_id() != 0 => format!("{}%{}", v6.ip(), v6.scope_id()),
            _ => found.ip().to_string(),
        };
        let mut address = Self { port: found.port(), ..Self::BLANK };
        for (slot, byte) in address.host.iter_mut().zip(text.bytes()) {
            *slot = byte as c_char;
        }
        address
    }

    pub(super) fn parse(&self) -> Result<SocketAddr> {
        // What follows the NUL may be uninitialised.
        let bytes =
            self.host.iter().take_while(|&&byte| byte != 0).map(|byte| byte.to_ne_bytes()[0]);
        let host = String::from_utf8(bytes.collect()).map_err(|_| Invalid::NotNumeric)?;
        let scoped = |_| format!("[{host}]:{}", self.port).parse();
        let parsed = host.parse().map(|ip: IpAddr| (ip, self.port).into()).or_else(scoped);
        parsed.map_err(|_| Invalid::NotNumeric.into())
    }
}

/// For a function that gives an address. `find` gives `None` for one of another family.
pub(super) fn give(out: Out<Address>, find: impl FnOnce() -> Result<Option<SocketAddr>>) -> Status {
    call_with_out(out, Address::BLANK, || Ok(Address::new(find()?.ok_or(Invalid::Unusable)?)))
}

pub(super) async fn look_up(runtime: &Handle, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
    match poll_in_runtime(runtime, lookup_host((host, port))).await {
        Ok(found) => Ok(found.collect()),
        Err(error) if is_rt_shutdown_err(&error) => Err(RT_E_SHUTDOWN.into()),
        Err(_) => Err(RT_E_UNKNOWN_HOST.into()),
    }
}

/// Makes an op that looks up `host`, which is copied, on the blocking pool. It stores the first
/// `capacity` addresses, each with `port`. The array is the op's until that ends or is freed.
///
/// It ends with `RT_OK` and the number stored as its size, or with `RT_E_UNKNOWN_HOST` or
/// `RT_E_SHUTDOWN`. This call may return `RT_E_SHUTDOWN` too, and `RT_E_INVALID` for no capacity.
#[unsafe(no_mangle)]
pub extern "C" fn rt_lookup(
    runtime: Counted<Runtime>,
    host: Text,
    port: u16,
    addresses: Out<Address>,
    capacity: usize,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (runtime, host) = (runtime.get()?.open_handle()?.clone(), host.required()?.to_owned());
        ensure(capacity > 0, Invalid::NoAddresses)?;
        let slots = addresses.for_op(capacity)?;
        Ok((Some(runtime.id()), move || async move {
            let found = look_up(&runtime, &host, port).await?;
            let size = found.len().min(capacity);
            slots.iter_mut().zip(found).for_each(|(slot, it)| _ = slot.write(Address::new(it)));
            Ok(OpOutcome { size, ..OpOutcome::OK })
        }))
    })
}
