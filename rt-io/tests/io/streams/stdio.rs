//! The standard streams, each test in a process whose streams are pipes.

use std::io::{BufRead, BufReader, Read, Write};
use std::pin::pin;
use std::time::Duration;

use rt_io::fs;
use rt_io::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, stderr, stdin, stdout};

#[cfg(unix)]
use super::file_kinds::set_nonblocking;
use crate::isolation::*;
use crate::probes::*;

fn redirect_input(source: &std::io::PipeReader) {
    #[cfg(unix)]
    super::stdio_process::redirect(0, source);
    #[cfg(windows)]
    crate::windows::redirect(windows_sys::Win32::System::Console::STD_INPUT_HANDLE, source);
}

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
#[cfg(target_os = "linux")]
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

#[test]
fn writes_keep_their_order_whichever_handle_and_runtime_makes_them() {
    let lines = || (0..5000).map(|number| format!("{number}\n"));
    let Some(mut command) = own_process() else {
        let runtimes = both_flavours();
        for (number, line) in lines().enumerate() {
            runtimes[number / 7 % 2].block_on(stderr().write_all(line.as_bytes())).unwrap();
        }
        return;
    };
    assert!(command.output().unwrap().stderr == lines().collect::<String>().as_bytes());
}

#[test]
fn a_flush_waits_for_every_handle_and_for_no_other_runtimes_pool() {
    let Some(mut command) = own_process() else {
        let [stuck, free] = with_one_pool_thread();
        let _held = stuck.block_on(async {
            let held = hold_pool();
            print!("<");
            stdout().write_all(b"a").await.and(stdout().write_all(b"b").await).unwrap();
            assert!(poll_once(stdout().flush()).is_pending());
            held
        });
        free.block_on(stdout().flush()).unwrap();
        print!("c");
        stuck.block_on(stdout().write_all(b"d")).unwrap();
        block_on(stdout().flush()).unwrap();
        return print!(">");
    };
    assert!(String::from_utf8(command.output().unwrap().stdout).unwrap().contains("<abcd>"));
}

#[test]
fn new_handles_wait_for_a_stream_that_is_behind() {
    alone(|| {
        let [runtime, _] = with_one_pool_thread();
        let _context = runtime.enter();
        for len in [1, 1 << 20] {
            let (held, bytes) = (hold_pool(), vec![b' '; len]);
            let accepted = |_: &usize| poll_once(stderr().write(&bytes)).is_ready();
            assert_eq!(
                (0..20_000).take_while(accepted).count(),
                if len == 1 { 1 << 14 } else { 2 }
            );
            drop(held);
            block_on(stderr().flush()).unwrap();
        }
    });
}

