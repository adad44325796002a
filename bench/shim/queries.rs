//! The example of priorities as a user of Tokio would write it: on one runtime or, with `RUNTIMES=2`, with
//! a second for the queries.

#[path = "../../tokio-shim/ecosystem/src/bin/queries/service.rs"]
mod service;

use std::{env, io};

use tokio::runtime::Runtime;
use tokio::task::coop::consume_budget as give_way;

fn main() -> io::Result<()> {
    let runtime = Runtime::new()?;
    let second = env::var("RUNTIMES").is_ok_and(|it| it == "2").then(Runtime::new).transpose()?;
    runtime.block_on(service::serve(second.as_ref().unwrap_or(&runtime).handle().clone()))
}
