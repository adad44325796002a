//! The auto traits of the futures that have no public name. `compare-api` checks the named types.

use std::future::ready;

use tokio::task::{JoinSet, coop, yield_now};

fn is_send_and_sync(_: impl Send + Sync) {}

#[test]
fn the_futures_of_async_functions_and_macros_can_move_and_be_shared() {
    let mut set = JoinSet::<u8>::new();
    is_send_and_sync((yield_now(), coop::consume_budget()));
    is_send_and_sync(set.join_next());
    is_send_and_sync(set.join_next_with_id());
    is_send_and_sync(set.shutdown());
    is_send_and_sync(set.join_all());
    is_send_and_sync(async {
        tokio::select! { n = ready(1) => n, n = ready(2) => n }
    });
    is_send_and_sync(async { tokio::join!(ready(1), ready(2)) });
    is_send_and_sync(async { tokio::try_join!(ready(Ok(1)), ready(Err::<(), ()>(()))) });
}
