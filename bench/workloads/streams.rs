//! Files, pipes in memory, copies and buffers.

use std::io::SeekFrom;
use std::path::PathBuf;
use std::sync::Arc;

use harness::{Row, Run};
use tokio::fs::{self, File};
use tokio::io::{
    self, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader, BufWriter,
};

use crate::runtime::{in_task, sum_below};

harness::subject!(|| vec![
    Row::new("files/read_4k", |run| file_reads(run, 4 * KIB, 64)),
    Row::new("files/read_256k", |run| file_reads(run, 256 * KIB, 16)),
    Row::new("files/write_100", |run| file_writes(run, 100, 64)),
    Row::new("files/write_256k", |run| file_writes(run, 256 * KIB, 16)),
    Row::new("files/read_to_end", read_to_end),
    Row::new("files/many_tasks", many_tasks),
    Row::new("files/copy", file_copy),
    Row::new("files/read_dir", read_dir),
    Row::new("files/metadata", metadata),
    Row::new("files/whole_4_mib", whole_file),
    Row::new("streams/duplex_echo", duplex_echo),
    Row::new("streams/duplex_bulk", duplex_bulk),
    Row::new("streams/copy", copy),
    Row::new("streams/copy_bidirectional", proxy),
    Row::new("streams/lines", lines),
    Row::new("streams/buffered_numbers", buffered_numbers),
]);

const KIB: u64 = 1024;

/// A folder of this run's own, which goes when the run ends.
struct Folder(PathBuf);

impl Folder {
    /// With `count` files of `len` sevens, named by number.
    fn with_files(count: u64, len: u64) -> Arc<Self> {
        let folder = Self(std::env::temp_dir().join(format!("rt-bench-{}", std::process::id())));
        std::fs::create_dir(&folder.0).unwrap();
        (0..count).for_each(|n| std::fs::write(folder.file(n), sevens(len)).unwrap());
        Arc::new(folder)
    }

    fn file(&self, number: u64) -> PathBuf {
        self.0.join(number.to_string())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).unwrap();
    }
}

fn sevens(len: u64) -> Vec<u8> {
    vec![7; len as usize]
}

