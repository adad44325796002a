//! What `#[test]` expands to for `RT_SEED` and `seeds = N`. It is not part of the API, and hangs on
//! [`Builder`] because an attribute knows no other path into the runtime.

#![forbid(unsafe_code)]

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::ExitCode;

use crate::builder::Builder;
use crate::setting::setting;

/// What a test returns.
#[diagnostic::on_unimplemented(
    message = "a test with `seeds` must return `()`, a `Result` or an `ExitCode`, not `{Self}`"
)]
pub trait Verdict {
    fn has_passed(&self) -> bool;
}

impl Verdict for () {
    fn has_passed(&self) -> bool {
        true
    }
}

impl Verdict for Infallible {
    fn has_passed(&self) -> bool {
        match *self {}
    }
}

impl Verdict for ExitCode {
    fn has_passed(&self) -> bool {
        *self == Self::SUCCESS
    }
}

impl<T: Verdict, E> Verdict for Result<T, E> {
    fn has_passed(&self) -> bool {
        self.as_ref().is_ok_and(T::has_passed)
    }
}

impl Builder {
    /// Follows `RT_SEED`, if it is set.
    #[doc(hidden)]
    #[track_caller]
    pub fn __seed_from_env(&mut self) -> &mut Self {
        match chosen_seed() {
            Some(seed) => self.seed(seed),
            None => self,
        }
    }

    /// Runs `test` with each seed from 1 to `count`, or only with `RT_SEED`, and stops at the first
    /// that fails. `path` is the test's, with its crate.
    #[doc(hidden)]
    #[track_caller]
    pub fn __try_seeds<T: Verdict>(count: u64, path: &str, mut test: impl FnMut(u64) -> T) -> T {
        let (mut seed, last) = chosen_seed().map_or((1, count), |seed| (seed, seed));
        loop {
            let outcome = catch_unwind(AssertUnwindSafe(|| test(seed)));
            if !outcome.as_ref().is_ok_and(T::has_passed) {
                let name = path.split_once("::").map_or(path, |(_, name)| name);
                eprintln!(
                    "rt: seed {seed} fails. Replay it with: RT_SEED={seed} cargo test {name}"
                );
            } else if seed < last {
                seed += 1;
                continue;
            }
            return outcome.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }
}

#[track_caller]
fn chosen_seed() -> Option<u64> {
    let value = setting("RT_SEED")?;
    let Ok(seed) = value.to_string_lossy().parse() else {
        panic!("RT_SEED is {value:?}: set it to a whole number from 0 to {}, or unset it", u64::MAX)
    };
    Some(seed)
}
