//! Another Rust static library, with its own copy of the standard library.

/// Adds one, by way of a thread, an allocation and a panic.
#[unsafe(no_mangle)]
pub extern "C" fn neighbour_increment(number: i32) -> i32 {
    let thread = std::thread::spawn(move || std::panic::resume_unwind(Box::new(number + 1)));
    let Err(payload) = thread.join();
    *payload.downcast().unwrap()
}
