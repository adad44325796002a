//! Requests over loopback TCP.
//!
//! The client is a plain thread that sends on schedule without waiting for replies, so a stall
//! delays every request that falls in it. A request holds the time at which it was sent, and its
//! latency ends when the server is about to write the reply.

use std::io::{Read, Write};
use std::net::{self, Ipv4Addr};
use std::time::Duration;

use cliffs::mix::Handler;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::actor::Actor;
use crate::context::{Context, Samples, gather, generate_load, on_thread};

pub async fn in_tasks(cx: Context, count: u64, connections: u64, handler: Handler) -> Samples {
    let (clients, servers) = connect(connections);
    let actor = Actor::spawn(Context { work: 0, ..cx });
    let serve = |socket| cx.spawn(serve(cx, socket, handler, Some(actor.clone())));
    let servers = servers.into_iter().map(serve).collect();
    on_thread(move || generate_load(|| request(cx, clients, count))).await;
    gather(servers).await
}

/// Serves in the caller, which is the main thread's `block_on`, or else in another thread's.
pub async fn in_block_on(cx: Context, count: u64, main_thread: bool) -> Samples {
    let (clients, mut servers) = connect(1);
    let client = on_thread(move || generate_load(|| request(cx, clients, count)));
    let (server, handle) = (serve(cx, servers.remove(0), Handler::Inline, None), Handle::current());
    let samples =
        if main_thread { server.await } else { on_thread(move || handle.block_on(server)).await };
    client.await;
    samples
}

/// The clients' ends and the servers' ends of so many connections.
fn connect(connections: u64) -> (Vec<net::TcpStream>, Vec<net::TcpStream>) {
    let pair = |listener: &net::TcpListener| {
        let client = net::TcpStream::connect(listener.local_addr()?)?;
        let (server, _) = listener.accept()?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        server.set_nonblocking(true)?;
        std::io::Result::Ok((client, server))
    };
    generate_load(|| {
        let listener = net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        (0..connections).map(|_| pair(&listener).unwrap()).unzip()
    })
}

/// Sends `count` requests, then checks the replies, which are few enough to wait in the sockets.
fn request(cx: Context, mut sockets: Vec<net::TcpStream>, count: u64) {
    let mut sent = vec![Vec::new(); sockets.len()];
    for index in 0..count {
        cx.block_until(index, count);
        let connection = index as usize % sockets.len();
        let request = (cx.start.elapsed().as_nanos() as u64).to_be_bytes();
        sockets[connection].write_all(&request).unwrap();
        sent[connection].extend(request);
    }
    for (socket, sent) in sockets.iter_mut().zip(sent) {
        let mut replies = vec![0; sent.len()];
        socket.read_exact(&mut replies).unwrap();
        assert!(replies == sent, "each reply echoes its request");
    }
}

async fn serve(
    cx: Context,
    socket: net::TcpStream,
    handler: Handler,
    actor: Option<Actor>,
) -> Samples {
    let (mut socket, mut samples) = (TcpStream::from_std(socket).unwrap(), Vec::new());
    // An early end or an error leaves the client without a reply, which it reports.
    while let Ok(sent) = socket.read_u64().await {
        if let (Handler::Calls(calls), Some(actor)) = (handler, &actor) {
            actor.call(calls).await;
        }
        match handler {
            Handler::Spawned => cx.spawn(async move { cx.work() }).await.unwrap(),
            Handler::Inline | Handler::Calls(_) => cx.work(),
        }
        // The write may hand this core to the client's thread, so the clock is read first.
        samples.push(cx.start.elapsed() - Duration::from_nanos(sent));
        socket.write_u64(sent).await.unwrap();
    }
    samples
}
