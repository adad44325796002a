//! Keeps the shared library mapped after `dlclose`, since threads may still be running its code, and
//! tells the crate when it is built for a sanitizer, which stable `cfg` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(rt_sanitize)");
    if std::env::var_os("CARGO_CFG_SANITIZE").is_some() {
        println!("cargo::rustc-cfg=rt_sanitize");
    }
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux" || os == "freebsd") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
