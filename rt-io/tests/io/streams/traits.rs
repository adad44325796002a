//! The auto traits that programs rely on. These are checked by compiling.

#![expect(dead_code)]

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use rt_io::io::{self, AsyncBufReadExt, AsyncSeekExt, AsyncWriteExt, DuplexStream};
use rt_io::{fs, process, signal};

const fn shared<T: Debug + Send + Sync + Unpin>() {}
const fn unwind_safe<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
fn sendable(_: impl Future + Send + Sync) {}

macro_rules! all {
    ($check:ident: $($type:ty),*) => {
        $(const _: () = $check::<$type>();)*
    };
}

type Stream = DuplexStream;
all!(unwind_safe: Stream, io::SimplexStream, io::Empty, io::Repeat, io::Sink);
all!(unwind_safe: io::BufReader<Stream>, io::BufWriter<Stream>, io::BufStream<Stream>);
all!(unwind_safe: io::Take<Stream>, io::Chain<Stream, Stream>, io::Join<Stream, Stream>);
all!(unwind_safe: io::Lines<Stream>, io::Split<Stream>, io::ReadHalf<fs::File>, io::WriteHalf<fs::File>);
all!(unwind_safe: io::Stdin, io::Stdout, io::Stderr);
#[cfg(unix)]
all!(unwind_safe: signal::unix::SignalKind);
all!(unwind_safe: fs::DirBuilder, fs::DirEntry, fs::FileTimes, fs::OpenOptions);
all!(unwind_safe: process::ChildStdin, process::ChildStdout, process::ChildStderr);
all!(shared: fs::File, fs::ReadDir, process::Child, process::Command);
#[cfg(unix)]
all!(shared: signal::unix::Signal);
#[cfg(windows)]
all!(shared: signal::windows::CtrlC);

fn a_file_can_be_moved_across_an_unwind(file: fs::File) -> impl UnwindSafe {
    file
}

/// The bounds name the extension traits, so the compiler cannot look at their blanket impls.
fn generic_futures_are_send<S>(stream: &mut S, other: &mut S)
where
    S: io::AsyncReadExt + AsyncBufReadExt + AsyncWriteExt + AsyncSeekExt + Unpin + Send + Sync,
{
    sendable(async {
        stream.read_u32().await?;
        stream.read_line(&mut String::new()).await?;
        stream.fill_buf().await?;
        stream.write_all(b"").await?;
        stream.rewind().await?;
        io::copy(stream, other).await?;
        io::copy_bidirectional(stream, other).await
    });
}

fn other_futures_are_send(file: fs::File, dir: &mut fs::ReadDir, mut child: process::Child) {
    sendable(fs::File::open(""));
    sendable(fs::write("", ""));
    sendable(fs::read_dir(""));
    sendable(fs::DirBuilder::new().create(""));
    sendable(file.metadata());
    sendable(file.try_clone());
    sendable(file.into_std());
    sendable(dir.next_entry());
    sendable(signal::ctrl_c());
    sendable(child.kill());
    sendable(child.wait_with_output());
}

fn a_commands_futures_outlive_it() -> impl Send + Sync + 'static {
    (process::Command::new("").status(), process::Command::new("").output())
}
