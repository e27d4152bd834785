/// Whose conventions a value's text follows. Reading and writing have one implementation each, which asks this
/// wherever the conventions really differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Notation {
    /// Files and the library. It writes ISO 8601, base64 and JSON, and also reads what people and spreadsheets write.
    #[default]
    File,
    /// Topic records: as a file, but a date is a count of days, and a time or a timestamp one of milliseconds.
    Topic,
    /// The casts of standard SQL. Scalars look as in PostgreSQL, and nested values as in DuckDB.
    Standard,
    /// ksqlDB's casts and functions. Doubles and nested values look as in Java, and any beginning of an ISO 8601
    /// timestamp is one.
    Ksql,
    /// PostgreSQL's text format, with `t` and `f`, `\x00ff`, `{1,2}`, and the spaces that `jsonb` has.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    Postgres,
}

impl Notation {
    /// Whether it reads what people write: `1,200`, `4 Mar 2024`, and blank text for NULL.
    pub(super) fn is_lenient(self) -> bool {
        matches!(self, Self::File | Self::Topic)
    }

    /// Whether it spells times and bytes as PostgreSQL does, and so drops the offset of a `TIMESTAMP`.
    pub(super) fn is_like_postgres(self) -> bool {
        matches!(self, Self::Standard | Self::Postgres)
    }
}
