//! The causes of `RT_E_INVALID`, and what `rt_last_error` says of each.

#![forbid(unsafe_code)]

use std::ffi::CStr;

macro_rules! causes {
    ($($name:ident => $message:literal,)*) => {
        /// What was wrong with a call. It is a number, so that an error stays one word.
        #[derive(Clone, Copy)]
        pub(crate) enum Invalid { $($name,)* }

        /// By the number of an [`Invalid`].
        pub(crate) const MESSAGES: &[&CStr] = &[$($message,)*];
    };
}

causes! {
    NullHandle => c"a handle is NULL: it was never made, or in C++ is empty or was moved from",
    NullContext => c"the rt_context is NULL: only a task's poll has one, and a blocking job has none",
    NullOut => c"the pointer for the result is NULL",
    NullFunction => c"the function to call is NULL",
    NullVtable => c"the vtable or its poll is NULL",
    NullText => c"the host or the path is NULL",
    NullBuffer => c"the buffer is NULL, and its size is not 0",
    HugeBuffer => c"the buffer's size is above PTRDIFF_MAX: was it negative?",
    EmptyDelimiter => c"a delimiter needs at least 1 byte",
    Offset => c"the offset and the size reach past INT64_MAX: was one negative?",
    Flags => c"flags has a bit that is none of the RT_BIND_ flags",
    Events => c"events needs RT_WATCH_READ or RT_WATCH_WRITE, and may add only RT_WATCH_DRAINED",
    NotNumeric => c"the rt_address is NULL, or its host is not numeric: use rt_lookup for a name",
    NoAddresses => c"a lookup needs room for at least 1 address",
    NotListening => c"the socket is not listening: call listen first",
    NotDatagrams => c"the socket is not of type SOCK_DGRAM",
    SignalNumber => c"there is no such signal, or it is one that a program cannot go on from",
    NoProgram => c"argv is NULL or empty",
    Variable => c"a string in env is not of the form NAME=value",
    NoCopy => c"messages that have a drop function need a copy function too",
    NotLatest => c"only a publisher from rt_latest_new has a current value",
    EmptyRead => c"a read needs a buffer of at least 1 byte",
    NotUtf8 => c"a name is not valid UTF-8",
    SizeUnset => c"the structure's size field is 0: set it to the sizeof the structure",
    SizeUnknown => c"the structure's size field is not its sizeof, or rt.h is newer than the library",
    Flavor => c"flavor is neither RT_FLAVOR_MULTI_THREAD nor RT_FLAVOR_CURRENT_THREAD",
    Workers => c"worker_threads is above 4096",
    Stack => c"stack_size is below 64 KiB, or above PTRDIFF_MAX",
    FiberStack => c"a fiber's stack_size is above 1 GiB",
    Priority => c"priority is not an RT_PRIORITY_ constant",
    FibersElsewhere => c"the runtime has fibers that started on another thread, and only that may run it",
    NoOps => c"there is no op to wait for: the array is NULL, or each op is NULL or has ended",
    StallThreshold => c"the stall threshold is negative",
    Environment => c"a variable in the environment has a bad value: stderr says which",
    MultiThread => c"only a current-thread runtime has a descriptor and ticks: this one is multi-thread",
    NegativeTime => c"a timeout or a duration is negative, and is not RT_FOREVER",
    Joined => c"the task was already joined, and its value taken",
    NotForSet => c"a set cannot take a task that was joined, or that has an op from rt_join_op",
    OpSpent => c"the op has already given its result, or is posted to a queue",
    Capacity => c"a channel's capacity must be at least 1",
    NotLocked => c"the mutex is not locked",
    Permits => c"the semaphore would have more permits than it can count",
    ProfileStopped => c"the profile was already stopped",
    Unusable => c"the system cannot use this address or descriptor",
}
