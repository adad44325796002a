//! What the OS refuses or interrupts, and wakers and destructors that misbehave.

mod callbacks;
mod descriptors;
mod interruptions;
mod threads;
