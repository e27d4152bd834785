//! The schema that some data was written with. `arrow-avro` keeps its own parsed form private.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::COLUMN_NAME;
use crate::error::AnyError;
use crate::format::debezium::Count;
use crate::{DataType, Error, ErrorKind, Result};

const UUID_BYTES: usize = 16;
pub(super) const DURATION_BYTES: usize = 12;

/// The place of a type in its [`WriterSchema`]. Types refer to each other so, since a record may contain itself.
pub(super) type TypeId = usize;

pub(super) struct WriterSchema {
    types: Vec<AvroType>,
    pub(super) root: TypeId,
    /// Whether any time in it is finer than milliseconds.
    pub(super) has_fine_times: bool,
    /// The `connect.name` of each type that has one.
    connect_names: HashMap<TypeId, String>,
}

pub(super) enum AvroType {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes(Width),
    Decimal {
        width: Width,
        precision: u64,
        scale: u64,
    },
    /// A decimal whose every value has a scale of its own.
    BigDecimal,
    UuidString,
    UuidBytes(Width),
    Date,
    Time(Unit),
    Timestamp(Unit),
    LocalTimestamp(Unit),
    Duration,
    /// A string that millpond has written a value of this type in.
    Spelled(DataType),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    /// Each field has the name of its column.
    Record(Vec<(String, TypeId)>),
}

