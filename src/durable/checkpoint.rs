//! The checkpoint file: a manifest, which names the files of the operators' state, and the catalog.

use std::io;

use serde::{Deserialize, Serialize};

use super::bytes::{Cursor, put_json};
use super::catalog;
use super::directory::OpenFile;
use super::frame::{Frames, put_frame};
use super::log::Note;
use super::state_file::Extent;
use crate::Result;
use crate::plan::RelationId;
use crate::plan::physical::SavedOperator;
use crate::sql::CatalogChange;

#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) manifest: Manifest,
    pub(super) catalog: CatalogChange,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Names the history that commits are numbered in.
    pub(super) run: String,
    #[serde(flatten)]
    pub(super) note: Note,
    /// Every operator that saves state, also if it has none now.
    pub(super) operators: Vec<ListedOperator>,
    /// From the oldest.
    pub(super) files: Vec<Extent>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ListedOperator {
    pub(super) relation: RelationId,
    #[serde(flatten)]
    pub(super) operator: SavedOperator,
}

impl Checkpoint {
    pub(super) fn new(run: String, note: Note, catalog: CatalogChange, files: Vec<Extent>) -> Self {
        Self { manifest: Manifest { run, note, operators: listed_operators(&catalog), files }, catalog }
    }

    /// Writes all that follows the header.
    pub(super) fn write(&self, file: &mut OpenFile) -> io::Result<()> {
        let catalog = catalog::encode(&self.catalog)?;
        let mut bytes = Vec::new();
        put_frame(&mut bytes, |out| put_json(out, &self.manifest));
        put_frame(&mut bytes, |out| out.extend(catalog));
        file.write(&bytes)
    }

    pub(super) fn read(mut frames: Frames) -> Result<Self> {
        let manifest = Cursor(&frames.expect_next()?).json();
        let manifest = manifest.ok_or_else(|| frames.damaged("its manifest cannot be read"))?;
        let catalog = catalog::decode(&frames.expect_next()?);
        let catalog = catalog.map_err(|cause| frames.damaged(format_args!("its catalog cannot be read ({cause})")))?;
        if !frames.is_at_end() {
            return Err(frames.damaged("it goes on after its end"));
        }
        Ok(Self { manifest, catalog })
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
