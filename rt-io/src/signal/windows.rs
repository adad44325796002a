//! Listening for the events of the process's console.
//!
//! Every listener hears every event of its kind, on whichever runtime it is polled. An event with no
//! listener goes to the handlers that were added earlier, and by default ends the process.
//!
//! Listeners cannot prevent a close, a logoff or a shutdown. They get the time that Windows allows,
//! by default five seconds for a close, in which to clean up and exit.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::{fmt, io};

use windows_sys::Win32::System::Console;

use crate::sys::signal::Subscription;

macro_rules! events {
    ($($listen:ident -> $listener:ident = $event:ident, $meaning:literal;)*) => {$(
        #[doc = concat!("Listens from now on for `", stringify!($event), "`: ", $meaning, ".")]
        ///
        /// # Errors
        /// If the OS refuses the first listener a handler.
        pub fn $listen() -> io::Result<$listener> {
            Subscription::new(Console::$event).map($listener)
        }

        #[doc = concat!("A listener, from [`", stringify!($listen), "`].")]
        #[must_use = "it listens only while it is kept"]
        pub struct $listener(Subscription);

        impl $listener {
            /// Waits until the event has arrived since the last call that completed. Several arrivals
            /// may count as one. It never gives `None`.
            ///
            /// Cancel-safe: an arrival is kept for the next call.
            pub async fn recv(&mut self) -> Option<()> {
                poll_fn(|cx| self.poll_recv(cx)).await
            }

            /// [`recv`](Self::recv), for a hand-written `poll`.
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
                self.0.poll(cx).map(Some)
            }
        }

        impl fmt::Debug for $listener {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($listener)).finish_non_exhaustive()
            }
        }
    )*};
}

events! {
    ctrl_c -> CtrlC = CTRL_C_EVENT, "Ctrl-C";
    ctrl_break -> CtrlBreak = CTRL_BREAK_EVENT, "Ctrl-Break";
    ctrl_close -> CtrlClose = CTRL_CLOSE_EVENT, "the console is being closed";
    ctrl_logoff -> CtrlLogoff = CTRL_LOGOFF_EVENT, "a user is logging off, which only a service is told";
    ctrl_shutdown -> CtrlShutdown = CTRL_SHUTDOWN_EVENT, "the system is shutting down, which only a service is told";
}
