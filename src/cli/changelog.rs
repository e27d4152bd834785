//! `compact` and `diff`.

use super::arguments::{Compact, Diff, Table};
use crate::replay::{Compaction, Difference};
use crate::{Engine, Result};

pub(super) fn compact(Compact { log, table, version, drop_tombstones }: &Compact) -> Result<()> {
    let Table { key, format, output, memory } = table;
    let mut compaction = Compaction::new(log, &trimmed(key)).drop_tombstones(*drop_tombstones);
    if let Some(column) = version {
        compaction = compaction.version(column);
    }
    if let Some(format) = format {
        compaction = compaction.format(*format);
    }
    compaction.engine(memory.add_to(Engine::builder())).write_to(output)
}

pub(super) fn diff(Diff { old, new, table }: &Diff) -> Result<()> {
    let Table { key, format, output, memory } = table;
    let mut difference = Difference::new(old, new, &trimmed(key));
    if let Some(format) = format {
        difference = difference.format(*format);
    }
    difference.engine(memory.add_to(Engine::builder())).write_to(output)
}

fn trimmed(names: &[String]) -> Vec<&str> {
    names.iter().map(|name| name.trim()).collect()
}
