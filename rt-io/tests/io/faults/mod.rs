//! What the OS refuses or interrupts, and wakers and destructors that misbehave.

mod callbacks;
mod descriptors;
#[cfg(target_os = "linux")]
mod interruptions;
#[cfg(target_os = "linux")]
mod threads;
