//! The `macro_rules!` wrappers of rt-macros, and what their expansions call.
//!
//! A wrapper knows `$crate` under any name, and has rustc parse the user's code. It hands the
//! fragments to rt-macros, which writes the expansion.

#[cfg(feature = "macros")]
pub(crate) mod join;
mod pin;
#[cfg(feature = "macros")]
pub(crate) mod select;
#[cfg(feature = "macros")]
pub(crate) mod wait;
