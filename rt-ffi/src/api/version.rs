//! Version

use std::ffi::c_char;

/// The version of this header: major * 1000000 + minor * 1000 + patch.
pub const RT_VERSION: u32 = 1000;

/// The `RT_VERSION` of the library that is running.
#[unsafe(no_mangle)]
pub extern "C" fn rt_version() -> u32 {
    RT_VERSION
}

/// The library's version as static text, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn rt_version_string() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
