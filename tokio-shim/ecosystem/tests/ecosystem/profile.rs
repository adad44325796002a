//! The profile of an axum service, with the middleware that `docs/diagnostics.md` gives.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Wait};
use tokio::sync::{Mutex, oneshot};
use tokio::task::{set_label, spawn_blocking};
use tokio::time::sleep;
use tokio::trace::Profiler;

use crate::listen;

const PAUSE: Duration = Duration::from_millis(20);

async fn label_by_route(route: MatchedPath, request: Request, next: Next) -> Response {
    set_label(route.as_str());
    let response = next.run(request).await;
    set_label("");
    response
}

fn routes() -> Router {
    let lock = async || {
        let lock = Arc::new(Mutex::new(()));
        let held = lock.clone().lock_owned().await;
        tokio::spawn(async { (sleep(PAUSE).await, drop(held)) });
        drop(lock.lock().await);
    };
    let ask = async || {
        let (reply, answer) = oneshot::channel();
        tokio::spawn(async {
            sleep(PAUSE).await;
            reply.send(())
        });
        answer.await.unwrap();
    };
    // The job starts its pause only once the handler waits for it.
    let export = async || {
        let (start, started) = std::sync::mpsc::channel();
        tokio::spawn(async move { start.send(()) });
        spawn_blocking(move || (started.recv(), std::thread::sleep(PAUSE)).1).await.unwrap();
    };
    Router::new()
        .route("/nap/{id}", get(async || sleep(PAUSE).await))
        .route("/lock", get(lock))
        .route("/ask", get(ask))
        .route("/export", get(export))
        .route("/hash", get(async || std::thread::sleep(PAUSE)))
        .route_layer(from_fn(label_by_route))
}

#[test]
fn each_route_of_a_kept_connection_has_a_row_with_its_own_kind_of_wait() {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let profiler = Profiler::start(runtime.handle());
    runtime.block_on(async {
        let (listener, address) = listen().await;
        tokio::spawn(axum::serve(listener, routes()).into_future());
        let mut client = TcpStream::connect(address).await.unwrap();
        for path in ["/nap/1", "/lock", "/ask", "/nap/2", "/export", "/hash"] {
            let request = format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n");
            client.write_all(request.as_bytes()).await.unwrap();
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(client.read_u8().await.unwrap());
            }
            assert!(head.starts_with(b"HTTP/1.1 200"));
            sleep(PAUSE).await;
        }
    });
    let profile = profiler.stop();
    println!("{profile}");

    let rows = profile.sites().iter().filter(|row| row.file().contains("axum"));
    let mut rows = Vec::from_iter(rows.map(|row| {
        let waits = Wait::ALL.into_iter().filter(|&wait| !row.waiting(wait).is_zero());
        (row.label(), row.tasks(), Vec::from_iter(waits))
    }));
    rows.sort_by_key(|&(label, ..)| label);
    let expected = [
        (None, 1, vec![Wait::Io]),
        (Some("/ask"), 1, vec![Wait::Channel]),
        (Some("/export"), 1, vec![Wait::Blocking]),
        (Some("/hash"), 1, vec![]),
        (Some("/lock"), 1, vec![Wait::Lock]),
        (Some("/nap/{id}"), 2, vec![Wait::Timer]),
    ];
    assert_eq!(rows, expected);
}
