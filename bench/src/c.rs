//! Subjects from the loops of `bench/calls.c`, whose compiled library `BENCH_C` names.

use std::{
    env,
    ffi::{CString, c_void},
    ptr::{null, null_mut},
};

use crate::method::{Subject, whole};

#[repr(C)]
struct RowSizes(usize, usize);

type Loop = unsafe extern "C" fn(*const c_void, *mut c_void, usize, usize) -> RowSizes;

/// Runs a loop that sets the library up.
pub fn open(name: &str) {
    (each::<u64>(name).fill)(&mut [0]);
}

pub fn each<T>(name: &str) -> Subject<'static, T> {
    batches(name, 1)
}

/// A loop that reads no input.
pub fn batches<T>(name: &str, batch: usize) -> Subject<'static, T> {
    subject::<u64, T>(name, None, batch)
}

pub fn over<'a, I, T>(name: &str, inputs: &'a [I], batch: usize) -> Subject<'a, T> {
    subject(name, Some(inputs), batch)
}

fn subject<'a, I, T>(name: &str, inputs: Option<&'a [I]>, batch: usize) -> Subject<'a, T> {
    let library = CString::new(env::var("BENCH_C").expect("BENCH_C is set by bench/run.py")).unwrap();
    let symbol = CString::new(format!("loop_{name}")).unwrap();
    // SAFETY: both strings end in NUL, the library is never unloaded, and each of its loops has this signature.
    let run: Option<Loop> = unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null(), "{library:?} does not load");
        std::mem::transmute(libc::dlsym(handle, symbol.as_ptr()))
    };
    let run = run.unwrap_or_else(|| panic!("bench/calls.c has no loop {name}"));
    // SAFETY: with no rows, a loop touches neither pointer.
    let RowSizes(input, output) = unsafe { run(null(), null_mut(), 0, 1) };
    assert_eq!((input, output), (size_of::<I>(), size_of::<T>()), "the rows of {name}");
    whole("rimeid C", move |out: &mut [T]| {
        assert!((batch == 1 || out.len().is_multiple_of(batch)) && inputs.is_none_or(|rows| rows.len() >= out.len()));
        // SAFETY: the rows have the sizes and the count that the loop expects, and callers' types are plain numbers.
        unsafe { run(inputs.map_or(null(), |rows| rows.as_ptr().cast()), out.as_mut_ptr().cast(), out.len(), batch) };
    })
}
