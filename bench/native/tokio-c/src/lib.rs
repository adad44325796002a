//! The thinnest wrapper that gives Tokio the calls of `rt.h` that `abi.cpp` makes. It checks nothing.
//!
//! Every function is safe to call as `rt.h` allows, with no null pointer and no failing task.
#![expect(missing_docs, reason = "rt.h describes these")]

use std::ffi::c_void;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

const OK: i32 = 0;
const PENDING: i32 = 1;

#[repr(C)]
pub struct Options {
    size: usize,
    flavor: u32,
    worker_threads: u32,
}

#[repr(C)]
pub struct Vtable {
    poll: extern "C" fn(usize, &mut Context, &mut usize) -> i32,
    drop_state: Option<extern "C" fn(usize)>,
    drop_value: Option<extern "C" fn(*mut c_void)>,
}

pub struct Task {
    runtime: &'static Runtime,
    handle: JoinHandle<usize>,
}

struct Body {
    vtable: &'static Vtable,
    state: usize,
}

impl Future for Body {
    type Output = usize;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<usize> {
        let mut value = 0;
        match (self.vtable.poll)(self.state, cx, &mut value) {
            PENDING => Poll::Pending,
            _ => Poll::Ready(value),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.vtable.drop_state.inspect(|drop| drop(self.state));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_new(options: &Options, out: &mut *mut Runtime) -> i32 {
    let runtime = match options.worker_threads {
        0 => Builder::new_current_thread().enable_all().build(),
        n => Builder::new_multi_thread().worker_threads(n as usize).enable_all().build(),
    };
    *out = Box::into_raw(Box::new(runtime.expect("the runtime starts")));
    OK
}

#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_free(_runtime: Box<Runtime>) {}

#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn(
    runtime: &'static Runtime,
    vtable: &'static Vtable,
    state: usize,
    out: &mut *mut Task,
) -> i32 {
    *out = Box::into_raw(Box::new(Task { runtime, handle: runtime.spawn(Body { vtable, state }) }));
    OK
}

#[unsafe(no_mangle)]
pub extern "C" fn rt_join(task: &mut Task, _timeout: i64, value: &mut usize) -> i32 {
    *value = task.runtime.block_on(&mut task.handle).expect("the task finishes");
    OK
}

#[unsafe(no_mangle)]
pub extern "C" fn rt_join_poll(task: &mut Task, cx: &mut Context, value: &mut usize) -> i32 {
    let Poll::Ready(result) = Pin::new(&mut task.handle).poll(cx) else { return PENDING };
    *value = result.expect("the task finishes");
    OK
}

#[unsafe(no_mangle)]
pub extern "C" fn rt_task_free(_task: Box<Task>) {}

#[unsafe(no_mangle)]
pub extern "C" fn rt_context_yield(cx: &mut Context) {
    cx.waker().wake_by_ref();
}
