//! An echo server that limits its connections, times idle ones out, and stops gracefully on Ctrl-C.
//!
//! Usage: `echo_server [ADDRESS [MAX_CONNECTIONS [IDLE_MILLISECONDS]]]`

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{CancellationToken, Semaphore};
use tokio::task::TaskTracker;
use tokio::time::{sleep, timeout};

/// Returns why the connection ended.
async fn echo(
    mut stream: TcpStream,
    idle: Duration,
    stop: CancellationToken,
) -> io::Result<&'static str> {
    let mut buf = [0; 4096];
    loop {
        // Only the read is cancelled, so whatever has been read is answered. A peer that does not
        // take its answer is idle too, and so cannot hold up the stop for longer than that.
        let Some(read) = stop.run_until_cancelled(timeout(idle, stream.read(&mut buf))).await
        else {
            return Ok("the server is stopping");
        };
        match read?? {
            0 => return Ok("the peer left"),
            count => timeout(idle, stream.write_all(&buf[..count])).await??,
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let argument = |index, default: &str| std::env::args().nth(index).unwrap_or(default.into());
    let listener = TcpListener::bind(argument(1, "127.0.0.1:7777")).await?;
    let permits = Arc::new(Semaphore::new(argument(2, "1000").parse()?));
    let idle = Duration::from_millis(argument(3, "30000").parse()?);
    let (stop, tracker) = (CancellationToken::new(), TaskTracker::new());
    // Unlike `signal::ctrl_c()`, these listen at once, and not from their first poll.
    #[cfg(unix)]
    let mut ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    #[cfg(windows)]
    let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
    println!("listening on {}", listener.local_addr()?);

    let serve = async {
        // The permit comes first, so that connections over the limit wait in the kernel's backlog.
        while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    println!("{peer}: open");
                    let connection = echo(stream, idle, stop.clone());
                    tracker.spawn(async move {
                        match connection.await {
                            Ok(reason) => println!("{peer}: closed, {reason}"),
                            Err(error) => println!("{peer}: closed, {}", error.kind()),
                        }
                        drop(permit);
                    });
                }
                // Most likely the process is out of descriptors, and trying again at once would spin.
                Err(error) => {
                    eprintln!("could not accept: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::select! {
        () = serve => {}
        _ = ctrl_c.recv() => println!("stopping"),
    }

    drop(listener);
    stop.cancel();
    tracker.close();
    tracker.wait().await;
    println!("stopped");
    Ok(())
}
