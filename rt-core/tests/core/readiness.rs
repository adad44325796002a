use std::future::poll_fn;
use std::io::{Read, Write};
use std::sync::Arc;

use rt_core::driver::Direction;
use rt_core::spawn;

use crate::probes::*;

#[test]
fn a_reader_and_a_writer_on_one_socket_lose_no_wake_up() {
    const BYTES: usize = 1 << 20;
    for runtime in all_runtimes() {
        let (socket, peer) = socket_pair(runtime.handle());
        let echo = std::thread::spawn(move || std::io::copy(&mut &peer, &mut &peer).unwrap());
        let socket = Arc::new(socket);
        let transfer = |direction| {
            let socket = Arc::clone(&socket);
            spawn(async move {
                let (mut moved, mut chunk) = (0, [0; 512]);
                while moved < BYTES {
                    let end = chunk.len().min(BYTES - moved);
                    let mut step = |mut io: &std::os::unix::net::UnixStream| match direction {
                        Direction::Read => io.read(&mut chunk[..end]),
                        Direction::Write => io.write(&chunk[..end]),
                    };
                    moved += poll_fn(|cx| socket.poll_io(cx, direction, &mut step)).await.unwrap();
                }
            })
        };
        let both = async {
            futures::future::try_join(transfer(Direction::Read), transfer(Direction::Write)).await
        };
        runtime.block_on(both).unwrap();
        drop(socket);
        assert_eq!(echo.join().unwrap(), BYTES as u64);
    }
}

#[test]
fn a_hang_up_wakes_a_reader_on_this_or_another_runtime() {
    let home = workers(2);
    for runtime in all_runtimes().iter().chain([&home]) {
        let (socket, peer) = socket_pair(home.handle());
        let waits = Counter::default();
        let waited = waits.clone();
        std::thread::spawn(move || drop((wait_until(|| waits.get() > 0), peer)));
        assert_eq!(
            in_task(runtime, async move { read_byte(&socket, &waited).await.unwrap() }),
            None
        );
    }
}
