//! The part of the search for cliffs that knows no runtime: what a mix of load is, how a seed
//! draws one, and how two runtimes' figures for it are judged.

mod draw;
pub mod figure;
pub mod judge;
pub mod mix;
pub mod sys;
