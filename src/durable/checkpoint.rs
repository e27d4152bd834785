//! The checkpoint file: a manifest, the catalog, the operators' state, and an empty frame to end it.

use std::io;

use serde::{Deserialize, Serialize};

use super::bytes::{Cursor, put_json};
use super::catalog;
use super::directory::OpenFile;
use super::frame::{Frames, put_frame};
use super::log::Note;
use super::saved::{put_state, read_piece};
use crate::Result;
use crate::plan::RelationId;
use crate::plan::physical::SavedOperator;
use crate::render::SavedState;
use crate::sql::CatalogChange;

/// State is written in frames of about this size, so that it is never in memory twice.
const FRAME_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) manifest: Manifest,
    pub(super) catalog: CatalogChange,
    pub(super) state: Vec<SavedState>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Names the history that commits are numbered in.
    pub(super) run: String,
    #[serde(flatten)]
    pub(super) note: Note,
    /// Every operator that saves state, also if it has none now.
    pub(super) operators: Vec<ListedOperator>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ListedOperator {
    pub(super) relation: RelationId,
    #[serde(flatten)]
    pub(super) operator: SavedOperator,
}

impl Checkpoint {
    pub(super) fn new(run: String, note: Note, catalog: CatalogChange, state: Vec<SavedState>) -> Self {
        Self { manifest: Manifest { run, note, operators: listed_operators(&catalog) }, catalog, state }
    }

    /// Writes all that follows the header.
    pub(super) fn write(&self, file: &mut OpenFile) -> io::Result<()> {
        let catalog = catalog::encode(&self.catalog)?;
        let mut bytes = Vec::new();
        put_frame(&mut bytes, |out| put_json(out, &self.manifest));
        put_frame(&mut bytes, |out| out.extend(catalog));

        for state in &self.state {
            let mut written = 0;
            while written < state.entries.len() {
                put_frame(&mut bytes, |out| written = put_state(out, state, written, FRAME_BYTES));
                if bytes.len() >= FRAME_BYTES {
                    file.write(&bytes)?;
                    bytes.clear();
                }
            }
        }
        put_frame(&mut bytes, |_| {});
        file.write(&bytes)
    }

    pub(super) fn read(mut frames: Frames) -> Result<Self> {
        let manifest = Cursor(&frames.expect_next()?).json();
        let manifest = manifest.ok_or_else(|| frames.damaged("its manifest cannot be read"))?;
        let catalog = catalog::decode(&frames.expect_next()?);
        let catalog = catalog.map_err(|cause| frames.damaged(format_args!("its catalog cannot be read ({cause})")))?;
        Ok(Self { manifest, catalog, state: read_state(frames)? })
    }
}

/// The operators that these plans save.
pub(super) fn listed_operators(catalog: &CatalogChange) -> Vec<ListedOperator> {
    let mut listed = Vec::new();
    for planned in &catalog.created {
        let operators = planned.plan.saved_operators().into_iter();
        listed.extend(operators.map(|operator| ListedOperator { relation: planned.id(), operator }));
    }
    listed
}

/// The rest of a checkpoint's frames.
pub(super) fn read_state(mut frames: Frames) -> Result<Vec<SavedState>> {
    let mut state = Vec::new();
    loop {
        let payload = frames.expect_next()?;
        if payload.is_empty() {
            break;
        }
        state.push(read_piece(Cursor(&payload)).ok_or_else(|| frames.damaged("its state cannot be read"))?);
    }
    if !frames.is_at_end() {
        return Err(frames.damaged("it goes on after its end"));
    }
    Ok(state)
}