/// Times `round` in a task, lending it `shared`.
fn with<T, F>(run: Run, shared: Arc<T>, round: impl Fn(Arc<T>) -> F + Send + 'static) -> f64
where
    T: Send + Sync + 'static,
    F: Future<Output = u64> + Send + 'static,
{
    in_task(run, run.wall(move || round(shared.clone())))
}

/// Per read, from the page cache.
fn file_reads(run: Run, chunk: u64, reads: u64) -> f64 {
    let chunk = run.size(chunk);
    with(run, Folder::with_files(1, chunk * reads), move |folder| async move {
        let (mut file, mut buf) = (File::open(folder.file(0)).await.unwrap(), sevens(chunk));
        for _ in 0..reads {
            buf[0] = 0;
            file.read_exact(&mut buf).await.unwrap();
            assert_eq!(buf[0], 7);
        }
        reads
    })
}

/// Per write, over what is already in the page cache.
fn file_writes(run: Run, chunk: u64, writes: u64) -> f64 {
    let chunk = run.size(chunk);
    with(run, Folder::with_files(1, chunk * writes), move |folder| async move {
        let mut file = File::options().write(true).open(folder.file(0)).await.unwrap();
        let buf = sevens(chunk);
        for _ in 0..writes {
            file.write_all(&buf).await.unwrap();
        }
        file.flush().await.unwrap();
        assert_eq!(file.seek(SeekFrom::Current(0)).await.unwrap(), chunk * writes);
        writes
    })
}

fn read_to_end(run: Run) -> f64 {
    let len = run.size(20 * KIB);
    with(run, Folder::with_files(1, len), move |folder| async move {
        let mut file = File::open(folder.file(0)).await.unwrap();
        assert_eq!(file.read_to_end(&mut Vec::new()).await.unwrap() as u64, len);
        1
    })
}

/// Per small file, each read whole by a task of its own.
fn many_tasks(run: Run) -> f64 {
    let files = run.size(32);
    with(run, Folder::with_files(files, KIB), move |folder| async move {
        let tasks: Vec<_> = (0..files).map(|n| tokio::spawn(fs::read(folder.file(n)))).collect();
        for task in tasks {
            assert_eq!(task.await.unwrap().unwrap().len() as u64, KIB);
        }
        files
    })
}

/// Per KiB.
fn file_copy(run: Run) -> f64 {
    let len = run.size(1024) * KIB;
    with(run, Folder::with_files(2, len), move |folder| async move {
        let mut from = File::open(folder.file(0)).await.unwrap();
        let mut to = File::options().write(true).open(folder.file(1)).await.unwrap();
        assert_eq!(io::copy(&mut from, &mut to).await.unwrap(), len);
        len / KIB
    })
}

/// Per entry.
fn read_dir(run: Run) -> f64 {
    let files = run.size(300);
    with(run, Folder::with_files(files, 0), move |folder| async move {
        let (mut entries, mut found) = (fs::read_dir(&folder.0).await.unwrap(), 0);
        while let Some(entry) = entries.next_entry().await.unwrap() {
            found += u64::from(entry.file_type().await.unwrap().is_file());
        }
        assert_eq!(found, files);
        files
    })
}

fn metadata(run: Run) -> f64 {
    with(run, Folder::with_files(1, KIB), move |folder| async move {
        assert_eq!(fs::metadata(folder.file(0)).await.unwrap().len(), KIB);
        1
    })
}

/// Per file, read whole and written back.
fn whole_file(run: Run) -> f64 {
    let len = run.size(4096) * KIB;
    with(run, Folder::with_files(1, len), move |folder| async move {
        let (mut file, mut bytes) = (File::open(folder.file(0)).await.unwrap(), Vec::new());
        assert_eq!(file.read_to_end(&mut bytes).await.unwrap() as u64, len);
        let mut file = File::options().write(true).open(folder.file(0)).await.unwrap();
        file.write_all(&bytes).await.unwrap();
        file.flush().await.unwrap();
        1
    })
}

/// Per round trip between two tasks.
fn duplex_echo(run: Run) -> f64 {
    let trips = run.size(1000);
    let round = move || async move {
        let (mut near, far) = io::duplex(1024);
        let echo = tokio::spawn(async {
            let (mut reader, mut writer) = io::split(far);
            io::copy(&mut reader, &mut writer).await.unwrap()
        });
        for trip in 0..trips {
            near.write_u64(trip).await.unwrap();
            assert_eq!(near.read_u64().await.unwrap(), trip);
        }
        drop(near);
        assert_eq!(echo.await.unwrap(), 8 * trips);
        trips
    };
    in_task(run, run.wall(round))
}

/// Writes `chunks` of 4 KiB, and then ends the stream.
async fn pour(mut stream: io::DuplexStream, chunks: u64) {
    let chunk = sevens(4 * KIB);
    for _ in 0..chunks {
        stream.write_all(&chunk).await.unwrap();
    }
}

/// Reads to the end, 4 KiB at a time, and counts the bytes.
async fn soak(mut stream: io::DuplexStream) -> u64 {
    let (mut buf, mut total) = (sevens(4 * KIB), 0);
    while let count @ 1.. = stream.read(&mut buf).await.unwrap() {
        total += count as u64;
    }
    total
}

/// Per 4 KiB from one task to another.
fn duplex_bulk(run: Run) -> f64 {
    let chunks = run.size(1000);
    let round = move || async move {
        let (near, far) = io::duplex(64 * 1024);
        tokio::spawn(pour(near, chunks));
        assert_eq!(soak(far).await, chunks * 4 * KIB);
        chunks
    };
    in_task(run, run.wall(round))
}

/// Per 4 KiB through a task in the middle.
fn proxy(run: Run) -> f64 {
    let chunks = run.size(1000);
    let round = move || async move {
        let ((client, mut a), (mut b, server)) = (io::duplex(64 * 1024), io::duplex(64 * 1024));
        tokio::spawn(pour(client, chunks));
        let proxy = tokio::spawn(async move { io::copy_bidirectional(&mut a, &mut b).await });
        assert_eq!(soak(server).await, chunks * 4 * KIB);
        assert_eq!(proxy.await.unwrap().unwrap(), (chunks * 4 * KIB, 0));
        chunks
    };
    in_task(run, run.wall(round))
}

/// Per 4 KiB, from memory to memory.
fn copy(run: Run) -> f64 {
    let chunks = run.size(256);
    let places = Arc::new((sevens(chunks * 4 * KIB), tokio::sync::Mutex::new(Vec::new())));
    with(run, places, move |places| async move {
        let (from, mut to) = (&places.0, places.1.lock().await);
        to.clear();
        io::copy(&mut &from[..], &mut *to).await.unwrap();
        assert_eq!(to.len(), from.len());
        chunks
    })
}

/// Per line.
fn lines(run: Run) -> f64 {
    let count = run.size(2000);
    let text: String = (0..count).map(|n| format!("{}\n", "x".repeat(n as usize % 120))).collect();
    with(run, Arc::new(text), move |text| async move {
        let (mut lines, mut bytes) = (BufReader::new(text.as_bytes()).lines(), 0);
        while let Some(line) = lines.next_line().await.unwrap() {
            bytes += line.len() + 1;
        }
        assert_eq!(bytes, text.len());
        count
    })
}

/// Per number written and read back.
fn buffered_numbers(run: Run) -> f64 {
    let count = run.size(10_000);
    let round = move || async move {
        let mut writer = BufWriter::new(Vec::new());
        for n in 0..count {
            writer.write_u32(n as u32).await.unwrap();
        }
        writer.flush().await.unwrap();
        let (mut reader, mut sum) = (BufReader::new(&writer.get_ref()[..]), 0);
        for _ in 0..count {
            sum += u64::from(reader.read_u32().await.unwrap());
        }
        assert_eq!(sum, sum_below(count));
        count
    };
    in_task(run, run.wall(round))
}
