//! The state that some files' changes add up to.

use std::collections::{BTreeMap, BTreeSet};

use super::census::Census;
use super::directory::Directory;
use super::saved::Saver;
use super::state_file::{Extent, FRAME_BYTES, StateFrame, for_each_frame};
use crate::Result;
use crate::operators::state::Sorter;
use crate::render::SavedState;
use crate::runtime::{Diff, contain};
use crate::spill::{Account, Memory};
use crate::value::Row;

/// Gives `visit` the live entries in pieces. `census` is that of the files. `check` may give the work up.
pub(super) fn for_each_live(
    directory: &Directory,
    files: &[Extent],
    census: &Census,
    memory: &Memory,
    check: &dyn Fn() -> Result<()>,
    visit: &mut dyn FnMut(SavedState) -> Result<()>,
) -> Result<()> {
    let account = Account::open(memory);
    let mut clearings_left = census.clearings.clone();
    let mut revised: BTreeMap<Saver, Revisions> = BTreeMap::new();
    for_each_frame(directory, files, |frame| {
        check()?;
        let state = match frame {
            StateFrame::Cleared(relation) => {
                clearings_left.entry(relation).and_modify(|left| *left -= 1);
                return Ok(());
            }
            StateFrame::Changes(state) if clearings_left.get(&state.relation) > Some(&0) => return Ok(()),
            StateFrame::Changes(state) => state,
        };
        let saver = (state.relation, state.id);
        let counts = census.savers[&saver];
        if counts.forgetting + counts.retracting == 0 {
            return visit(state);
        }
        let revisions = revised.entry(saver).or_insert_with(|| Revisions::new(counts.forgetting > 0, &account));
        contain(|| revisions.extend(state.entries))
    })?;
    revised.into_iter().try_for_each(|(saver, revisions)| contain(|| revisions.for_each_live(saver, visit))?)
}

/// The entries of an operator that has taken some away again. They are sorted by key, and then from the newest.
struct Revisions {
    /// Each value is behind a [`Stamp`].
    entries: Sorter<(Row, Row)>,
    /// `None` if none forgets. Their order does not matter then, and equal ones add up.
    count: Option<u64>,
}

/// How many entries came before one, reversed, and then a byte that is 1 if it forgets.
type Stamp = [u8; 9];

impl Revisions {
    fn new(is_ordered: bool, account: &Account) -> Self {
        Self { entries: Sorter::new(account), count: is_ordered.then_some(0) }
    }

    fn extend(&mut self, entries: Vec<((Row, Row), Diff)>) {
        let mut bytes = Vec::new();
        self.entries.extend(entries.into_iter().map(|((key, value), diff)| {
            self.count = self.count.map(|count| count + 1);
            bytes.clear();
            bytes.extend((!self.count.unwrap_or(0)).to_be_bytes());
            bytes.push(u8::from(diff == 0));
            bytes.extend_from_slice(value.bytes());
            ((key, Row::from_bytes(&bytes)), if diff == 0 { 1 } else { diff })
        }));
    }

    fn for_each_live(self, saver: Saver, visit: &mut dyn FnMut(SavedState) -> Result<()>) -> Result<()> {
        let (relation, id) = saver;
        let mut entries = Vec::new();
        let mut bytes = 0;
        let mut current = None;
        // None of these is the start of another.
        let mut forgotten: BTreeSet<Row> = BTreeSet::new();
        for ((key, stamped), diff) in self.entries.into_entries() {
            if current.as_ref() != Some(&key) {
                current = Some(key.clone());
                forgotten.clear();
            }
            let (stamp, value) = stamped.bytes().split_at(size_of::<Stamp>());
            let value = Row::from_bytes(value);
            if stamp.ends_with(&[1]) {
                forgotten.insert(value);
            } else if !forgotten.range(..=&value).next_back().is_some_and(|start| value.starts_with(start)) {
                bytes += size_of::<((Row, Row), Diff)>() + key.heap_bytes() + value.heap_bytes();
                entries.push(((key, value), diff));
            }
            if bytes >= FRAME_BYTES {
                visit(SavedState { relation, id, entries: std::mem::take(&mut entries) })?;
                bytes = 0;
            }
        }
        if entries.is_empty() { Ok(()) } else { visit(SavedState { relation, id, entries }) }
    }
}
