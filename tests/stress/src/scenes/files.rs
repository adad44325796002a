//! What a file accepts reaches the disk, even if its writer dies or its runtime is shut down.

use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, process};

use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::bytes;
use crate::actor::Actor;
use crate::plan::spread;

pub async fn write_and_read(mut me: Actor) {
    let length = spread(&mut me.plot, 8) * me.rounds() as usize;
    let (file, accepted) = (nameless_file(), Arc::new(AtomicUsize::new(0)));
    let (witness, promised) = (file.try_clone().unwrap(), accepted.clone());
    me.stage.check_last(move || assert_holds(&witness, promised.load(Relaxed)));

    let mut file = File::from_std(file);
    while let written = accepted.load(Relaxed)
        && written < length
    {
        let result = bytes::write_some(&mut me, &mut file, written, length).await;
        accepted.fetch_add(me.need(result), Relaxed);
    }
    me.digress().await;
    // Otherwise it is dropped with a write in flight.
    if !me.dares() {
        let (flushed, rewound) = (file.flush().await, file.rewind().await);
        me.need(flushed.and(rewound));
        let read = bytes::read_all(&mut me, &mut file).await;
        assert_eq!(read, length);
        me.note(format_args!("read {read}"));
    }
}

fn nameless_file() -> fs::File {
    let name = format!("rt-stress-{}-{}", process::id(), fastrand::u64(..));
    let path = env::temp_dir().join(name);
    let file = fs::File::create_new(&path).unwrap();
    fs::remove_file(path).unwrap();
    file
}

fn assert_holds(file: &fs::File, length: usize) {
    assert_eq!(file.metadata().unwrap().len(), length as u64, "an accepted write was lost");
    let mut buffer = [0; 4096];
    for offset in (0..length).step_by(buffer.len()) {
        let read = file.read_at(&mut buffer, offset as u64).unwrap();
        assert!(buffer[..read] == *bytes::piece(offset, read), "the bytes at {offset} are wrong");
    }
}
