//! The traits and adapters of `io`.

mod buffered;
mod combinators;
mod copies;
mod mock;
mod panics;
mod pipes;
mod read_buf;
mod reads;
mod seeks;
mod text;
mod traits;
mod writes;
