//! Files

use std::ffi::c_int;
use std::fs::File;

use super::drive::on_pool;
use super::stream::{Stream, read_buffer};
use super::sys::{self, OpenedFile};
use crate::api::op::{Op, make};
use crate::boundary::error::{Result, ensure, os_error};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, InBytes, Out, OutBytes, Text, fill};
use crate::boundary::sanitizer::TsanSide;
use crate::boundary::status::Status;
use crate::host::outcome::OpOutcome;
use crate::runtime::Runtime;

/// The most bytes in one job, which has a copy of its own so that its op can be freed at any time.
/// It trades trips to the pool against that memory.
const MAX_JOB_SIZE: usize = 2 << 20;

/// Makes an op that opens `path`, which is copied, on the blocking pool. `flags` and `mode` are those
/// of `open`, and `O_CLOEXEC` is added. For a log, pass `O_WRONLY | O_CREAT | O_APPEND`.
///
/// The op ends with `RT_OK` and, as its value, an `rt_stream` to be freed; or with `RT_E_IO` or
/// `RT_E_SHUTDOWN`, which this call may return too. A cancelled op may still create the file. Any op
/// that needs the pool ends with `RT_E_FAILED` or `RT_E_IO` if the system refuses that a thread.
#[unsafe(no_mangle)]
pub extern "C" fn rt_file_open(
    runtime: Counted<Runtime>,
    path: Text,
    flags: c_int,
    mode: u32,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (runtime, path) = (runtime.get()?.open_handle()?.clone(), path.path()?.to_owned());
        // ThreadSanitizer notes who opens a descriptor even while it ignores them. The crossing orders
        // that before the host's own use of it.
        let open = move || TsanSide::Library.run(|| OpenedFile::new(&path, flags, mode));
        Ok((Some(runtime.id()), move || async move {
            let ends = on_pool(&runtime, open).await?.into_ends(&runtime)?;
            Ok(Stream::outcome(Stream::new(&runtime, ends)))
        }))
    })
}

fn check_range(offset: u64, size: usize) -> Result<()> {
    let end = offset.checked_add(size as u64);
    ensure(end.is_some_and(|end| i64::try_from(end).is_ok()), Invalid::Offset)
}

/// Like `rt_read`, from `offset` in a file, whose position stays as it is. The count is below `size`
/// only at the end of the file. These reads wait in no line, so many can run at once.
///
/// A stream with no offsets gives `ESPIPE`. An offset above `INT64_MAX` gives `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_file_read_at(
    file: Counted<Stream>,
    buffer: OutBytes,
    size: usize,
    offset: u64,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (buffer, file) = (read_buffer(buffer, size)?, file.share()?);
        check_range(offset, size)?;
        Ok((file.runtime_id, move || async move {
            let mut size = 0;
            while size < buffer.len() {
                let (wanted, at) = (MAX_JOB_SIZE.min(buffer.len() - size), offset + size as u64);
                let read = move |file: &File| {
                    let mut bytes = vec![0; wanted];
                    sys::read_at(file, &mut bytes, at)
                        .map(|count| bytes.truncate(count))
                        .map(|()| bytes)
                };
                let bytes = file.blocking()?.call(read).await?;
                if bytes.is_empty() {
                    break;
                }
                fill(&mut buffer[size..], &bytes);
                size += bytes.len();
            }
            Ok(OpOutcome { size, ..OpOutcome::OK })
        }))
    })
}

/// Like `rt_write_all`, at `offset` in a file, whose position stays as it is. It takes its turn among
/// the writes. If it is cancelled, a part may yet be written, but before any later write at an offset
/// or sync. The file should not have `O_APPEND`. Other failures are as for `rt_file_read_at`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_file_write_at(
    file: Counted<Stream>,
    data: InBytes,
    size: usize,
    offset: u64,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let (data, file) = (data.for_op(size)?, file.share()?);
        check_range(offset, size)?;
        Ok((file.runtime_id, move || async move {
            let mut size = 0;
            let written = &mut size;
            let result = file.among_writes(|blocking| async move {
                while let Some(bytes) = data[*written..].chunks(MAX_JOB_SIZE).next() {
                    let (bytes, at) = (bytes.to_vec(), offset + *written as u64);
                    match blocking.change(move |file| sys::write_at(file, &bytes, at)).await? {
                        0 => return Err(os_error(libc::EIO)),
                        count => *written += count,
                    }
                }
                Ok(())
            });
            Ok(OpOutcome { result: result.await, size, ..OpOutcome::OK })
        }))
    })
}

/// Makes an op that takes its turn among a file's writes, and then waits until they are on the disk,
/// as `fsync` does. It ends as a write does, or with `ESPIPE` for a socket or a pipe.
#[unsafe(no_mangle)]
pub extern "C" fn rt_file_sync(file: Counted<Stream>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let file = file.share()?;
        Ok((file.runtime_id, move || async move {
            file.among_writes(|blocking| async move { blocking.change(File::sync_all).await })
                .await?;
            Ok(OpOutcome::OK)
        }))
    })
}
