//! Child processes

use std::ffi::c_int;
use std::io;
use std::pin::pin;
use std::process::Stdio;

use rt_core::Handle;
use rt_io::process::{Child, Command};

use super::stream::Stream;
use super::sys;
use crate::api::op::{Op, make};
use crate::boundary::entry::{call, call_or_default, create};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, In, Out, Strings, Text, VersionedIn, os_str};
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::closable_queue::ClosableQueue;
use crate::runtime::{Runtime, in_runtime};

/// A child process.
#[doc(alias = "rt_process")]
pub struct Process {
    child: ClosableQueue<Child>,
    id: u32,
    runtime: Handle,
}

/// How to start a child. Zero it, set `size`, and then set what should differ from this process.
#[repr(C)]
#[doc(alias = "rt_process_options")]
pub struct ProcessOptions {
    /// `sizeof(rt_process_options)`.
    pub size: usize,
    /// Its working directory.
    pub cwd: Text,
    /// Its whole environment: strings such as "NAME=value", and then NULL.
    pub env: Strings,
    /// Where to store a stream, which the caller frees, that writes to its standard input.
    pub input: Out<*mut Stream>,
    /// Where to store one that reads its standard output.
    pub output: Out<*mut Stream>,
    /// Where to store one that reads its standard error.
    pub errors: Out<*mut Stream>,
    /// Three descriptors, which stay the caller's, for those of its standard input, output and error
    /// that have no stream above. -1 is /dev/null.
    pub stdio: In<c_int>,
    /// Its user.
    pub uid: u32,
    /// Its group.
    pub gid: u32,
    /// If not 0, it leads a new process group, which a terminal's Ctrl-C does not reach.
    pub new_group: usize,
}

impl ProcessOptions {
    fn streams(&self) -> [&Out<*mut Stream>; 3] {
        [&self.input, &self.output, &self.errors]
    }

    fn command(&self, argv: &Strings) -> Result<Command> {
        let mut argv = argv.get().into_iter().flatten();
        let mut command = Command::new(os_str(argv.next().ok_or(Invalid::NoProgram)?)?);
        for argument in argv {
            command.arg(os_str(argument)?);
        }
        match self.cwd.path() {
            Err(error) if error == Invalid::NullText.into() => {}
            cwd => _ = command.current_dir(cwd?),
        }
        if let Some(env) = self.env.get() {
            command.env_clear();
            for entry in env {
                let mut parts = entry.splitn(2, |&it| it == b'=');
                let (name, value) = parts.next().zip(parts.next()).ok_or(Invalid::Variable)?;
                ensure(!name.is_empty(), Invalid::Variable)?;
                command.env(os_str(name)?, os_str(value)?);
            }
        }
        sys::set_identity(&mut command, self.uid, self.gid, self.new_group != 0)?;
        Ok(command)
    }

    /// What the child gets as descriptor `number`, and our end if that is a pipe.
    fn stdio(&self, runtime: &Handle, number: usize) -> Result<(Stdio, Option<CachedArc<Stream>>)> {
        if self.streams()[number].is_wanted() {
            let (reader, writer) = io::pipe()?;
            let (its, ours) = match number {
                0 => (reader.into(), sys::pipe_to_child(runtime, writer)?),
                _ => (writer.into(), sys::pipe_from_child(runtime, reader)?),
            };
            return Ok((its, Some(Stream::new(runtime, ours))));
        }
        let given = self.stdio.array(3).ok().map(|descriptors| descriptors[number]);
        Ok(match given {
            None => (Stdio::inherit(), None),
            Some(-1) => (Stdio::null(), None),
            Some(fd) => (sys::stdio(fd)?, None),
        })
    }
}

/// Starts a child, and returns once its program is running. `argv` ends with NULL. Its first string
/// is the program, which is looked for in `PATH` unless it has a slash; no shell is involved. The
/// child has no signal blocked, and no descriptor of ours. `options` may be NULL.
///
/// The caller frees `*out`. Returns `RT_OK`; `RT_E_IO`, as with `ENOENT` for no such program or
/// directory; `RT_E_SHUTDOWN`; `RT_E_INVALID` for an empty `argv`, a bad variable or an unknown size.
#[unsafe(no_mangle)]
pub extern "C" fn rt_process_spawn(
    runtime: Counted<Runtime>,
    argv: Strings,
    options: VersionedIn<ProcessOptions>,
    out: Out<*mut Process>,
) -> Status {
    create(out, || {
        let options = options.read(size_of::<ProcessOptions>())?;
        options.streams().iter().for_each(|out| out.set(std::ptr::null_mut));
        let (runtime, mut command) = (runtime.get()?.open_handle()?, options.command(&argv)?);
        let stdio = |number| options.stdio(runtime, number);
        let (input, output, errors) = (stdio(0)?, stdio(1)?, stdio(2)?);
        command.stdin(input.0).stdout(output.0).stderr(errors.0);
        let child = in_runtime(runtime, || command.spawn())?;
        for (out, stream) in options.streams().into_iter().zip([input.1, output.1, errors.1]) {
            out.set(|| stream.expect("it was wanted").into_raw());
        }
        let (id, child) = (child.id().expect("it has not been reaped"), ClosableQueue::new(child));
        Ok(CachedArc::new(|| Process { child, id, runtime: runtime.clone() }).into_raw())
    })
}

/// Makes an op that waits for a child to end. Cancelling it does nothing to the child.
///
/// It ends with `RT_OK` and, as its size, the status that `waitpid` gives: 0 for success, or else
/// see `WEXITSTATUS` and `WTERMSIG`. Later ops give the same. It may end with `RT_E_SHUTDOWN`, or
/// with `RT_E_IO` if the host has reaped the child itself or ignores `SIGCHLD`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_process_exited(process: Counted<Process>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let process = process.share()?;
        Ok((Some(process.runtime.id()), move || async move {
            // A kill needs the child meanwhile, so each poll makes a new wait. The child keeps the waker.
            let status = process.child.take(|child, cx| {
                in_runtime(&process.runtime, || pin!(child.wait()).poll(cx)).map_err(Into::into)
            });
            Ok(OpOutcome { size: sys::raw_status(status.await?), ..OpOutcome::OK })
        }))
    })
}

/// Sends a child a signal. Once it has ended this does nothing, so no other process can get it.
///
/// Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_process_kill(process: Counted<Process>, signal: c_int) -> Status {
    call(|| {
        let process = process.share()?;
        let kill = |child: &mut Child| Ok(sys::kill(child, signal).map(|()| child.id().is_none())?);
        // On Windows a kill reaps a child that has ended, which drops the waker of the op that waits.
        if process.child.with(kill)? {
            process.child.wake_front();
        }
        Ok(())
    })
}

/// A child's process id. Once an op has reported its end, that may be another's.
#[unsafe(no_mangle)]
pub extern "C" fn rt_process_id(process: Counted<Process>) -> c_int {
    call_or_default(|| Ok(process.get()?.id.cast_signed()))
}

/// Frees the handle. A child that has not ended runs on, and leaves no zombie: a thread waits for it,
/// even after the runtime has ended.
#[unsafe(no_mangle)]
pub extern "C" fn rt_process_free(process: Counted<Process>) {
    call_or_default(|| process.take().map(drop));
}
