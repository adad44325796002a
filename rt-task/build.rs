//! Tells the crate when it is built for a sanitizer, which stable `cfg` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(rt_sanitize)");
    if std::env::var_os("CARGO_CFG_SANITIZE").is_some() {
        println!("cargo::rustc-cfg=rt_sanitize");
    }
}
