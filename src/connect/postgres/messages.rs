//! What the server sends while it replicates: version 1 of `pgoutput`, with values as text.

use bytes::Buf;

use super::Lsn;
use crate::format::postgres::Cell;
use crate::value::postgres::Oid;

pub(super) enum Message<'a> {
    /// All that was committed before this position has been sent.
    Keepalive {
        position: Lsn,
        wants_reply: bool,
    },
    /// With the position at which the transaction's commit starts.
    Begin(Lsn),
    /// With the position at which it ends.
    Commit(Lsn),
    /// It comes before a table's first change, and again whenever its definition may have changed.
    Relation(Relation),
    Change(Change<'a>),
    Truncate(Vec<Oid>),
    /// An origin or a type.
    Other,
}

pub(super) struct Relation {
    pub(super) oid: Oid,
    pub(super) columns: Vec<RelationColumn>,
}

pub(super) struct RelationColumn {
    pub(super) name: String,
    pub(super) type_oid: Oid,
    /// Whether it is in the replica identity, and so in the old row of a change.
    pub(super) identifies: bool,
}

/// An insertion, an update or a deletion. An update has an old row only if that says more than the new one.
pub(super) struct Change<'a> {
    pub(super) table: Oid,
    pub(super) old: Option<Tuple<'a>>,
    pub(super) new: Option<Tuple<'a>>,
}

pub(super) type Tuple<'a> = Vec<Cell<'a>>;

impl<'a> Message<'a> {
    /// From the body of a `CopyData` message. `None` if it is malformed.
    pub(super) fn read(body: &'a [u8]) -> Option<Self> {
        let mut input = Input(body);
        match input.byte()? {
            b'k' => {
                let position = input.lsn()?;
                let _clock = input.lsn()?;
                Some(Self::Keepalive { position, wants_reply: input.byte()? != 0 })
            }
            b'w' => {
                // Where the data starts, where the log ends, and the server's clock.
                input.bytes(3 * size_of::<u64>())?;
                Self::read_data(input)
            }
            _ => None,
        }
    }

    fn read_data(mut input: Input<'a>) -> Option<Self> {
        Some(match input.byte()? {
            b'B' => Self::Begin(input.lsn()?),
            b'C' => {
                let _flags = input.byte()?;
                let _start = input.lsn()?;
                Self::Commit(input.lsn()?)
            }
            b'R' => Self::Relation(input.relation()?),
            b'I' | b'U' | b'D' => Self::Change(input.change()?),
            b'T' => {
                let tables = input.number()?;
                let _options = input.byte()?;
                Self::Truncate((0..tables).map(|_| input.number()).collect::<Option<_>>()?)
            }
            b'O' | b'Y' => Self::Other,
            _ => return None,
        })
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn relation(&mut self) -> Option<Relation> {
        let oid = self.number()?;
        let _schema = self.text()?;
        let _name = self.text()?;
        let _kind_of_identity = self.byte()?;
        let mut columns = Vec::new();
        for _ in 0..self.0.try_get_u16().ok()? {
            let identifies = self.byte()? & 1 != 0;
            let name = self.text()?;
            let type_oid = self.number()?;
            let _modifier = self.number()?;
            columns.push(RelationColumn { name, type_oid, identifies });
        }
        Some(Relation { oid, columns })
    }

    fn change(&mut self) -> Option<Change<'a>> {
        let mut change = Change { table: self.number()?, old: None, new: None };
        while let Some(role) = self.byte() {
            match role {
                b'K' | b'O' => change.old = Some(self.tuple()?),
                b'N' => change.new = Some(self.tuple()?),
                _ => return None,
            }
        }
        Some(change)
    }

    fn tuple(&mut self) -> Option<Tuple<'a>> {
        let columns = self.0.try_get_u16().ok()?;
        let mut cells = Vec::with_capacity(columns.into());
        for _ in 0..columns {
            cells.push(match self.byte()? {
                b'n' => Cell::Null,
                b'u' => Cell::Unchanged,
                b't' => {
                    let length = self.number()?;
                    Cell::Text(self.bytes(length as usize)?)
                }
                _ => return None,
            });
        }
        Some(cells)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.try_get_u8().ok()
    }

    fn number(&mut self) -> Option<u32> {
        self.0.try_get_u32().ok()
    }

    fn lsn(&mut self) -> Option<Lsn> {
        self.0.try_get_u64().ok().map(Lsn)
    }

    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Up to a zero byte.
    fn text(&mut self) -> Option<String> {
        let text = self.bytes(memchr::memchr(0, self.0)?)?;
        self.byte()?;
        String::from_utf8(text.to_vec()).ok()
    }
}
