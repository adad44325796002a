//! Telling live threads apart.

#![forbid(unsafe_code)]

/// Unlike `ThreadId`, it allocates nothing on a C program's threads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ThreadToken(usize);

impl ThreadToken {
    pub(crate) fn current() -> Self {
        rt_task::loom::thread_local! {
            static PLACE: u8 = const { 0 };
        }
        PLACE.with(|place| Self(std::ptr::from_ref(place).addr()))
    }
}
