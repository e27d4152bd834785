//! Entries of one operator's state, as bytes.

use super::bytes::{Cursor, put_bytes, put_number, put_signed};
use crate::plan::RelationId;
use crate::plan::physical::StateId;
use crate::render::SavedState;
use crate::runtime::Diff;
use crate::value::Row;

/// An operator that saves state.
pub(super) type Saver = (RelationId, StateId);

pub(super) fn put_piece(out: &mut Vec<u8>, saver: Saver, entries: &[((Row, Row), Diff)]) {
    let (relation, id) = saver;
    put_number(out, u64::from(relation));
    put_number(out, u64::from(id));
    for ((key, value), diff) in entries {
        put_bytes(out, key.bytes());
        put_bytes(out, value.bytes());
        put_signed(out, *diff);
    }
}

pub(super) fn read_piece(mut bytes: Cursor<'_>) -> Option<SavedState> {
    let mut state = SavedState { relation: bytes.number()?, id: bytes.number()?, entries: Vec::new() };
    while !bytes.is_empty() {
        state.entries.push(((bytes.row()?, bytes.row()?), bytes.signed()?));
    }
    Some(state)
}
