//! Hooks into the start and the exit of the process.

/// Runs before `main`, or when a shared library is loaded, so that a program need not name this crate.
#[used]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    // The variables of a set-user-ID program are its caller's, who must not choose a file to replace.
    if !crate::sys::is_privileged() {
        std::sync::LazyLock::force(&super::reports::START);
        rt_core::driver::on_every_build(|runtime| {
            crate::sys::dump_on_signal(runtime);
            super::reports::observe(runtime, report_at_exit);
        });
    }
}

fn report_at_exit() {
    extern "C" fn at_exit() {
        if !crate::sys::other_threads_were_killed() {
            rt_task::contain(super::reports::report_all);
        }
    }
    unsafe extern "C" {
        fn atexit(call: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: `at_exit` does not unwind, and the C library runs it before it unloads this code.
    unsafe { atexit(at_exit) };
}
