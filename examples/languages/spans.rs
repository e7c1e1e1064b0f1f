// SPDX-License-Identifier: MIT
//! Spans from Rust, in one tree with those of the C library below them.
//!
//!     cc -O2 -shared -fPIC -Iinclude examples/languages/native.c -Lbuild -lspanbpf -o build/libnative.so
//!     rustc -O -Lbuild examples/languages/spans.rs -o build/spans
//!     LD_LIBRARY_PATH=build build/spanbpf run -- build/spans

use std::ffi::CStr;
use std::marker::PhantomData;
use std::os::raw::{c_char, c_ulong};

#[link(name = "spanbpf")]
extern "C" {
    fn spanbpf_begin(name: *const c_char) -> u64;
    fn spanbpf_end(token: u64);
}

#[link(name = "native")]
extern "C" {
    fn checksum(text: *const c_char) -> c_ulong;
}

/// A span that ends when it is dropped. It is not `Send`, as it must end on its own thread.
#[must_use = "the span ends as soon as its guard is dropped"]
pub struct Span {
    token: u64,
    stays_on_thread: PhantomData<*const ()>,
}

impl Span {
    pub fn new(name: &CStr) -> Span {
        Span {
            // SAFETY: the name ends in NUL, and the runtime copies it.
            token: unsafe { spanbpf_begin(name.as_ptr()) },
            stays_on_thread: PhantomData,
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        // SAFETY: any number is safe to pass.
        unsafe { spanbpf_end(self.token) }
    }
}

macro_rules! span {
    ($name:literal) => {
        Span::new(CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()).unwrap())
    };
}

fn parse(text: &str) -> Option<u32> {
    let _span = span!("parse");
    Some(text.parse::<u32>().ok()? + 1)
}

fn main() {
    for number in 0..100 {
        let _span = span!("request");
        parse(if number % 2 == 1 { "not a number" } else { "7" });
        // SAFETY: the text ends in NUL.
        unsafe { checksum("payload\0".as_ptr().cast()) };
    }
}
