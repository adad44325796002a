//! Timelines and profiles

use std::ffi::c_char;

use super::diagnostics::c_text;
use crate::boundary::entry::{call, call_or_default, create};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out, Owned, Text};
use crate::boundary::status::{RT_E_INTERNAL, Status};
use crate::memory::block;
use crate::runtime::Runtime;

/// Records a runtime's polls and wakes. No two calls on it may overlap.
#[doc(alias = "rt_timeline")]
pub struct Timeline {
    /// `None` once it has stopped.
    recorder: Option<rt_trace::Recorder>,
    recorded: Option<rt_trace::Timeline>,
}

/// Adds up where a runtime's tasks spend their time. No two calls on it may overlap.
#[doc(alias = "rt_profile")]
pub struct Profile(Option<rt_trace::Profiler>);

/// Says what the calling task or fiber is doing from now on, such as the route that it serves. A profile
/// has a row for each label, and a timeline names its slices by them. The text is copied, and NULL or ""
/// clears the label. In a job or on a thread it does nothing.
///
/// Use a few fixed texts: a process keeps the first 10,000, and the first 200 bytes of each.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if `label` is not UTF-8.
#[unsafe(no_mangle)]
pub extern "C" fn rt_task_set_label(label: Text) -> Status {
    call(|| label.get().map(|label| rt_core::set_label(label.unwrap_or_default())))
}

/// Starts a timeline, which the caller frees. It keeps the latest `max_events`, or about a million
/// for 0. `RT_TRACE=path` in the environment records a whole run with no call. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timeline_start(
    runtime: Counted<Runtime>,
    max_events: usize,
    out: Out<*mut Timeline>,
) -> Status {
    create(out, || {
        let runtime = runtime.get()?.core.handle();
        let recorder = Some(match max_events {
            0 => rt_trace::Recorder::start(runtime),
            _ => rt_trace::Recorder::with_capacity(runtime, max_events),
        });
        Ok(block::create(|| Timeline { recorder, recorded: None }).as_ptr())
    })
}

/// Stops the recording and writes it to `path`, as the Trace Event JSON that Perfetto opens. It may
/// be called again, and after the runtime is freed. `dropped`, which may be NULL, gets the number of
/// events that there was no room for.
///
/// Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timeline_save(
    mut timeline: Owned<Timeline>,
    path: Text,
    dropped: Out<u64>,
) -> Status {
    dropped.set(|| 0);
    call(|| {
        let (Timeline { recorder, recorded }, path) = (timeline.get_mut()?, path.path()?);
        *recorded = recorded.take().or_else(|| Some(recorder.take()?.stop()));
        let recorded = recorded.as_ref().ok_or(RT_E_INTERNAL)?;
        dropped.set(|| recorded.dropped());
        Ok(recorded.save(path)?)
    })
}

/// Frees a timeline, and stops its recording.
#[unsafe(no_mangle)]
pub extern "C" fn rt_timeline_free(timeline: Owned<Timeline>) {
    call_or_default(|| timeline.free());
}

/// Starts a profile, which the caller frees. `RT_PROFILE=1` in the environment prints one of a whole
/// run with no call. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_profile_start(runtime: Counted<Runtime>, out: Out<*mut Profile>) -> Status {
    create(out, || {
        let profiler = rt_trace::Profiler::start(runtime.get()?.core.handle());
        Ok(block::create(|| Profile(Some(profiler))).as_ptr())
    })
}

/// Stops a profile, and gives a table of the time that tasks spent queued, running and in each kind
/// of wait. The caller frees `*text` with `rt_text_free`, and must still free the profile.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if it has been stopped.
#[unsafe(no_mangle)]
pub extern "C" fn rt_profile_stop(mut profile: Owned<Profile>, text: Out<*mut c_char>) -> Status {
    create(text, || {
        let profiler = profile.get_mut()?.0.take().ok_or(Invalid::ProfileStopped)?;
        Ok(c_text(profiler.stop().to_string()).into_raw())
    })
}

/// Frees a profile, and stops it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_profile_free(profile: Owned<Profile>) {
    call_or_default(|| profile.free());
}
