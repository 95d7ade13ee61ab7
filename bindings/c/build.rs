//! Names the shared library.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/librimeid.0.dylib"),
        // Its signal and fork handlers must outlive a `dlclose`.
        Ok("linux") => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,librimeid.so.0,-z,nodelete"),
        _ => {}
    }
}
