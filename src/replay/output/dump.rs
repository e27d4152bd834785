//! `--dump-out`: every view's changes as topic records.

use std::borrow::Cow;
use std::sync::Arc;

use super::destination::Output;
use super::layout::upserts;
use crate::Result;
use crate::connect::file::FileWriter;
use crate::engine::Committed;
use crate::format::{Options, TopicEncoder, TopicLayout, Wire};
use crate::plan::Relation;
use crate::render::unpack_changes;
use crate::sql::Entry;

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
    fn encode(&mut self, commit: &Committed, lines: &mut Vec<u8>) -> Result<()> {
        let relation = &*self.relation;
        let changes = commit.changes_of(relation);
        if changes.is_empty() {
            return Ok(());
        }
        let changes = if relation.is_stream() { changes } else { Cow::Owned(upserts(&changes, &self.key)) };
        let batch = unpack_changes(relation, changes.iter());
        for (row, (_, diff)) in changes.iter().enumerate() {
            let mut values = batch.row_values(row);
            let time = values.split_off(relation.visible).pop().and_then(|time| time.as_i64());
            self.encoder.dump_line(&values, *diff < 0, time, lines).map_err(|error| error.at(&relation.name))?;
        }
        Ok(())
    }
}

impl Output for Dump {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        let mut lines = Vec::new();
        for commit in commits {
            for topic in &mut self.topics {
                topic.encode(commit, &mut lines)?;
            }
        }
        self.writer.write_encoded(&lines)?;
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
