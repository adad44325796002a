//! An ordinary Tokio service, which knows nothing of rt. Three of its routes have bugs.
//!
//! It prints its address, and then the name of each step that a request reaches. It ends with its stdin.

use std::sync::{Arc, Mutex as StdMutex};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::{Barrier, Mutex, Notify};
use tokio::time::sleep;

const SLOW: Duration = Duration::from_secs(3600);

struct Shop {
    prices: StdMutex<u64>,
    stock: Mutex<u64>,
    orders: Mutex<u64>,
    both_locked: Barrier,
    cart: Mutex<u64>,
    cart_is_wanted: Notify,
    ledger: Mutex<u64>,
}

/// A `std` mutex is held over a slow call.
async fn reprice(State(shop): State<Arc<Shop>>) -> String {
    println!("reprice");
    let mut prices = shop.prices.lock().unwrap(); // (victim)
    *prices += fetch_rates();
    prices.to_string()
}

fn fetch_rates() -> u64 {
    std::thread::sleep(SLOW); // (culprit)
    1
}

/// It and `refund` take two locks in opposite orders.
async fn buy(State(shop): State<Arc<Shop>>) -> String {
    let stock = shop.stock.lock().await; // (buy takes)
    shop.both_locked.wait().await;
    println!("buy");
    let orders = shop.orders.lock().await; // (buy waits)
    format!("{stock} {orders}")
}

async fn refund(State(shop): State<Arc<Shop>>) -> String {
    let orders = shop.orders.lock().await; // (refund takes)
    shop.both_locked.wait().await;
    println!("refund");
    let stock = shop.stock.lock().await; // (refund waits)
    format!("{stock} {orders}")
}

/// The first look at the cart loses a `select!`, but keeps its place in line for the lock.
async fn checkout(State(shop): State<Arc<Shop>>) -> String {
    let held = shop.cart.lock().await;
    let mut first = std::pin::pin!(total(&shop));
    shop.cart_is_wanted.notify_one();
    tokio::select! {
        biased;
        total = &mut first => total.to_string(),
        () = shop.cart_is_wanted.notified() => {
            drop(held);
            println!("checkout");
            let cart = shop.cart.lock().await; // (futurelock waits)
            cart.to_string()
        }
    }
}

async fn total(shop: &Shop) -> u64 {
    *shop.cart.lock().await // (futurelock asks)
}

/// Healthy, if slow: requests take turns.
async fn audit(State(shop): State<Arc<Shop>>) -> String {
    println!("audit");
    let ledger = shop.ledger.lock().await; // (audit waits)
    sleep(SLOW).await; // (audit holds)
    ledger.to_string()
}

#[tokio::main(worker_threads = 2)]
async fn main() -> std::io::Result<()> {
    let shop = Shop {
        prices: StdMutex::new(0),
        stock: Mutex::new(0),
        orders: Mutex::new(0),
        both_locked: Barrier::new(2),
        cart: Mutex::new(0),
        cart_is_wanted: Notify::new(),
        ledger: Mutex::new(0),
    };
    let routes = Router::new()
        .route("/reprice", get(reprice))
        .route("/buy", get(buy))
        .route("/refund", get(refund))
        .route("/checkout", get(checkout))
        .route("/audit", get(audit));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    std::thread::spawn(|| {
        _ = std::io::stdin().read_line(&mut String::new());
        std::process::exit(0);
    });
    axum::serve(listener, routes.with_state(Arc::new(shop))).await // (main waits)
}
