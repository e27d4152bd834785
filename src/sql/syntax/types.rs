//! The names of types.

use super::ast::{Name, Type};
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::value::{DataType, Decimal};

/// Each type's spellings in ksqlDB, DuckDB and PostgreSQL.
const PLAIN: &[(&str, DataType)] = &[
    ("BOOLEAN BOOL", DataType::Boolean),
    ("INT INTEGER INT4 INT2 SMALLINT TINYINT", DataType::Int),
    ("BIGINT INT8 LONG", DataType::BigInt),
    ("DOUBLE FLOAT FLOAT8 FLOAT4 REAL", DataType::Double),
    ("DECIMAL NUMERIC DEC", DataType::Decimal { precision: 18, scale: 3 }),
    ("VARCHAR STRING TEXT CHAR CHARACTER BPCHAR", DataType::Varchar),
    ("BYTES BYTEA BLOB VARBINARY", DataType::Bytes),
    ("DATE", DataType::Date),
    ("TIME", DataType::Time),
    ("TIMESTAMP DATETIME", DataType::Timestamp),
    ("TIMESTAMPTZ", DataType::TimestampTz),
    ("INTERVAL", DataType::Interval),
];

/// The types whose names `CREATE TYPE` may take for its own.
const WEAK: &[(&str, DataType)] = &[
    ("UUID", DataType::Uuid),
    ("JSON", DataType::Json),
    ("JSONB", DataType::Jsonb),
    ("UTINYINT USMALLINT", DataType::Int),
    ("UINTEGER", DataType::BigInt),
    ("UBIGINT", DataType::Decimal { precision: 20, scale: 0 }),
    ("HUGEINT", DataType::Decimal { precision: 38, scale: 0 }),
];

/// The names of the types that need no `CREATE TYPE`.
pub(crate) fn built_in_types<'a>() -> impl Iterator<Item = &'a str> {
    PLAIN.iter().chain(WEAK).flat_map(|(names, _)| names.split(' ')).chain(["ARRAY", "MAP", "STRUCT"])
}

pub(crate) fn weak_type(name: &Name) -> Option<&'static DataType> {
    WEAK.iter().find(|(names, _)| names.split(' ').any(|known| name.is(known))).map(|(_, data_type)| data_type)
}

/// A built-in type whose name is in quotes.
pub(crate) fn quoted_type(name: &Name) -> Option<&'static DataType> {
    PLAIN.iter().find(|(names, _)| names.split(' ').any(|known| name.is(known))).map(|(_, data_type)| data_type)
}

pub(crate) fn is_reserved_type(name: &Name) -> bool {
    built_in_types().any(|known| name.is(known)) && weak_type(name).is_none()
}

impl Parser<'_> {
    pub(super) fn is_plain_type(&self) -> bool {
        PLAIN.iter().chain(WEAK).any(|(names, _)| self.is_any(0, names))
    }

    pub(super) fn data_type(&mut self) -> Result<Type> {
        self.schema();
        let element = match PLAIN.iter().find(|(names, _)| self.is_any(0, names)) {
            Some((_, plain)) => self.plain_type(plain)?,
            None if self.is_any(0, "ARRAY MAP STRUCT") => self.nested(Self::compound_type)?,
            None => Type::Named(self.name().map_err(|_| self.expected("a type"))?),
        };
        self.array_suffixes(element)
    }

    fn array_suffixes(&mut self, element: Type) -> Result<Type> {
        if self.eat("[ ]") || self.eat("ARRAY") {
            self.nested(|parser| parser.array_suffixes(Type::Array(element.into())))
        } else {
            Ok(element)
        }
    }

    fn plain_type(&mut self, plain: &DataType) -> Result<Type> {
        let start = self.span();
        self.advance();
        self.eat_any(&["PRECISION", "VARYING", "( STRING )"]);
        let sizes = if self.at("(") { self.parenthesized(Self::whole_number)? } else { Vec::new() };
        let has_zone = self.eat_or_default("WITH TIME ZONE", "WITHOUT TIME ZONE");
        let plain = if has_zone && plain.is_timestamp() { &DataType::TimestampTz } else { plain };
        let precision = match (plain, sizes.first()) {
            (DataType::Decimal { .. }, None) => return Ok(Type::Numeric),
            (DataType::Decimal { .. }, Some(&precision)) => precision,
            (_, Some(&digits @ ..6)) if plain.has_clock() => return Ok(Type::Coarse(plain.clone(), digits as u32)),
            // No other size means anything.
            _ => return Ok(Type::Plain(plain.clone())),
        };
        let scale = sizes.get(1).copied().unwrap_or(0);
        if sizes.len() > 2 || precision == 0 || precision > Decimal::MAX_PRECISION.into() || scale > precision {
            let message = "a DECIMAL has from 1 to 38 digits, and no more than that after the point";
            return Err(self.error(ErrorKind::Type, self.since(start), message));
        }
        Ok(Type::Plain(DataType::Decimal { precision: precision as u8, scale: scale as u8 }))
    }

    /// `ARRAY<…>`, `MAP<…>` or `STRUCT<…>`, or the same with parentheses.
    fn compound_type(&mut self) -> Result<Type> {
        if self.eat("STRUCT <>") {
            return Ok(Type::Struct(Vec::new()));
        }
        let keyword = self.advance().to_uppercase();
        let close = self.choose(&[("<", ">"), ("(", ")")]).ok_or_else(|| self.expected("<"))?;
        if keyword == "STRUCT" {
            return self.list_until(close, Self::field).map(Type::Struct);
        }
        let first = Box::new(self.data_type()?);
        let compound = if keyword == "MAP" {
            self.expect(",")?;
            Type::Map(first, Box::new(self.data_type()?))
        } else {
            Type::Array(first)
        };
        self.expect(close)?;
        Ok(compound)
    }

    fn field(&mut self) -> Result<(Name, Type)> {
        Ok((self.label()?, self.data_type()?))
    }
}
