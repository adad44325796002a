//! axum, hyper and reqwest.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Full};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, client, server};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use reqwest::{Client, ClientBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{connection, listen, on_every_flavour, payload};

/// Serves `routes` until `stop`. Gives a URL that names its host, so that clients look it up.
async fn serve(routes: Router, stop: CancellationToken) -> (String, JoinHandle<()>) {
    let (listener, address) = listen().await;
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    let server = axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned());
    (format!("http://localhost:{}", address.port()), tokio::spawn(async { server.await.unwrap() }))
}

/// A client for HTTP/1.1, and one for HTTP/2.
fn clients() -> [Client; 2] {
    let builders = [Client::builder().http1_only(), Client::builder().http2_prior_knowledge()];
    builders.map(ClientBuilder::no_proxy).map(|builder| builder.build().unwrap())
}

#[test]
fn concurrent_requests_each_get_their_own_answer() {
    on_every_flavour(|| async {
        let double = async |Path(n): Path<u32>| (2 * n).to_string();
        let (url, _) = serve(Router::new().route("/{n}", get(double)), <_>::default()).await;
        let mut callers = JoinSet::new();
        for client in clients() {
            for first in (0..160).step_by(5) {
                let (client, url) = (client.clone(), url.clone());
                callers.spawn(async move {
                    for n in first..first + 5 {
                        let response = client.get(format!("{url}/{n}")).send().await.unwrap();
                        assert_eq!(response.text().await.unwrap(), (2 * n).to_string());
                    }
                });
            }
        }
        callers.join_all().await;
    });
}

#[test]
fn a_large_body_arrives_whole_in_both_directions() {
    on_every_flavour(|| async {
        let echo = async |body: Body| body.collect().await.unwrap().to_bytes();
        let (url, _) = serve(Router::new().route("/", post(echo)), <_>::default()).await;
        let sent = Bytes::from(payload(8 << 20));
        for client in clients() {
            let response = client.post(&url).body(sent.clone()).send().await.unwrap();
            assert!(response.bytes().await.unwrap() == sent);
        }
    });
}

#[test]
fn a_file_is_uploaded_as_a_stream() {
    on_every_flavour(|| async {
        let echo = async |body: Body| body;
        let (url, _) = serve(Router::new().route("/", post(echo)), <_>::default()).await;
        for client in clients() {
            let file = tokio::fs::File::open("Cargo.lock").await.unwrap();
            let response = client.post(&url).body(file).send().await.unwrap();
            assert!(response.text().await.unwrap() == include_str!("../../Cargo.lock"));
        }
    });
}

#[test]
fn a_request_times_out() {
    on_every_flavour(|| async {
        let (url, _) = serve(Router::new().route("/", get(pending::<()>)), <_>::default()).await;
        for client in clients() {
            let request = client.get(&url).timeout(Duration::from_millis(10));
            assert!(request.send().await.unwrap_err().is_timeout());
        }
    });
}

#[test]
fn a_graceful_shutdown_waits_for_the_request_in_flight() {
    on_every_flavour(|| async {
        for client in clients() {
            let (stop, finish) = (CancellationToken::new(), Arc::new(Notify::new()));
            let (stopper, finished) = (stop.clone(), finish.clone());
            let handler = move || async move {
                stopper.cancel();
                finished.notified().await;
                "late"
            };
            let (url, mut server) =
                serve(Router::new().route("/", get(handler)), stop.clone()).await;
            let request = tokio::spawn(client.get(&url).send());
            stop.cancelled().await;
            assert!(tokio::time::timeout(Duration::from_millis(10), &mut server).await.is_err());
            finish.notify_one();
            assert_eq!(request.await.unwrap().unwrap().text().await.unwrap(), "late");
            server.await.unwrap();
        }
    });
}

#[test]
fn hyper_hands_an_upgraded_connection_over() {
    on_every_flavour(|| async {
        let (near, far) = connection().await;
        let upgrade = service_fn(async |request| {
            tokio::spawn(async {
                let stream = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
                let (mut reader, mut writer) = tokio::io::split(stream);
                tokio::io::copy(&mut reader, &mut writer).await.unwrap();
            });
            let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
            response.header("upgrade", "echo").body(Empty::<Bytes>::new())
        });
        let server = server::conn::http1::Builder::new();
        tokio::spawn(server.serve_connection(TokioIo::new(far), upgrade).with_upgrades());

        let (mut sender, driver) =
            client::conn::http1::handshake(TokioIo::new(near)).await.unwrap();
        tokio::spawn(driver.with_upgrades());
        let request = Request::builder().header("upgrade", "echo").body(Empty::<Bytes>::new());
        let response = sender.send_request(request.unwrap()).await.unwrap();
        let mut stream = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
        stream.write_u64(0xfeed).await.unwrap();
        assert_eq!(stream.read_u64().await.unwrap(), 0xfeed);
    });
}

#[test]
fn hypers_timers_end_connections_to_silent_peers() {
    on_every_flavour(|| async {
        let empty =
            service_fn(async |_| Ok::<_, Infallible>(Response::new(Full::<Bytes>::default())));
        let soon = Duration::from_millis(5);
        let (_silent, far) = connection().await;
        let mut server = server::conn::http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(soon);
        assert!(server.serve_connection(TokioIo::new(far), empty).await.unwrap_err().is_timeout());

        let (near, _silent) = connection().await;
        let mut client = client::conn::http2::Builder::new(TokioExecutor::new());
        client.timer(TokioTimer::new()).keep_alive_while_idle(true);
        client.keep_alive_interval(soon).keep_alive_timeout(soon);
        let (sender, driver) =
            client.handshake::<_, Empty<Bytes>>(TokioIo::new(near)).await.unwrap();
        // Whether it ends with an error is hyper's affair. Only the timers can end it.
        let _ = driver.await;
        assert!(sender.is_closed());
    });
}
