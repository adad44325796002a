//! The pages whose Rust samples run as doctests. `tests/users/manual.rs` fails if one is missing.
