//! Positions in PostgreSQL's log.

use std::fmt;
use std::str::FromStr;

use crate::value::quoted_text;
use crate::{Error, ErrorKind, Result};

/// The log's pages are a multiple of this.
const PAGE_BYTES: u64 = 8192;
/// Its files are a multiple of this.
const SEGMENT_BYTES: u64 = 1 << 20;
const PAGE_HEADER_BYTES: u64 = 24;
const SEGMENT_HEADER_BYTES: u64 = 40;

/// A log sequence number. It is written as two hexadecimal halves, such as `0/16B3748`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lsn(pub(super) u64);

impl Lsn {
    /// The position at which a reader has had all that is before this one.
    ///
    /// The place of the next record may lie behind a page's header, where no record ends.
    pub(super) fn as_goal(self) -> Self {
        match self.0 {
            place if place % SEGMENT_BYTES == SEGMENT_HEADER_BYTES => Self(place - SEGMENT_HEADER_BYTES),
            place if place % PAGE_BYTES == PAGE_HEADER_BYTES => Self(place - PAGE_HEADER_BYTES),
            _ => self,
        }
    }
}

impl FromStr for Lsn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let half = |digits: &str| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let place = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        place.map(Self).ok_or_else(|| {
            Error::new(ErrorKind::Data, format!("{} is not a position in PostgreSQL's log", quoted_text(text)))
                .with_hint("pg_current_wal_lsn() gives one, such as '0/16B3748'")
        })
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_behind_a_header_is_the_start_of_its_page() {
        let goal = |text: &str| text.parse::<Lsn>().unwrap().as_goal().to_string();
        assert_eq!(goal("1/2000028"), "1/2000000");
        assert_eq!(goal("1/2002018"), "1/2002000");
        assert_eq!(goal("1/2002028"), "1/2002028");
    }
}
