//! `runtime`, `task` and the macros.
