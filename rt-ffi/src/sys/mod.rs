//! What the library asks of the system, outside of I/O and fibers.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use self::system::*;

/// Runs before `main`, or when the library is loaded.
#[used]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static AT_LOAD: extern "C" fn() = at_load;

/// Initialises the process-wide state that is used even with no runtime alive. If that were left to
/// its first use, a `fork` on another thread could copy it half done.
extern "C" fn at_load() {
    rt_task::generation();
    rt_task::clock::exact();
    stay_loaded();
}
