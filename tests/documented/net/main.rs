//! `net`, and `io::unix`.
