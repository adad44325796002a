//! What the crate asks of the platform.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// Whether a tool is watching for use after free.
pub(crate) fn memory_is_checked() -> bool {
    static BY_THE_HOST: LazyLock<bool> = LazyLock::new(|| under_valgrind() || host_has_asan());
    cfg!(any(rt_sanitize, rt_loom, miri)) || *BY_THE_HOST
}

fn under_valgrind() -> bool {
    const NAME: &[u8] = b"vgpreload_memcheck";
    let libraries = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    libraries.as_encoded_bytes().windows(NAME.len()).any(|part| part == NAME)
}

/// Whether a C program that links us was built with AddressSanitizer.
#[cfg(target_os = "linux")]
fn host_has_asan() -> bool {
    // SAFETY: the name is a C string, and the address is only compared with null.
    let found = !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__asan_init".as_ptr()) }.is_null();
    // SAFETY: always sound. It clears the failed lookup, which the host's `dlerror` would report.
    unsafe { libc::dlerror() };
    found
}

#[cfg(not(target_os = "linux"))]
fn host_has_asan() -> bool {
    false
}

/// A number from 1 that is greater in a forked child than in any of its ancestors that has asked for it.
/// Unlike a process id, it takes no system call and is not reused.
#[inline]
pub fn generation() -> u32 {
    /// Zero until forks are watched for.
    static GENERATION: AtomicU32 = AtomicU32::new(0);
    // It takes no lock, which a fork could leave held. Two handlers would do no harm.
    if GENERATION.load(Relaxed) == 0 {
        #[cfg(all(unix, not(miri)))]
        {
            extern "C" fn note_fork() {
                GENERATION.fetch_add(1, Relaxed);
            }
            // SAFETY: the handler only adds to an atomic, which is allowed after a fork.
            let failure = unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
            assert_eq!(failure, 0, "there is no memory for a fork handler");
        }
        GENERATION.fetch_max(1, Relaxed);
    }
    GENERATION.load(Relaxed)
}

/// Hints that the memory at `address` is about to be used.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}

/// Reads a counter that gains at least one a nanosecond, whatever the processor's speed or sleep
/// state, or gives `None` where there is no such thing.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline]
pub fn cycles() -> Option<u64> {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    const POWER_LEAF: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    static STEADY: LazyLock<bool> = LazyLock::new(|| {
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & INVARIANT_TSC != 0
    });
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    STEADY.then(|| unsafe { _rdtsc() })
}

/// Gives `None`: this platform has no cycle counter that can be relied on.
#[cfg(not(all(target_arch = "x86_64", not(miri))))]
#[inline]
pub fn cycles() -> Option<u64> {
    None
}
