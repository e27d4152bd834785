//! Random values that can be had again.

use std::sync::{Mutex, PoisonError};

use super::{Kernel, kernel};
use crate::expr::ambient::{derive, drawn};

/// Rows that follow one another with the same entropy, such as the elements of an array, are told apart by a count.
pub(super) fn draw() -> Kernel {
    let run: Mutex<(Vec<u8>, u64)> = Mutex::default();
    kernel(move |call| {
        let (last, repeats) = &mut *run.lock().unwrap_or_else(PoisonError::into_inner);
        call.values(&mut |args| {
            if *last == args.bytes(0) {
                *repeats += 1;
            } else {
                args.bytes(0).clone_into(last);
                *repeats = 0;
            }
            Ok(drawn(derive(&[last, &args.int(1).to_le_bytes(), &repeats.to_le_bytes()]), args.result))
        })
    })
}
