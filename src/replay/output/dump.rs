//! `--dump-out`: every view's changes as topic records.

use std::sync::Arc;

use super::destination::Output;
use crate::Result;
use crate::connect::file::FileWriter;
use crate::engine::Committed;
use crate::format::{Options, TopicEncoder, TopicLayout, Wire};
use crate::operators::in_batches;
use crate::plan::Relation;
use crate::render::{unpack_changes, upserts};
use crate::runtime::Diff;
use crate::sql::Entry;
use crate::value::Row;

/// How many changes are encoded at a time.
const BATCH_ROWS: usize = 4096;

pub(super) struct Dump {
    topics: Vec<Topic>,
    writer: FileWriter,
}

struct Topic {
    relation: Arc<Relation>,
    /// What a table's changes are netted by.
    key: Vec<usize>,
    encoder: TopicEncoder,
}

pub(in crate::replay) fn topic_encoder(view: &Entry, wire: Wire) -> Result<TopicEncoder> {
    let layout = TopicLayout {
        key: view.topic.key.clone(),
        values: view.topic.value.clone(),
        window: view.topic.window,
        has_sessions: view.topic.has_sessions,
    };
    let options = Options::parse(view.properties.iter())?;
    let encoder = TopicEncoder::new(view.topic_name(), view.relation.visible_columns(), layout, &options, wire);
    encoder.map_err(|error| error.at(&view.relation.name))
}

impl Dump {
    pub(super) fn new(views: &[Arc<Entry>], create: impl FnOnce() -> Result<FileWriter>) -> Result<Self> {
        let topic = |view: &Arc<Entry>| {
            let window = view.topic.window.into_iter().flat_map(|(start, end)| [start, end]);
            let key = view.topic.key.iter().copied().chain(window).collect();
            Ok(Topic { relation: view.relation.clone(), key, encoder: topic_encoder(view, Wire::Dump)? })
        };
        Ok(Self { topics: views.iter().map(topic).collect::<Result<_>>()?, writer: create()? })
    }
}

impl Topic {
    fn write(&mut self, commit: &Committed, writer: &mut FileWriter) -> Result<()> {
        let Some(changes) = commit.list_of(&self.relation) else { return Ok(()) };
        let netted = (!self.relation.is_stream()).then(|| upserts(changes, &self.key));
        for changes in in_batches(netted.as_ref().unwrap_or(changes).iter(), BATCH_ROWS) {
            writer.write_encoded(&self.lines(&changes).map_err(|error| error.at(&self.relation.name))?)?;
        }
        Ok(())
    }

    fn lines(&mut self, changes: &[(Row, Diff)]) -> Result<Vec<u8>> {
        let batch = unpack_changes(&self.relation, changes);
        let mut lines = Vec::new();
        for (row, (_, diff)) in changes.iter().enumerate() {
            let mut values = batch.row_values(row);
            let time = values.split_off(self.relation.visible).pop().and_then(|time| time.as_i64());
            self.encoder.dump_line(&values, *diff < 0, time, &mut lines)?;
        }
        Ok(lines)
    }
}

impl Output for Dump {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        for commit in commits {
            for topic in &mut self.topics {
                topic.write(commit, &mut self.writer)?;
            }
        }
        self.writer.flush().map(drop)
    }

    fn sync(&mut self) -> Result<u64> {
        let length = self.writer.flush()?;
        self.writer.sync()?;
        Ok(length)
    }

    fn finish(self: Box<Self>, _: bool) -> Result<()> {
        self.writer.finish()
    }
}
