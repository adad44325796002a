//! Putting calls and their results in the transcript, in a form that both runtimes can agree on.

use std::fmt::{self, Arguments, Debug};
use std::hash::{DefaultHasher, Hasher};
use std::io;

use crate::checks::{transcript, watchdog};

pub fn note(what: Arguments) {
    watchdog::progress();
    transcript::note("io", what);
}

/// An error's kind and the OS's code. Its message is the runtime's own.
pub fn outcome<T: Debug>(result: io::Result<T>) -> String {
    // A race decides whether the OS is asked before a call gives up.
    let code = |error: io::Error| error.raw_os_error().filter(|&code| code != libc::EAGAIN);
    format!("{:?}", result.map_err(|error| (error.kind(), code(error))))
}

/// Prints a few bytes in full, and more as their count and hash.
pub struct Bytes<B>(pub B);

impl<B: AsRef<[u8]>> Debug for Bytes<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, mut hasher) = (self.0.as_ref(), DefaultHasher::new());
        if bytes.len() <= 48 {
            return write!(f, "\"{}\"", bytes.escape_ascii());
        }
        hasher.write(bytes);
        write!(f, "{} bytes #{:08x}", bytes.len(), hasher.finish() as u32)
    }
}

/// Makes one of the weighted calls, and notes its text and what `$show` makes of its result.
macro_rules! one_of {
    ($rng:expr, $show:path, { $($weight:literal => $call:expr,)* }) => {{
        let mut choice = $rng.i32(0..0 $(+ $weight)*);
        let (call, result) = $(if { choice -= $weight; choice < 0 } {
            (stringify!($call), $show($call))
        } else)* {
            unreachable!()
        };
        let call = call.split_whitespace().collect::<Vec<_>>().join(" ");
        $crate::io::notes::note(format_args!("`{call}`: {result}"));
    }};
}
pub(super) use one_of;
