//! A piece of one operator's state, as bytes.

use super::bytes::{Cursor, put_bytes, put_number, put_signed};
use crate::render::SavedState;

/// Appends entries from number `first` on until the buffer has so many `bytes`, and gives the number of the next.
pub(super) fn put_state(out: &mut Vec<u8>, state: &SavedState, first: usize, bytes: usize) -> usize {
    put_number(out, u64::from(state.relation));
    put_number(out, u64::from(state.id));
    let mut next = first;
    for ((key, value), diff) in &state.entries[first..] {
        put_bytes(out, key.bytes());
        put_bytes(out, value.bytes());
        put_signed(out, *diff);
        next += 1;
        if out.len() >= bytes {
            break;
        }
    }
    next
}

pub(super) fn read_piece(mut bytes: Cursor<'_>) -> Option<SavedState> {
    let mut state = SavedState { relation: bytes.number()?, id: bytes.number()?, entries: Vec::new() };
    while !bytes.is_empty() {
        state.entries.push(((bytes.row()?, bytes.row()?), bytes.signed()?));
    }
    Some(state)
}
