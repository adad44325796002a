//! What the reactor asks of epoll, as the kernel lists it.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;

use rt_core::driver::{Interest, Readiness};
use rt_core::worker_index;

use crate::probes::*;
use crate::readiness::assert_waits;

fn wait_often(socket: &Readiness<Socket>) {
    for _ in 0..100 {
        assert_waits(std::pin::pin!(socket.ready(Interest::READABLE)), Waker::noop());
    }
}

/// The pollers that watch `socket` and the events that each asks for, as the kernel lists them.
fn watchers(socket: &impl AsRawFd) -> BTreeMap<PathBuf, i32> {
    let inode = std::fs::metadata(format!("/proc/self/fd/{}", socket.as_raw_fd())).unwrap().ino();
    let watches = |info: PathBuf| {
        let text = std::fs::read_to_string(&info).ok()?;
        let line = text.lines().find(|line| line.contains(&format!(" ino:{inode:x} ")))?;
        Some((info, u32::from_str_radix(line.split_whitespace().nth(3)?, 16).ok()? as i32))
    };
    let infos = std::fs::read_dir("/proc/self/fdinfo").unwrap();
    infos.map(|info| info.unwrap().path()).filter_map(watches).collect()
}

#[test]
fn a_socket_keeps_its_poller_whichever_worker_waits_for_it() {
    let runtime = workers(2);
    let (socket, mut peer) = socket_pair(runtime.handle());
    let (socket, waits) = (Arc::new(socket), Counter::default());
    let first = watchers(socket.get_ref());
    let both_run = Arc::new(std::sync::Barrier::new(2));
    let on_each_worker = [(); 2].map(|()| {
        let (socket, waits, both_run) = (socket.clone(), waits.clone(), both_run.clone());
        runtime.spawn(async move {
            both_run.wait();
            if worker_index() == Some(1) {
                wait_often(&socket);
                assert_eq!(read_byte(&socket, &waits).await.unwrap(), Some(1));
            }
        })
    });
    wait_until(|| waits.get() > 0);
    let second = watchers(socket.get_ref());
    // The portable path has two descriptors for its one epoll.
    assert!(second.len() == 1 + usize::from(cfg!(rt_portable)) && second.keys().eq(first.keys()));
    peer.write_all(&[1]).unwrap();
    runtime.block_on(futures::future::try_join_all(on_each_worker)).unwrap();
}

#[test]
fn write_events_are_turned_off_until_a_write_blocks() {
    let runtime = current_thread();
    let (socket, mut peer) = socket_pair(runtime.handle());
    let watches_writes = || watchers(socket.get_ref()).values().any(|it| it & libc::EPOLLOUT != 0);
    runtime.block_on(socket.ready(Interest::WRITABLE)).unwrap();
    wait_often(&socket);
    assert!(!watches_writes());

    let write = || socket.try_io(Interest::WRITABLE, |mut io| io.write(&[0; 4096])).ok();
    let sent = std::iter::from_fn(write).sum();
    assert!(watches_writes());
    peer.read_exact(&mut vec![0; sent]).unwrap();
    runtime.block_on(socket.ready(Interest::WRITABLE)).unwrap();
    assert_eq!(write(), Some(4096));
}
