//! Copies between stacks.
//!
//! How far a copy has read ahead is its own affair. So only one stream of a copy can fail, and after
//! a reader's error the bytes at the far end are not compared.

use fastrand::Rng;
use futures::future::try_join;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};

use super::scripted::{ANY, HARMLESS, Scripted};
use super::{readers, show, size, text, writers};
use crate::io::notes::{Bytes, note, one_of, outcome};
use crate::io::random_bytes;

pub async fn one_way(rng: &mut Rng) {
    let reader_fails = rng.bool();
    let (reads, writes) = if reader_fails { (ANY, HARMLESS) } else { (HARMLESS, ANY) };
    let far = Scripted::new(rng, Vec::new(), 150, writes);
    let mut writer = match reader_fails {
        true => writers::stack(rng, far.clone()),
        false => Box::new(far.clone()),
    };
    let result = match rng.bool() {
        true => io::copy(&mut readers::stack(rng, reads), &mut writer).await,
        false => io::copy_buf(&mut readers::buffered_stack(rng, reads), &mut writer).await,
    };
    if result.is_ok() {
        let far = far.state();
        assert_eq!(far.flushed, far.bytes.get_ref().len(), "a copy ended without a flush");
    }
    let bytes = (result.is_ok() || !reader_fails).then(|| far.contents());
    note(format_args!("copy: {}, far end {bytes:?}", show(Some(result))));
}

pub async fn both_ways(rng: &mut Rng) {
    if rng.u8(..4) == 0 {
        return echo(rng).await;
    }
    let ends = [(); 2].map(|()| Scripted::new(rng, Vec::new(), 150, HARMLESS));
    let [mut a, mut b] = ends.clone().map(|far| {
        let bytes = text(rng, 8);
        io::join(Scripted::new(rng, bytes, 150, HARMLESS), writers::stack(rng, far))
    });
    let (there, back) = (1 + size(rng), 1 + size(rng));
    one_of!(rng, outcome, {
        1 => io::copy_bidirectional(&mut a, &mut b).await,
        1 => io::copy_bidirectional_with_sizes(&mut a, &mut b, there, back).await,
    });
    for far in ends {
        let bytes = far.contents();
        note(format_args!("  far end {bytes:?}, shut down {} times", far.state().shutdowns));
    }
}

/// The client reads nothing until it has sent everything, so the copy's buffer has to hold it.
async fn echo(rng: &mut Rng) {
    let (sent, (mut client, server)) = (random_bytes(rng, 12), io::duplex(1 + size(rng)));
    note(format_args!("echo of {} bytes", sent.len()));
    let serve = async {
        let (mut requests, mut replies) = io::split(server);
        io::copy(&mut requests, &mut replies).await
    };
    let ask = async {
        let mut echoed = Vec::new();
        client.write_all(&sent).await?;
        client.shutdown().await?;
        client.read_to_end(&mut echoed).await?;
        assert_eq!(echoed, sent);
        Ok(Bytes(echoed))
    };
    note(format_args!("echo: {}", outcome(try_join(serve, ask).await)));
}
