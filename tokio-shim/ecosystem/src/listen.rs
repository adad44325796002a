//! What the example services do with their routes.

use axum::Router;
use tokio::io;
use tokio::net::TcpListener;

/// Serves on the address in the first argument, or on any port of loopback, until standard input ends.
pub async fn serve(routes: Router) -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:0".into());
    let listener = TcpListener::bind(address).await?;
    println!("{} is serving until standard input ends (Ctrl-D)", listener.local_addr()?);
    let input_ends = async {
        // An input that cannot be read has ended too.
        let _ = io::copy(&mut io::stdin(), &mut io::sink()).await;
    };
    axum::serve(listener, routes).with_graceful_shutdown(input_ends).await
}
