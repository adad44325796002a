//! The halves of a stream socket. They share it, and take no lock.

#![forbid(unsafe_code)]

/// Defines the four halves of `$stream`, and the methods that make them.
macro_rules! halves {
    ($stream:ident($std:ty), $addr:ty) => {
        use std::sync::Arc;

        #[doc = concat!("The reading half of a borrowed [`", stringify!($stream), "`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The writing half of a borrowed [`", stringify!($stream), "`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The reading half of a [`", stringify!($stream), "`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: Arc<$stream>,
        }

        #[doc = concat!("The writing half of a [`", stringify!($stream), "`].")]
        /// Dropping it shuts the stream down for writing, so that the peer reads the end.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: Arc<$stream>,
            ends_writing: bool,
        }

        /// Two halves that could not be reunited, because they are of different streams.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("halves of different streams cannot be reunited")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl $stream {
            /// Borrows the stream as two halves, to read and write at once within a task.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Makes two halves that can go to different tasks. The socket closes with the last.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = Arc::new(self);
                let reader = OwnedReadHalf { stream: Arc::clone(&stream) };
                (reader, OwnedWriteHalf { stream, ends_writing: true })
            }
        }

        impl OwnedReadHalf {
            /// Puts the stream back together, if `other` is its other half.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(Arc::into_inner(self.stream).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream back together, if `other` is its other half.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half without shutting the stream down for writing.
            pub fn forget(mut self) {
                self.ends_writing = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.ends_writing {
                    let _ = crate::net::socket::end_writing(self.io().get_ref());
                }
            }
        }

        halves!(@half ReadHalf<'_>, reader, readable for READABLE, $stream($std), $addr);
        halves!(@half OwnedReadHalf, reader, readable for READABLE, $stream($std), $addr);
        halves!(@half WriteHalf<'_>, writer, writable for WRITABLE, $stream($std), $addr);
        halves!(@half OwnedWriteHalf, writer, writable for WRITABLE, $stream($std), $addr);
    };
    (@half $half:ty, $role:ident, $wait:ident for $interest:ident, $stream:ident($std:ty), $addr:ty) => {
        $role!($half);

        impl $half {
            #[inline]
            fn io(&self) -> &rt_core::driver::Readiness<$std> {
                self.stream.io()
            }

            /// The address that the stream is bound to.
            pub fn local_addr(&self) -> std::io::Result<$addr> {
                self.stream.local_addr()
            }

            peer_addr!($addr);
            waits!($wait for $interest);
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}