#[test]
fn what_was_read_for_a_dropped_handle_goes_to_any_other() {
    let Some(mut command) = own_process() else {
        let dropped = Probe::pending(pin!(stdin().read(&mut [0; 9])));
        assert!(!dropped.is_held());
        let (mut first, mut second) = (stdin(), stdin());
        let probes = [&mut first, &mut second].map(|input| Probe::pending(pin!(input.read_u8())));
        eprintln!("they wait");
        eventually(|| probes.iter().all(|probe| probe.is_woken()));
        assert_eq!(block_on(second.read_u8()).unwrap(), 1);
        drop((first, second));
        return assert_eq!(block_on(stdin().read_u16()).unwrap(), 0x0203);
    };
    let mut child = command.spawn().unwrap();
    let said = BufReader::new(child.stderr.as_mut().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "they wait");
    child.stdin.as_mut().unwrap().write_all(&[1, 2, 3]).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
#[cfg(unix)]
fn non_blocking_streams_wait() {
    let text = "a line\n".repeat(100_000);
    let Some(mut command) = own_process() else {
        (0..=2).step_by(2).for_each(|fd| set_nonblocking(&fd, true));
        return current_thread().block_on(async {
            let (mut input, mut output) = (stdin(), stderr());
            assert!(poll_once(input.read_u8()).is_pending());
            output.write_all(text.as_bytes()).await.and(output.flush().await).unwrap();
            assert_eq!(input.read_u8().await.unwrap(), b'!');
        });
    };
    let (mut child, mut got) = (command.spawn().unwrap(), vec![0; text.len()]);
    child.stderr.as_mut().unwrap().read_exact(&mut got).unwrap();
    child.stdin.as_mut().unwrap().write_all(b"!").unwrap();
    assert!(got == text.as_bytes() && child.wait().unwrap().success());
}

#[test]
fn what_the_standard_library_has_buffered_is_read_first() {
    let Some(mut command) = own_process() else {
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return assert_eq!(block_on(stdin().read_u8()).unwrap(), b'b');
    };
    let mut child = command.spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"a\nb").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn every_failure_that_a_shutdown_causes_is_known_as_one() {
    let folder = tempfile::tempdir().unwrap();
    (0..200).for_each(|name| std::fs::write(folder.path().join(name.to_string()), "").unwrap());
    let runtime = current_thread();
    let mut entries = runtime.block_on(fs::read_dir(&folder)).unwrap();
    let mut file = runtime.block_on(fs::File::open(folder.path().join("0"))).unwrap();
    let ended = runtime.handle().clone();
    drop(runtime);
    let _context = ended.enter();
    let mut listing = std::iter::repeat_with(|| block_on(entries.next_entry()));
    for error in [
        block_on(stdout().write_u8(0)).err(),
        block_on(stderr().write_u8(0)).err(),
        block_on(fs::metadata(&folder)).err(),
        block_on(file.metadata()).err(),
        block_on(file.rewind()).err(),
        block_on(rt_io::net::lookup_host("localhost:1")).err(),
        listing.by_ref().take(200).find_map(Result::err),
    ] {
        assert!(rt_core::is_rt_shutdown_err(&error.unwrap()));
    }
}

#[test]
fn a_paused_clock_waits_for_input_that_has_come_and_for_no_other() {
    alone(|| {
        let (source, mut feed) = std::io::pipe().unwrap();
        redirect_input(&source);
        let runtime = rt_core::Builder::new_current_thread().start_paused(true).build().unwrap();
        let read = async || rt_time::timeout(Duration::from_secs(1), stdin().read_u8()).await;
        for byte in 0..20 {
            feed.write_all(&[byte]).unwrap();
            assert_eq!(runtime.block_on(read()).unwrap().unwrap(), byte);
        }
        runtime.block_on(read()).unwrap_err();
    });
}

#[test]
fn a_read_that_a_shutdown_would_wait_for_fails_and_loses_nothing() {
    alone(|| {
        let (source, mut feed) = std::io::pipe().unwrap();
        redirect_input(&source);
        for (runtime, in_place) in
            [(current_thread(), false), (workers(1), false), (workers(1), true)]
        {
            let (report, reports) = std::sync::mpsc::channel();
            let read = move || {
                let mut input = stdin();
                assert!(poll_once(input.read_u8()).is_pending());
                report.send(true).unwrap();
                for mut input in [input, stdin()] {
                    let error = block_on(input.read_u8()).unwrap_err();
                    report.send(rt_core::is_rt_shutdown_err(&error)).unwrap();
                }
            };
            match in_place {
                true => drop(runtime.spawn(async { rt_core::block_in_place(read) })),
                false => drop(runtime.spawn_blocking(read)),
            }
            reports.recv().unwrap();
            drop(runtime);
            assert_eq!(reports.try_iter().collect::<Vec<_>>(), [true; 2]);
        }
        feed.write_all(b"a").unwrap();
        assert_eq!(block_on(stdin().read_u8()).unwrap(), b'a');
    });
}

#[test]
fn a_flush_after_a_dropped_one_waits_for_what_other_handles_have_written_since() {
    alone(|| {
        let runtime = current_thread();
        let pool = rt_core::driver::blocking_pool(runtime.handle());
        runtime.block_on(async {
            let mut flusher = stderr();
            for _ in 0..2 {
                // Nothing can be written while this is held.
                let held = std::io::stderr().lock();
                stderr().write_all(b"a line\n").await.unwrap();
                let flush = poll_once(flusher.flush());
                drop(held);
                assert!(flush.is_pending());
                while !pool.is_idle() {
                    std::thread::yield_now();
                }
            }
        });
    });
}
