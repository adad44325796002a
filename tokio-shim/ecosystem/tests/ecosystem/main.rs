//! Published crates that depend on Tokio, on rt, over loopback.

mod examples;
mod grpc;
mod http;
mod middleware;
mod profile;
mod streams;
mod tls;
mod utilities;

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `test` as a task on `current_thread`, and on 1, 2 and 8 workers.
fn on_every_flavour<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    let workers =
        [1, 2, 8].map(|n| Builder::new_multi_thread().worker_threads(n).enable_all().build());
    for runtime in [Builder::new_current_thread().enable_all().build()].into_iter().chain(workers) {
        runtime.unwrap().block_on(async {
            tokio::time::timeout(PATIENCE, tokio::spawn(test())).await.expect("it hung").unwrap();
        });
    }
}

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// The two ends of a connection.
async fn connection() -> (TcpStream, TcpStream) {
    let (listener, address) = listen().await;
    let (near, (far, _)) =
        tokio::try_join!(TcpStream::connect(address), listener.accept()).unwrap();
    for end in [&near, &far] {
        end.set_nodelay(true).unwrap();
    }
    (near, far)
}

/// Bytes whose period fits no buffer, so that a lost or repeated chunk shows.
fn payload(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length.div_ceil(251));
    bytes.truncate(length);
    bytes
}

#[test]
fn the_only_tokio_in_the_lock_file_is_the_shim() {
    let packages = include_str!("../../Cargo.lock").split("[[package]]");
    let tokios: Vec<_> = packages.filter(|entry| entry.contains("name = \"tokio\"\n")).collect();
    let [tokio] = tokios[..] else { panic!("{tokios:?}") };
    assert!(tokio.contains("\"rt-async\"") && !tokio.contains("source ="), "{tokio}");
}
