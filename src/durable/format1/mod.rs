//! The migration from format 1. Nothing else knows that format.
//!
//! It has the frames, rounds and saved rows of format 2. But in place of a catalog it has every statement that ever
//! changed one, and it knows a saved operator only by its position in a plan that was not stored. So the statements are
//! bound once more, and planned with the rewrites that format 1 had, which gives each operator that position as its id.
//!
//! Its times are milliseconds, so every value that holds one is rewritten.
//!
//! Format 2 is then written beside the old files as the next generation, and takes over with one rename.

mod micros;
mod spools;
mod state;

use serde::Deserialize;

pub(super) use spools::{convert_spool, remove_old_spools};

use super::bytes::Cursor;
use super::checkpoint::Checkpoint;
use super::directory::{Directory, OpenFile, write_failure};
use super::frame::{Frames, HEADER_BYTES, Header, damaged};
use super::log::{LogSummary, Note, open_log, put_entry};
use super::plans::no_longer_runs;
use super::rounds::{ColumnTypes, put_round, read_steps_and_feeds};
use super::saved::read_piece;
use super::state_file::StateWriter;
use crate::expr::{Functions, fresh_seed};
use crate::plan::{Planner, Rewrites, Strategies};
use crate::render::SavedState;
use crate::sequence::Resumption;
use crate::sql::{self, BindOptions, Catalog, CatalogChange, DdlBatch, Inferred, Issuer, Lacking, Properties};
use crate::value::{Dialect, Field};
use crate::{Error, ErrorKind, Result};

pub(super) const VERSION: u32 = 1;

/// Every rewrite is spelled out, so that one which is added later has to be switched off here.
const PLANNER: Planner = Planner {
    is_durable: true,
    strategies: Strategies::AsDeclared,
    rewrites: Rewrites {
        order_joins: true,
        share_subplans: true,
        spread_aggregates: true,
        identify_events: false,
        narrow_joins: false,
        share_indexes: false,
        use_sizes: false,
        spread_joins: false,
        aggregate_early: false,
    },
};

/// The new log is written in pieces of about this size.
const WRITE_BYTES: usize = 1 << 20;

/// A checkpoint's manifest, or the start of a log entry.
#[derive(Deserialize)]
struct OldNote {
    /// Only in a checkpoint.
    #[serde(default)]
    run: String,
    #[serde(default)]
    declarations: Vec<Declaration>,
    #[serde(flatten)]
    note: Note,
}

/// A statement that changed the catalog, with all else that decided its meaning.
#[derive(Deserialize)]
struct Declaration {
    text: String,
    endless: bool,
    /// The columns that were inferred from an input.
    columns: Option<Vec<Field>>,
}

/// Reads a directory, whose checkpoint has been opened, as if it were in format 2. It changes no file.
pub(super) fn read(
    directory: &Directory,
    mut frames: Frames,
    functions: &Functions,
) -> Result<(Checkpoint, Vec<SavedState>, LogSummary)> {
    let header = frames.header;
    let manifest: Option<OldNote> = Cursor(&frames.expect_next()?).json();
    let mut manifest = manifest.ok_or_else(|| frames.damaged("its manifest cannot be read"))?;
    let mut state = read_state(frames)?;

    let mut catalog = Catalog::new(functions.clone());
    let mut bind = |declarations: &[Declaration]| {
        bind_again(declarations, &mut catalog).map_err(|error| no_longer_runs(&directory.path, &error))
    };
    let whole_catalog = bind(&manifest.declarations)?;
    for piece in &mut state {
        if let Some(planned) = whole_catalog.get(piece.relation) {
            state::convert_state(piece, &planned.plan, functions);
        }
    }
    manifest.note.sequence.now = functions.now();
    let mut log = LogSummary::after(&manifest.note);
    for_each_entry(directory, header, |entry, _| {
        let change = if entry.declarations.is_empty() { None } else { Some(bind(&entry.declarations)?) };
        log.add(entry.note, change);
        Ok(())
    })?;

    // It kept neither the clock, nor which sources had had records.
    let latest = &mut log.latest.sequence;
    latest.now = manifest.note.sequence.now;
    if latest.records > 0 {
        latest.begun =
            catalog.entries().filter(|entry| entry.is_source()).map(|source| source.relation.origin).collect();
    }
    Ok((Checkpoint::new(manifest.run, manifest.note, whole_catalog, Vec::new()), state, log))
}

