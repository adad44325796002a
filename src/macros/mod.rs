//! The fronts of the macros, and what their expansions call.
//!
//! A front is a `macro_rules!`: it knows `$crate` under any name, and has rustc parse the user's
//! code. It hands the pieces to rt-macros, which writes the expansion.

#[cfg(feature = "macros")]
pub(crate) mod join;
mod pin;
#[cfg(feature = "macros")]
pub(crate) mod select;
#[cfg(feature = "macros")]
pub(crate) mod wait;
