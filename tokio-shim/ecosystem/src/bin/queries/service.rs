//! The routes. Nothing here is particular to rt, and the benchmarks build this file against Tokio too.

#[path = "../../listen.rs"]
mod listen;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

const ROWS: u64 = 1 << 21;
const PARTITIONS: usize = 16;
const BLOCK: usize = 1024;

#[derive(Clone)]
struct Database {
    table: Arc<[u64]>,
    /// Where queries run.
    engine: Handle,
}

async fn query(State(Database { table, engine }): State<Database>, Path(key): Path<u64>) -> String {
    let sum = engine.spawn(async move {
        // The scans inherit the priority of this task.
        let scans: JoinSet<_> = (0..PARTITIONS).map(|at| scan(table.clone(), at, key)).collect();
        scans.join_all().await.into_iter().fold(0, u64::wrapping_add)
    });
    format!("{}\n", sum.await.expect("a scan does not panic"))
}

/// Hashes a partition's rows with `key`, and adds up the median of each block.
async fn scan(table: Arc<[u64]>, partition: usize, key: u64) -> u64 {
    let (rows, mut sum) = (table.len() / PARTITIONS, 0_u64);
    for block in table[partition * rows..][..rows].chunks(BLOCK) {
        let mut hashes = Vec::from_iter(block.iter().map(|row| hash(row ^ key)));
        hashes.sort_unstable();
        sum = sum.wrapping_add(hashes[BLOCK / 2]);
        super::give_way().await;
    }
    sum
}

fn hash(value: u64) -> u64 {
    value.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

pub async fn serve(engine: Handle) -> io::Result<()> {
    let routes = Router::new()
        .route("/", get("hello\n"))
        .route("/query/{key}", get(query))
        .with_state(Database { table: (0..ROWS).map(hash).collect(), engine });
    listen::serve(routes).await
}
