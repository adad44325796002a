//! Serving `RT_PROFILE`, `RT_TRACE` and `RT_DUMP` in a program that only links this crate.

mod destination;
mod reports;
mod startup;
