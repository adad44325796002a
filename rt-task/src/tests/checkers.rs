//! The cache would hide a use after free from a memory checker.

use super::alone;
use crate::cache::Keep;

#[test]
fn the_cache_is_off_under_a_sanitizer_and_only_there() {
    alone(&[("LD_PRELOAD", "")], || assert_eq!(Keep::new().is_none(), cfg!(rt_sanitize)));
}

#[test]
fn the_cache_is_off_under_valgrind() {
    // Valgrind sets this. The loader passes over a library that is not there.
    alone(&[("LD_PRELOAD", "/absent/vgpreload_memcheck.so")], || assert!(Keep::new().is_none()));
}
