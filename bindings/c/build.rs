//! Gives the shared library the name that `install.sh` installs it under.

use std::env::var;

fn main() {
    let name = if var("CARGO_FEATURE_COMPILER").is_ok() { "followby" } else { "followby_runtime" };
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let (major, minor) = (env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"));
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,lib{name}.so.{major}.{minor}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