/// The length of a string of bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    /// It stands before each value.
    Varying,
    Fixed(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl WriterSchema {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let json: Json = serde_json::from_str(text).map_err(invalid)?;
        let mut parser = Parser::default();
        let root = parser.parse(&json, "")?;
        let has_fine_times = parser.types.iter().any(|avro_type| match avro_type {
            AvroType::Time(unit) | AvroType::Timestamp(unit) | AvroType::LocalTimestamp(unit) => *unit != Unit::Millis,
            _ => false,
        });
        Ok(Self { types: parser.types, root, has_fine_times, connect_names: parser.connect_names })
    }

    pub(super) fn get(&self, id: TypeId) -> &AvroType {
        &self.types[id]
    }

    /// The name that Kafka Connect has given a type that Avro takes for a plain one.
    pub(super) fn connect_name(&self, id: TypeId) -> Option<&str> {
        self.connect_names.get(&id).map(String::as_str)
    }

    pub(super) fn has_connect_names(&self) -> bool {
        !self.connect_names.is_empty()
    }

    /// What an integer counts, if only its `connect.name` says.
    pub(super) fn count_of(&self, id: TypeId) -> Option<Count> {
        Count::named(self.connect_name(id)?)
    }

    /// The one type of a union's values, if it has only one besides null.
    pub(super) fn sole_branch(&self, branches: &[TypeId]) -> Option<TypeId> {
        let is_null = |id| matches!(self.get(id), AvroType::Null);
        match *branches {
            [only] => Some(only),
            [first, second] if is_null(first) => Some(second),
            [first, second] if is_null(second) => Some(first),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Parser {
    types: Vec<AvroType>,
    /// The records, enums and fixed types so far, by their full names.
    named: HashMap<String, TypeId>,
    connect_names: HashMap<TypeId, String>,
}

impl Parser {
    /// `namespace` is that of the nearest named type around `json`.
    fn parse(&mut self, json: &Json, namespace: &str) -> Result<TypeId> {
        if let Some(branches) = json.as_array() {
            return self.union(branches, namespace);
        }
        let kind = if json.is_string() { json } else { attribute(json, "type")? };
        let Some(kind) = kind.as_str() else { return self.parse(kind, namespace) };
        let avro_type = match kind {
            "null" => AvroType::Null,
            "boolean" => AvroType::Boolean,
            "int" => AvroType::Int,
            "long" => AvroType::Long,
            "float" => AvroType::Float,
            "double" => AvroType::Double,
            "string" => AvroType::String,
            "bytes" => AvroType::Bytes(Width::Varying),
            "array" if json.is_object() => AvroType::Array(self.parse(attribute(json, "items")?, namespace)?),
            "map" if json.is_object() => AvroType::Map(self.parse(attribute(json, "values")?, namespace)?),
            "record" | "enum" | "fixed" if json.is_object() => return self.define(kind, json, namespace),
            name => return self.look_up(name, namespace),
        };
        let id = self.add(with_logical_type(avro_type, json));
        if let (Some(name), AvroType::Int | AvroType::Long | AvroType::String) =
            (json["connect.name"].as_str(), &self.types[id])
        {
            self.connect_names.insert(id, name.to_owned());
        }
        Ok(id)
    }

    fn add(&mut self, avro_type: AvroType) -> TypeId {
        self.types.push(avro_type);
        self.types.len() - 1
    }

    fn union(&mut self, branches: &[Json], namespace: &str) -> Result<TypeId> {
        let branches: Vec<TypeId> = branches.iter().map(|json| self.parse(json, namespace)).collect::<Result<_>>()?;
        if branches.iter().any(|&branch| matches!(self.types[branch], AvroType::Union(_))) {
            return Err(invalid("a union holds another union"));
        }
        Ok(self.add(AvroType::Union(branches)))
    }

    fn define(&mut self, kind: &str, json: &Json, namespace: &str) -> Result<TypeId> {
        let name = full_name(text(json, "name")?, json["namespace"].as_str().unwrap_or(namespace));
        let own_namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        // The name is known before the type is whole, so that a record's fields can refer to it.
        let id = self.add(AvroType::Record(Vec::new()));
        self.named.insert(name.clone(), id);

        self.types[id] = match kind {
            "record" => AvroType::Record(self.fields(json, own_namespace)?),
            "enum" => AvroType::Enum(symbols(json)?),
            _ => {
                let size = json["size"].as_u64().and_then(|size| usize::try_from(size).ok());
                let size = size.ok_or_else(|| invalid(format!("the fixed type {name} has no size")))?;
                with_logical_type(AvroType::Bytes(Width::Fixed(size)), json)
            }
        };
        Ok(id)
    }

    fn fields(&mut self, record: &Json, namespace: &str) -> Result<Vec<(String, TypeId)>> {
        let mut fields = Vec::new();
        for field in list(record, "fields")? {
            let name = field[COLUMN_NAME].as_str().unwrap_or(text(field, "name")?);
            fields.push((name.to_owned(), self.parse(attribute(field, "type")?, namespace)?));
        }
        Ok(fields)
    }

    fn look_up(&self, name: &str, namespace: &str) -> Result<TypeId> {
        let id = self.named.get(&full_name(name, namespace)).or_else(|| self.named.get(name));
        id.copied().ok_or_else(|| invalid(format!("it has no type called {name}")))
    }
}

pub(super) fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

/// A logical type that is unknown, or does not suit the type under it, is ignored, as Avro prescribes.
fn with_logical_type(plain: AvroType, json: &Json) -> AvroType {
    let Some(logical) = json["logicalType"].as_str() else { return plain };
    match (logical, &plain) {
        ("date", AvroType::Int) => AvroType::Date,
        ("time-millis", AvroType::Int) => AvroType::Time(Unit::Millis),
        ("time-micros", AvroType::Long) => AvroType::Time(Unit::Micros),
        ("timestamp-millis", AvroType::Long) => AvroType::Timestamp(Unit::Millis),
        ("local-timestamp-millis", AvroType::Long) => AvroType::LocalTimestamp(Unit::Millis),
        ("timestamp-micros", AvroType::Long) => AvroType::Timestamp(Unit::Micros),
        ("local-timestamp-micros", AvroType::Long) => AvroType::LocalTimestamp(Unit::Micros),
        ("timestamp-nanos", AvroType::Long) => AvroType::Timestamp(Unit::Nanos),
        ("local-timestamp-nanos", AvroType::Long) => AvroType::LocalTimestamp(Unit::Nanos),
        ("duration", AvroType::Bytes(Width::Fixed(DURATION_BYTES))) => AvroType::Duration,
        ("json", AvroType::String) => AvroType::Spelled(DataType::Json),
        ("interval", AvroType::String) => AvroType::Spelled(DataType::Interval),
        ("uuid", AvroType::String) => AvroType::UuidString,
        ("uuid", &AvroType::Bytes(width @ (Width::Varying | Width::Fixed(UUID_BYTES)))) => AvroType::UuidBytes(width),
        ("big-decimal", AvroType::Bytes(Width::Varying)) => AvroType::BigDecimal,
        ("decimal", &AvroType::Bytes(width)) => {
            let precision = json["precision"].as_u64().unwrap_or(0);
            let scale = json["scale"].as_u64().unwrap_or(0);
            if precision > 0 && scale <= precision { AvroType::Decimal { width, precision, scale } } else { plain }
        }
        _ => plain,
    }
}

fn symbols(json: &Json) -> Result<Vec<String>> {
    let symbol = |json: &Json| json.as_str().map(str::to_owned).ok_or_else(|| invalid("a symbol is not a string"));
    list(json, "symbols")?.iter().map(symbol).collect()
}

fn attribute<'a>(json: &'a Json, name: &str) -> Result<&'a Json> {
    json.get(name).ok_or_else(|| invalid(format!("a part of it has no `{name}`")))
}

fn text<'a>(json: &'a Json, name: &str) -> Result<&'a str> {
    attribute(json, name)?.as_str().ok_or_else(|| invalid(format!("a `{name}` is not a string")))
}

fn list<'a>(json: &'a Json, name: &str) -> Result<&'a Vec<Json>> {
    attribute(json, name)?.as_array().ok_or_else(|| invalid(format!("`{name}` is not an array")))
}

fn invalid(cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Data, "cannot read an Avro schema", cause)
}
