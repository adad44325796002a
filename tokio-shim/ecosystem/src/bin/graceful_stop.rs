//! `examples/graceful_stop.rs`, with its token and tracker imported from `tokio_util`.

include!(concat!(env!("OUT_DIR"), "/graceful_stop.rs"));
