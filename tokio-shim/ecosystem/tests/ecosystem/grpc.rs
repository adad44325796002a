//! tonic, with a codec of its own in place of generated code.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use bytes::{Buf, BufMut};
use hyper::http::uri::PathAndQuery;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, Streaming, client, server};
use tower::service_fn;

use crate::{listen, on_every_flavour};

struct Numbers;

impl Codec for Numbers {
    type Encode = u64;
    type Decode = u64;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Numbers {
    type Item = u64;
    type Error = Status;

    fn encode(&mut self, number: u64, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_u64(number);
        Ok(())
    }
}

impl Decoder for Numbers {
    type Item = u64;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<u64>, Status> {
        Ok(Some(buffer.get_u64()))
    }
}

async fn route(request: hyper::Request<Body>) -> Result<hyper::Response<Body>, Infallible> {
    let mut grpc = server::Grpc::new(Numbers);
    let square = service_fn(|n: Request<u64>| async move { Ok(Response::new(n.get_ref().pow(2))) });
    let squares = service_fn(|numbers: Request<Streaming<u64>>| async {
        Ok(Response::new(numbers.into_inner().map(|n| Ok(n?.pow(2)))))
    });
    Ok(match request.uri().path() {
        "/Numbers/Square" => grpc.unary(square, request).await,
        "/Numbers/Squares" => grpc.streaming(squares, request).await,
        _ => pending().await,
    })
}

/// A client of a new server.
async fn connect() -> client::Grpc<Channel> {
    let (listener, address) = listen().await;
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    tokio::spawn(Server::builder().serve_with_incoming(service_fn(route), incoming));
    let endpoint = Channel::from_shared(format!("http://{address}")).unwrap();
    let mut client = client::Grpc::new(endpoint.connect().await.unwrap());
    client.ready().await.unwrap();
    client
}

#[test]
fn a_call_is_answered() {
    on_every_flavour(|| async {
        let path = PathAndQuery::from_static("/Numbers/Square");
        let answer = connect().await.unary(Request::new(12), path, Numbers).await;
        assert_eq!(answer.unwrap().into_inner(), 144);
    });
}

#[test]
fn two_streams_take_turns() {
    on_every_flavour(|| async {
        let (sender, receiver) = mpsc::channel(1);
        let request = Request::new(ReceiverStream::new(receiver));
        let path = PathAndQuery::from_static("/Numbers/Squares");
        let mut client = connect().await;
        let mut answers = client.streaming(request, path, Numbers).await.unwrap().into_inner();
        for n in 0..200 {
            sender.send(n).await.unwrap();
            assert_eq!(answers.message().await.unwrap(), Some(n * n));
        }
        drop(sender);
        assert_eq!(answers.message().await.unwrap(), None);
    });
}

#[test]
fn a_deadline_ends_a_call() {
    on_every_flavour(|| async {
        let mut request = Request::new(0);
        request.set_timeout(Duration::from_millis(10));
        let path = PathAndQuery::from_static("/Numbers/Never");
        let status = connect().await.unary(request, path, Numbers).await.unwrap_err();
        assert!(matches!(status.code(), Code::Cancelled | Code::DeadlineExceeded), "{status}");
    });
}
