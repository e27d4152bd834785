use std::sync::Arc;

use super::Position;
use crate::format::TextDecoder;
use crate::runtime::Records;

/// The records of one block of input.
#[derive(Clone)]
pub(crate) struct DecodedBlock {
    /// The name of the file.
    pub(crate) origin: Arc<str>,
    /// One for each source that the file feeds. In a dump, their `lines` give the order.
    pub(crate) parts: Vec<Arc<Records>>,
    pub(super) start: Position,
    pub(super) end: Position,
    /// A block of text, kept if positions are wanted.
    pub(super) text: Option<(Arc<Vec<u8>>, Arc<TextDecoder>)>,
}

impl DecodedBlock {
    /// The place after the first `rows` rows and `rejected` rejected records of a part, and all that came before them.
    pub(crate) fn position_after(&self, part: usize, rows: usize, rejected: usize) -> Position {
        let records = &self.parts[part];
        let (lines, rejected) = (&records.lines[..rows], &records.rejected[..rejected]);
        let mut position = self.start;
        match (lines.last().copied().max(rejected.last().map(|rejected| rejected.line)), &self.text) {
            (None, _) => {}
            (Some(number), None) => position.lines = number,
            (Some(line), Some((block, decoder))) => {
                let on_line = (rows - lines.partition_point(|&earlier| earlier < line))
                    + (rejected.len() - rejected.partition_point(|earlier| earlier.line < line));
                position.advance(&block[..decoder.offset_after(block, self.start.lines + 1, line, on_line)], true);
            }
        }
        position
    }

    pub(crate) fn end(&self) -> Position {
        self.end
    }
}
