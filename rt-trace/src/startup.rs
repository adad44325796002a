//! Hooks into the start and the exit of the process.

/// Runs before `main`, or when a shared library is loaded, so that a program need not name this crate.
#[used]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    // The variables of a set-user-ID program are its caller's, who must not choose a file to replace.
    if !is_privileged() {
        std::sync::LazyLock::force(&crate::environment::START);
        rt_core::driver::on_every_build(|runtime| {
            crate::dump_signal::observe(runtime);
            crate::environment::observe(runtime, report_at_exit);
        });
    }
}

fn report_at_exit() {
    extern "C" fn at_exit() {
        rt_task::contain(crate::environment::report_all);
    }
    // SAFETY: `at_exit` does not unwind, and libc runs it before it unloads this code.
    unsafe { libc::atexit(at_exit) };
}

fn is_privileged() -> bool {
    // SAFETY: it only reads what the kernel gave the process.
    #[cfg(target_os = "linux")]
    return unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    // SAFETY: it only reads a flag of the process.
    #[cfg(not(target_os = "linux"))]
    return unsafe { libc::issetugid() } != 0;
}
