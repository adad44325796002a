//! The methods and traits that many of this module's types have. Each type has a private
//! `io(&self) -> &Readiness<_>`, and these are written once against that.

#![forbid(unsafe_code)]

/// `io`, and the traits of a type that owns `io: Readiness<$inner>`.
macro_rules! descriptor {
    ($type:ident($inner:ty)) => {
        impl $type {
            #[inline]
            pub(in crate::net) fn io(&self) -> &rt_core::driver::Readiness<$inner> {
                &self.io
            }
        }

        impl_as_socket!($type, |this| this.io().get_ref());

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.io().get_ref().fmt(f)
            }
        }
    };
}

/// `descriptor!` for a socket, which also converts to and from the standard library's. Any other
/// `$field` of the type starts as its default.
macro_rules! socket {
    ($type:ident($std:ty), $addr:ty $(, $field:ident)*) => {
        descriptor!($type($std));

        impl $type {
            /// Takes over a socket of the standard library, and makes it non-blocking.
            ///
            /// # Panics
            /// Outside a runtime.
            #[track_caller]
            #[inline]
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                socket.set_nonblocking(true)?;
                let io = crate::net::socket::adopt(socket)?;
                Ok(Self { io, $($field: Default::default()),* })
            }

            /// Takes the socket out of its runtime. It stays non-blocking.
            #[inline]
            pub fn into_std(self) -> std::io::Result<$std> {
                Ok(self.io.into_inner())
            }

            /// The address that this socket is bound to.
            #[inline]
            pub fn local_addr(&self) -> std::io::Result<$addr> {
                self.io.get_ref().local_addr().map(<$addr>::from)
            }

            /// Returns and clears the socket's pending error (`SO_ERROR`).
            #[inline]
            pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
                self.io.get_ref().take_error()
            }
        }

        impl TryFrom<$std> for $type {
            type Error = std::io::Error;

            #[track_caller]
            fn try_from(socket: $std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }
    };
}

/// The traits of a type that owns `socket: socket2::Socket`, which no runtime watches yet.
macro_rules! unregistered_socket {
    ($type:ident) => {
        impl_as_socket!($type, |this| this.socket);
        impl_raw_socket!($type);

        impl $type {
            fn adopt(socket: socket2::Socket) -> Self {
                // It fails only for a bad descriptor, which the next call will report.
                let _ = socket.set_nonblocking(true);
                Self { socket }
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.socket.fmt(f)
            }
        }
    };
}

/// Socket options, each as `name(arguments) -> result = socket2's call;`.
macro_rules! options {
    ($(
        $(#[$attribute:meta])*
        $name:ident($($arg:ident: $type:ty),*) -> $output:ty = $call:ident($($value:expr),*)
            $(.map($convert:expr))?;
    )*) => {$(
        $(#[$attribute])*
        #[inline]
        pub fn $name(&self, $($arg: $type),*) -> std::io::Result<$output> {
            socket2::SockRef::from(self).$call($($value),*)$(.map($convert))?
        }
    )*};
}

macro_rules! ttl_options {
    () => {
        options! {
            /// How many hops this socket's IPv4 packets may make (`IP_TTL`).
            ttl() -> u32 = ttl_v4();
            /// Sets [`ttl`](Self::ttl).
            set_ttl(ttl: u32) -> () = set_ttl_v4(ttl);
        }
    };
}

macro_rules! routing_options {
    () => {
        options! {
            /// The type-of-service field of this socket's IPv4 packets (`IP_TOS`).
            tos_v4() -> u32 = tos_v4();
            /// Sets [`tos_v4`](Self::tos_v4).
            set_tos_v4(tos: u32) -> () = set_tos_v4(tos);
            /// The traffic class of this socket's IPv6 packets (`IPV6_TCLASS`).
            #[cfg(unix)]
            tclass_v6() -> u32 = tclass_v6();
            /// Sets [`tclass_v6`](Self::tclass_v6).
            #[cfg(unix)]
            set_tclass_v6(tclass: u32) -> () = set_tclass_v6(tclass);
            /// The name of the one interface that this socket uses, if any (`SO_BINDTODEVICE`).
            #[cfg(target_os = "linux")]
            device() -> Option<Vec<u8>> = device();
            /// Sets [`device`](Self::device).
            #[cfg(target_os = "linux")]
            bind_device(interface: Option<&[u8]>) -> () = bind_device(interface);
        }
    };
}

macro_rules! peer_addr {
    ($addr:ty) => {
        /// The address that this socket is connected to.
        #[inline]
        pub fn peer_addr(&self) -> std::io::Result<$addr> {
            self.io().get_ref().peer_addr().map(<$addr>::from)
        }
    };
}

/// `ready`, and for each direction given, its `async` wait and perhaps its `poll` form.
macro_rules! waits {
    ($($wait:ident $(and $poll:ident)? for $interest:ident),*) => {
        /// Waits for any of `interest`, and returns the states that were reported.
        ///
        /// They last until an operation gives `WouldBlock`, which the very next one may. Cancel-safe.
        pub async fn ready(&self, interest: crate::io::Interest) -> std::io::Result<crate::io::Ready> {
            Ok(self.io().ready(interest).await?.ready())
        }

        $(
            #[doc = concat!("[`ready`](Self::ready) for `", stringify!($interest), "`. Cancel-safe.")]
            pub async fn $wait(&self) -> std::io::Result<()> {
                self.io().ready(crate::io::Interest::$interest).await.map(drop)
            }

            $(
                #[doc = concat!("[`", stringify!($wait), "`](Self::", stringify!($wait), "), for a")]
                /// hand-written `poll`. Of the tasks that poll in one direction, only the latest is woken.
                #[inline]
                pub fn $poll(&self, cx: &mut std::task::Context<'_>) -> std::task::Poll<std::io::Result<()>> {
                    self.io().poll_ready(cx, crate::io::Interest::$interest).map_ok(drop)
                }
            )?
        )*
    };
}

macro_rules! custom_io {
    () => {
        /// Calls `f` if the socket has been reported ready for `interest`, and otherwise gives
        /// `WouldBlock`.
        ///
        /// `f` should make one kind of system call on the descriptor, and give `WouldBlock` only if
        /// that did. The socket then counts as not ready until its next event.
        pub fn try_io<R>(
            &self,
            interest: crate::io::Interest,
            f: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.io().try_io(interest, |_| f())
        }

        /// Repeats [`try_io`](Self::try_io), waiting in between, until it gives something other
        /// than `WouldBlock`. Cancel-safe: the call that succeeds completes the future.
        pub async fn async_io<R>(
            &self,
            interest: crate::io::Interest,
            mut f: impl FnMut() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.io().async_io(interest, |_| f()).await
        }
    };
}

/// The methods of a listener that has a private `take_connection`.
macro_rules! accept_methods {
    ($stream:ty, $addr:ty) => {
        /// Waits for a connection, and returns it with its peer's address.
        ///
        /// An error does not end the listener. In particular, on Linux a connection for which the process
        /// has no descriptor stays queued: wait a moment, or close another, and call this again.
        ///
        /// Cancel-safe: a dropped call has taken no connection.
        pub async fn accept(&self) -> std::io::Result<($stream, $addr)> {
            self.io.async_io(rt_core::driver::Direction::Read, |_| self.take_connection()).await
        }

        /// [`accept`](Self::accept), for a hand-written `poll`. Only the latest caller is woken.
        #[inline]
        pub fn poll_accept(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<($stream, $addr)>> {
            self.io.poll_io(cx, rt_core::driver::Direction::Read, |_| self.take_connection())
        }
    };
}
