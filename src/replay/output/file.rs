//! Files that take a relation's changes as they come, encoded on several threads.

use std::mem::take;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use super::destination::Output;
use super::layout::{Layout, Span, for_spans, for_spans_of};
use crate::connect::file::{FileWriter, WriteMode};
use crate::engine::Committed;
use crate::format::TextEncoder;
use crate::plan::Relation;
use crate::render::upserts;
use crate::runtime::Diff;
use crate::value::Row;
use crate::{Result, Stats};

/// Few enough rows to stay in the cache, and enough to be worth a thread.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_PER_THREAD: usize = 4;

pub(super) struct ChangeFile {
    pub(super) relation: Arc<Relation>,
    layout: Layout,
    writer: FileWriter,
    encoder: Option<TextEncoder>,
    threads: usize,
    /// Those that the threads last encoded into. They are used again, since fresh memory costs as much as filling it.
    buffers: Vec<Vec<u8>>,
}

impl ChangeFile {
    pub(super) fn new(relation: Arc<Relation>, layout: Layout, writer: FileWriter, threads: usize) -> Self {
        Self { relation, layout, encoder: writer.encoder(), writer, threads, buffers: Vec::new() }
    }

    pub(super) fn write_spans<'a>(&mut self, spans: impl Iterator<Item = Span<'a>>) -> Result<()> {
        let pieces = pieces(spans);
        let batch_of = |piece: &[Span<'_>]| self.layout.batch(&self.relation, piece);
        let Some(encoder) = &self.encoder else {
            // A binary format has state, so its pieces cannot be encoded apart.
            return pieces.iter().try_for_each(|piece| self.writer.write(&batch_of(piece)));
        };
        let encode = |pieces: &[Vec<Span<'_>>], mut bytes: Vec<u8>| {
            bytes.clear();
            for piece in pieces {
                encoder.encode(&batch_of(piece), &mut bytes);
            }
            bytes
        };
        if pieces.len() == 1 {
            let bytes = encode(&pieces, self.buffers.pop().unwrap_or_default());
            return write_all(&mut self.writer, vec![bytes], &mut self.buffers);
        }

        // This thread writes each lot while the others encode the next.
        let mut encoded = Vec::new();
        for lot in pieces.chunks(self.threads * PIECES_PER_THREAD) {
            encoded = thread::scope(|scope| {
                let start = |share| {
                    let bytes = self.buffers.pop().unwrap_or_default();
                    scope.spawn(move || encode(share, bytes))
                };
                let encoders: Vec<_> = lot.chunks(lot.len().div_ceil(self.threads)).map(start).collect();
                let written = write_all(&mut self.writer, encoded, &mut self.buffers);
                let joined = encoders.into_iter().map(|thread| thread.join().unwrap_or_else(|why| resume_unwind(why)));
                written.map(|()| joined.collect())
            })?;
        }
        write_all(&mut self.writer, encoded, &mut self.buffers)
    }
}

/// The buffers are `spare` afterwards.
fn write_all(writer: &mut FileWriter, mut encoded: Vec<Vec<u8>>, spare: &mut Vec<Vec<u8>>) -> Result<()> {
    encoded.iter().try_for_each(|bytes| writer.write_encoded(bytes))?;
    spare.append(&mut encoded);
    Ok(())
}

impl Output for ChangeFile {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        let relation = self.relation.clone();
        match (self.layout, &relation.key) {
            (Layout::Upserts, Some(key)) => {
                let netted = |commit: &Committed| Some((commit.number, upserts(commit.list_of(&relation)?, key)));
                let netted: Vec<_> = commits.iter().filter_map(netted).collect();
                let lists = netted.iter().map(|(commit, list)| (*commit, list));
                for_spans_of(lists, |spans| self.write_spans(spans.iter().copied()))?;
            }
            _ => for_spans(&relation, commits, |spans| self.write_spans(spans.iter().copied()))?,
        }
        self.writer.flush().map(drop)
    }

    fn sync(&mut self) -> Result<u64> {
        let length = self.writer.flush()?;
        self.writer.sync()?;
        Ok(length)
    }

    fn finish(self: Box<Self>, is_whole: bool) -> Result<()> {
        if is_whole || self.layout != Layout::Rows { self.writer.finish() } else { Ok(()) }
    }
}

/// Joins small commits and splits large ones.
fn pieces<'a>(spans: impl Iterator<Item = Span<'a>>) -> Vec<Vec<Span<'a>>> {
    let mut pieces = Vec::new();
    let mut piece = Vec::new();
    let mut bytes = 0;
    for Span { commit, mut changes } in spans {
        while !changes.is_empty() {
            let fills = |change: &(Row, Diff)| {
                bytes += size_of_val(change) + change.0.heap_bytes();
                bytes >= PIECE_BYTES
            };
            let (first, rest) = changes.split_at(changes.iter().position(fills).map_or(changes.len(), |last| last + 1));
            piece.push(Span { commit, changes: first });
            changes = rest;
            if bytes >= PIECE_BYTES {
                pieces.push(take(&mut piece));
                bytes = 0;
            }
        }
    }
    if !piece.is_empty() {
        pieces.push(piece);
    }
    pieces
}

pub(in crate::replay) fn write_stats(path: &Path, stats: &Stats) -> Result<()> {
    let mut writer = FileWriter::lines(path, WriteMode::Whole)?;
    writer.write_encoded(format!("{:#}\n", serde_json::json!(stats)).as_bytes())?;
    writer.finish()
}
