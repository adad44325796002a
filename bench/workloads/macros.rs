//! `select!`, `join!` and `try_join!`.
