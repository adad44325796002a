//! The processor's cycle counter, where it can be relied on.

/// Reads a counter that gains at least one a nanosecond, whatever the processor's speed or sleep
/// state, or gives `None` where there is no such thing.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline]
pub(crate) fn cycles() -> Option<u64> {
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::sync::LazyLock;

    const POWER_LEAF: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    static STEADY: LazyLock<bool> = LazyLock::new(|| {
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & INVARIANT_TSC != 0
    });
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    STEADY.then(|| unsafe { _rdtsc() })
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
#[inline]
pub(crate) fn cycles() -> Option<u64> {
    None
}
