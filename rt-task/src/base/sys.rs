//! What the crate asks of the platform.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

/// An answer that is worked out on first use. A `fork` could leave a `LazyLock` locked for ever, so
/// threads that race each work it out.
struct Answer(AtomicU8);

impl Answer {
    const UNKNOWN: u8 = 2;

    const fn new() -> Self {
        Self(AtomicU8::new(Self::UNKNOWN))
    }

    #[inline]
    fn get_or(&self, find: fn() -> bool) -> bool {
        let known = self.0.load(Relaxed);
        known == 1 || known == Self::UNKNOWN && self.learn(find)
    }

    #[cold]
    fn learn(&self, find: fn() -> bool) -> bool {
        let answer = find();
        self.0.store(answer.into(), Relaxed);
        answer
    }
}

/// Declares statics that each hold `Some` C function if the process has it, and else `None`.
///
/// The linker fills them in. `dlsym` would wait for any thread that is in `dlopen` or `dlclose`, and
/// cannot see into a program that was linked statically. Each function may be named only once.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
#[doc(hidden)]
#[macro_export]
macro_rules! weak_functions {
    ($(static $name:ident: $type:ty = $symbol:ident;)*) => {$(
        ::std::arch::global_asm!(
            concat!(".weak ", stringify!($symbol)),
            ".pushsection .data.rel.ro, \"aw\"",
            ".balign 8",
            concat!(".globl rt.weak.", stringify!($symbol)),
            concat!(".hidden rt.weak.", stringify!($symbol)),
            concat!("rt.weak.", stringify!($symbol), ": .quad ", stringify!($symbol)),
            ".popsection",
        );
        // SAFETY: it is defined above, as the function's address or null, and never written.
        unsafe extern "C" {
            #[link_name = concat!("rt.weak.", stringify!($symbol))]
            safe static $name: Option<$type>;
        }
    )*};
}

/// Declares statics that each hold `None`, where the linker is not asked.
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(miri)
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! weak_functions {
    ($(static $name:ident: $type:ty = $symbol:ident;)*) => {$(
        static $name: Option<$type> = None;
    )*};
}

weak_functions! {
    static ASAN_INIT: unsafe extern "C" fn() = __asan_init;
}

/// Whether a tool is watching for use after free, even if only in a C program that links us.
pub(crate) fn memory_is_checked() -> bool {
    static VALGRIND: Answer = Answer::new();
    cfg!(any(rt_sanitize, rt_loom, miri)) || ASAN_INIT.is_some() || VALGRIND.get_or(under_valgrind)
}

fn under_valgrind() -> bool {
    const NAME: &[u8] = b"vgpreload_memcheck";
    let libraries = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    libraries.as_encoded_bytes().windows(NAME.len()).any(|part| part == NAME)
}

/// A number from 1 that is greater in a forked child than in any of its ancestors that has asked for it.
/// Unlike a process id, it takes no system call and is not reused.
#[inline]
pub fn generation() -> u32 {
    /// Zero until forks are watched for.
    static GENERATION: AtomicU32 = AtomicU32::new(0);
    /// It takes no lock, which a fork could leave held. Two handlers would do no harm.
    #[cold]
    fn watch_for_forks() -> u32 {
        #[cfg(all(unix, not(miri)))]
        {
            extern "C" fn note_fork() {
                GENERATION.fetch_add(1, Relaxed);
            }
            // SAFETY: the handler only adds to an atomic, which is allowed after a fork.
            let failure = unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
            assert_eq!(failure, 0, "there is no memory for a fork handler");
        }
        GENERATION.fetch_max(1, Relaxed).max(1)
    }
    match GENERATION.load(Relaxed) {
        0 => watch_for_forks(),
        known => known,
    }
}

/// Tells the compiler that the branch which calls it is seldom taken.
#[doc(hidden)]
#[cold]
#[inline]
pub fn cold_path() {}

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
    static STEADY: Answer = Answer::new();
    let is_steady = STEADY.get_or(|| {
        #[allow(unused_unsafe, reason = "older versions of Rust need it")]
        // SAFETY: every x86-64 processor has the instruction.
        let leaf = |number| unsafe { __cpuid(number) };
        leaf(0x8000_0000).eax >= POWER_LEAF && leaf(POWER_LEAF).edx & INVARIANT_TSC != 0
    });
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    is_steady.then(|| unsafe { _rdtsc() })
}

/// Gives `None`: this platform has no cycle counter that can be relied on.
#[cfg(not(all(target_arch = "x86_64", not(miri))))]
#[inline]
pub fn cycles() -> Option<u64> {
    None
}
