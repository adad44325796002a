//! A client that makes one request at a time. By its path, a dump takes this file for a dependency's.

use rt::sync::{Mutex, Notify};

pub async fn request(connection: &Mutex<()>, answer: &Notify) {
    exchange(connection, answer).await;
}

async fn exchange(connection: &Mutex<()>, answer: &Notify) {
    let _connection = connection.lock().await;
    answer.notified().await;
}
