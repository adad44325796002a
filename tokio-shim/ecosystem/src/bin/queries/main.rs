//! An axum service that computes and serves on one runtime. Its queries take every core, at a low
//! priority, and its cheap route stays quick.
//!
//! ```sh
//! cargo run --release --bin queries 127.0.0.1:3000
//! wrk -c8 -d60 http://127.0.0.1:3000/query/7 &   # sorts 16 MiB for each request
//! curl 127.0.0.1:3000/                           # answers at once
//! ```

mod service;

use tokio::runtime::Handle;
use tokio::task::Priority;
use tokio::task::coop::yield_if_due as give_way;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    service::serve(Handle::current().with_priority(Priority::Low)).await
}
