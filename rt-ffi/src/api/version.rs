//! Version

use std::ffi::c_char;

/// The version of this header: major * 1000000 + minor * 1000 + patch.
pub const RT_HEADER_VERSION: u32 = 1000;
/// The same, except on Windows, where the name is that of a kind of resource.
#[cfg(not(windows))]
#[expect(dead_code, reason = "it is for the header")]
pub const RT_VERSION: u32 = RT_HEADER_VERSION;

/// The `RT_HEADER_VERSION` of the library that is running.
#[unsafe(no_mangle)]
pub extern "C" fn rt_version() -> u32 {
    RT_HEADER_VERSION
}

/// The library's version as static text, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn rt_version_string() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
