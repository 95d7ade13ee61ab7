//! Another Rust library, with its own copy of the standard library.

#[unsafe(no_mangle)]
pub extern "C" fn other_survives_a_panic() -> i32 {
    std::panic::catch_unwind(|| panic!("on purpose")).is_err().into()
}
