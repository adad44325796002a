//! The standard streams, each test in a process whose streams are pipes.

use std::io::{BufRead, BufReader, Write};

use rt_io::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};

use crate::isolation::*;
use crate::probes::*;

#[test]
fn input_is_copied_whole_and_unflushed_output_survives_a_shutdown() {
    let text = "a line\n".repeat(100_000) + "and no newline";
    let Some(mut command) = own_process() else {
        current_thread().block_on(async {
            rt_io::io::copy(&mut stdin(), &mut stderr()).await.unwrap();
            stdout().write_all(b"last words").await.unwrap();
        });
        // SAFETY: it ends the process, without the flush that the standard library would make.
        unsafe { libc::_exit(0) }
    };
    let mut child = command.spawn().unwrap();
    let (mut input, sent) = (child.stdin.take().unwrap(), text.clone());
    std::thread::spawn(move || input.write_all(sent.as_bytes()));
    let output = child.wait_with_output().unwrap();
    assert!(output.stderr == text.as_bytes());
    assert!(output.stdout.ends_with(b"last words"));
}

#[test]
fn a_waiting_read_holds_up_no_shutdown_and_loses_nothing() {
    let Some(mut command) = own_process() else {
        let mut input = stdin();
        assert!(
            current_thread().block_on(async { poll_once(input.read(&mut [0; 9])) }).is_pending()
        );
        eprintln!("the runtime has ended");
        return assert_eq!(current_thread().block_on(input.read_u16()).unwrap(), 0x0102);
    };
    let mut child = command.spawn().unwrap();
    let said = BufReader::new(child.stderr.as_mut().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "the runtime has ended");
    child.stdin.as_mut().unwrap().write_all(&[1, 2]).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_reading_thread_ends_with_the_last_handle_or_the_last_read() {
    let Some(mut command) = own_process() else {
        let has_thread = || {
            let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            let mut names = threads.flat_map(|thread| std::fs::read(thread.path().join("comm")));
            names.any(|name| name == b"rt-stdin\n")
        };
        let mut input = stdin();
        assert!(block_on(input.read_u8()).is_ok() && has_thread());
        drop(input);
        eventually(|| !has_thread());

        assert!(poll_once(stdin().read_u8()).is_pending());
        eventually(has_thread);
        eprintln!("a read is abandoned");
        return eventually(|| !has_thread());
    };
    let mut child = command.spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&[1]).unwrap();
    let said = BufReader::new(child.stderr.as_mut().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "a read is abandoned");
    assert!(child.wait().unwrap().success());
}