/// Writes what [`read`] gave as the generation after `old`, and makes that the current one. Gives its log.
///
/// `catalog` is as of the log's end.
pub(super) fn migrate(
    directory: &Directory,
    old: Header,
    checkpoint: &mut Checkpoint,
    state: Vec<SavedState>,
    catalog: &CatalogChange,
    log: &mut LogSummary,
) -> Result<OpenFile> {
    let failure = |cause| write_failure(&directory.path, cause);
    let generation = old.generation + 1;
    let mut file = directory.create_log(generation).map_err(failure)?;

    let mut changes = log.changes.iter();
    let mut bytes = Vec::new();
    let mut length = HEADER_BYTES;
    let mut column_types = ColumnTypes::default();
    column_types.follow(&checkpoint.catalog);
    let mut before = checkpoint.manifest.note.sequence.clone();
    let latest = log.latest.sequence.clone();
    for_each_entry(directory, old, |mut entry, round| {
        entry.note.sequence.now = latest.now;
        entry.note.sequence.begun.clone_from(&latest.begun);
        let change = if entry.declarations.is_empty() { None } else { changes.next() };
        if let Some(change) = change {
            column_types.follow(change);
        }
        let round = converted_round(round, &before, &entry.note.sequence, &column_types);
        let round = round.ok_or_else(|| damaged(&directory.log_path(old.generation), "a round cannot be read"))?;
        put_entry(&mut bytes, &entry.note, change, |out| out.extend(round)).map_err(failure)?;
        before = entry.note.sequence;
        if bytes.len() >= WRITE_BYTES {
            file.write(&bytes).map_err(failure)?;
            length += bytes.len() as u64;
            bytes.clear();
        }
        Ok(())
    })?;

    let marks = spools::convert_spools(&directory.path, catalog, &log.latest.marks)?;
    let note = Note::new(marks, latest);
    put_entry(&mut bytes, &note, None, |_| {}).map_err(failure)?;
    log.add(note, None);
    file.write(&bytes).map_err(failure)?;
    log.length = length + bytes.len() as u64;

    let mut writer = StateWriter::create(directory, 0).map_err(failure)?;
    state
        .into_iter()
        .try_for_each(|piece| writer.write((piece.relation, piece.id), &piece.entries))
        .map_err(failure)?;
    checkpoint.manifest.files = vec![writer.sync().map_err(failure)?];

    directory.switch_to(generation, &file, |file| checkpoint.write(file)).map_err(failure)?;
    Ok(file)
}

/// No bytes stand for no round.
fn converted_round(old: &[u8], before: &Resumption, after: &Resumption, types: &ColumnTypes) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    if !old.is_empty() {
        let types_of = |id| types.of(id);
        let mut rest = Cursor(old);
        let mut round = read_steps_and_feeds(&mut rest, before, after, &types_of)?;
        if !rest.is_empty() {
            return None;
        }
        round.round.seed = fresh_seed();
        micros::convert_round(&mut round, &types_of);
        put_round(&mut bytes, &round);
    }
    Some(bytes)
}

/// Visits each whole entry's note, with the bytes of its round.
fn for_each_entry(
    directory: &Directory,
    checkpoint: Header,
    mut visit: impl FnMut(OldNote, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut frames = open_log(directory, checkpoint)?;
    while let Some(payload) = frames.next()? {
        let mut rest = Cursor(&payload);
        let note = rest.json().ok_or_else(|| frames.damaged("an entry cannot be read"))?;
        visit(note, rest.0)?;
    }
    Ok(())
}

/// Binds statements just as an earlier process did.
fn bind_again(declarations: &[Declaration], catalog: &mut Catalog) -> Result<CatalogChange> {
    let mut batch = DdlBatch::new(catalog.clone(), Issuer::Format1);
    for Declaration { text, endless, columns } in declarations {
        let parsed = sql::parse(text, None)?.pop();
        let parsed = parsed.ok_or_else(|| Error::new(ErrorKind::State, "a stored statement is empty"))?;
        let infer = |_: &str, _: Lacking, _: &Properties| Ok(columns.clone().map(Inferred::from));
        let options = BindOptions {
            endless: *endless,
            is_stored: true,
            infer: Some(&infer),
            dialect: Some(Dialect::Ksqldb),
            is_format_1: true,
            ..BindOptions::default()
        };
        batch.bind(&parsed, options)?;
    }
    *catalog = batch.catalog().clone();
    Ok(batch.plan(PLANNER, &|_| None)?.unwrap_or_default())
}

/// The rest of a checkpoint's frames, which end with an empty one.
fn read_state(mut frames: Frames) -> Result<Vec<SavedState>> {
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
