use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::time::from_millis;
use super::{DataType, Decimal, Interval};

/// One SQL value.
///
/// Values of one type are totally ordered: there is one zero, one NaN above every number, and NULL comes last.
///
/// ```
/// use millpond::Value;
///
/// assert_eq!(Value::from(Some(7)).as_i64(), Some(7));
/// assert!(Value::from(f64::INFINITY) < Value::from(f64::NAN) && Value::from(f64::NAN) < Value::Null);
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// SQL's NULL.
    #[default]
    Null,
    /// A `BOOLEAN`.
    Boolean(bool),
    /// An `INT` or a `BIGINT`.
    Int(i64),
    /// A `DOUBLE`.
    Double(f64),
    /// A `DECIMAL`.
    Decimal(Decimal),
    /// A `VARCHAR`.
    Text(String),
    /// A `BYTES`.
    Bytes(Vec<u8>),
    /// A `DATE`, in days since 1970-01-01. `i64::MAX` is infinity, and `i64::MIN` minus infinity.
    Date(i64),
    /// A `TIME`, in microseconds since midnight.
    Time(i64),
    /// A `TIMESTAMP`, in microseconds since 1970-01-01 00:00. It has the same infinities as a date.
    Timestamp(i64),
    /// An `ARRAY`.
    Array(Vec<Value>),
    /// A `MAP`, sorted by key, with no key twice.
    Map(Vec<(Value, Value)>),
    /// A `STRUCT`: its fields in the order of its type.
    Struct(Vec<Value>),
    /// A `TIMESTAMPTZ`, in microseconds since 1970-01-01 00:00 UTC. It has the same infinities as a date.
    TimestampTz(i64),
    /// An `INTERVAL`.
    Interval(Interval),
    /// A `UUID`.
    Uuid([u8; 16]),
    /// The text of a `JSON` or a `JSONB`.
    Json(String),
}

impl Value {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The integer in an `INT`, `BIGINT`, `DATE`, `TIME`, `TIMESTAMP` or `TIMESTAMPTZ`.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(n) | Self::Date(n) | Self::Time(n) | Self::Timestamp(n) | Self::TimestampTz(n) => Some(*n),
            _ => None,
        }
    }

    /// Any number, as the nearest double.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(n) => Some(*n as f64),
            Self::Double(x) => Some(*x),
            Self::Decimal(decimal) => Some(decimal.to_f64()),
            _ => None,
        }
    }

    /// The text in a `VARCHAR`, a `JSON` or a `JSONB`.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Json(text) = self { Some(text) } else { None }
    }

    /// The truth of a `BOOLEAN`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Boolean(truth) = self { Some(*truth) } else { None }
    }

    /// The value of a type that is stored as an integer.
    pub(crate) fn from_i64(n: i64, data_type: &DataType) -> Self {
        match data_type {
            DataType::Date => Self::Date(n),
            DataType::Time => Self::Time(n),
            DataType::Timestamp => Self::Timestamp(n),
            DataType::TimestampTz => Self::TimestampTz(n),
            _ => Self::Int(n),
        }
    }

    /// A count of milliseconds as a timestamp, for messages.
    pub(crate) fn of_event_time(millis: i64) -> Self {
        from_millis(millis).map_or(Self::Int(millis), Self::Timestamp)
    }

    /// The value of a type that is stored as text.
    pub(crate) fn from_text(text: String, data_type: &DataType) -> Self {
        if data_type.is_json() { Self::Json(text) } else { Self::Text(text) }
    }

    /// Changes each scalar in it, in a way that keeps the order of a map's keys.
    pub(crate) fn for_each_scalar(&mut self, change: &mut dyn FnMut(&mut Self)) {
        match self {
            Self::Array(items) | Self::Struct(items) => {
                for item in items {
                    item.for_each_scalar(change);
                }
            }
            Self::Map(entries) => {
                for (key, value) in entries {
                    key.for_each_scalar(change);
                    value.for_each_scalar(change);
                }
            }
            scalar => change(scalar),
        }
    }

    /// A map of these entries. Where a key repeats, its last entry wins.
    pub(crate) fn map(mut entries: Vec<(Value, Value)>) -> Self {
        // The sort is stable and `dedup` keeps the first of a run, so the last must come first.
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::Map(entries)
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        let owned = match self {
            Self::Text(text) | Self::Json(text) => text.capacity(),
            Self::Bytes(bytes) => bytes.capacity(),
            Self::Array(items) | Self::Struct(items) => items.iter().map(Self::bytes).sum(),
            Self::Map(entries) => entries.iter().map(|(key, value)| key.bytes() + value.bytes()).sum(),
            _ => 0,
        };
        size_of::<Self>() + owned
    }

    /// Orders values of different kinds.
    fn rank(&self) -> u8 {
        match self {
            Self::Boolean(_) => 0,
            Self::Int(_) => 1,
            Self::Double(_) => 2,
            Self::Decimal(_) => 3,
            Self::Text(_) => 4,
            Self::Bytes(_) => 5,
            Self::Date(_) => 6,
            Self::Time(_) => 7,
            Self::Timestamp(_) => 8,
            Self::Array(_) => 9,
            Self::Map(_) => 10,
            Self::Struct(_) => 11,
            Self::TimestampTz(_) => 12,
            Self::Interval(_) => 13,
            Self::Uuid(_) => 14,
            Self::Json(_) => 15,
            Self::Null => 16,
        }
    }
}

const SIGN_BIT: u64 = 1 << 63;

/// An integer that sorts as `x` does among doubles, and is the same for both zeros and for all NaNs.
#[inline]
pub(crate) fn double_rank(x: f64) -> u64 {
    // Adding zero drops the sign of `-0.0`.
    let bits = if x.is_nan() { f64::NAN.to_bits() & !SIGN_BIT } else { (x + 0.0).to_bits() };
    // The bits of negative numbers sort backwards, and must come first.
    if bits & SIGN_BIT != 0 { !bits } else { bits | SIGN_BIT }
}

#[inline]
pub(crate) fn double_of_rank(rank: u64) -> f64 {
    f64::from_bits(if rank & SIGN_BIT != 0 { rank & !SIGN_BIT } else { !rank })
}

/// The total order of doubles.
#[inline]
pub(crate) fn compare_doubles(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Double(a), Self::Double(b)) => compare_doubles(*a, *b),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) | (Self::Json(a), Self::Json(b)) => a.cmp(b),
            (Self::Interval(a), Self::Interval(b)) => a.cmp(b),
            (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) | (Self::Struct(a), Self::Struct(b)) => a.cmp(b),
            (Self::Map(a), Self::Map(b)) => a.cmp(b),
            _ => (self.rank(), self.as_i64()).cmp(&(other.rank(), other.as_i64())),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
        match self {
            Self::Null => {}
            Self::Boolean(truth) => truth.hash(state),
            Self::Int(n) | Self::Date(n) | Self::Time(n) | Self::Timestamp(n) | Self::TimestampTz(n) => n.hash(state),
            Self::Interval(interval) => interval.hash(state),
            Self::Uuid(bytes) => bytes.hash(state),
            Self::Double(x) => double_rank(*x).hash(state),
            Self::Decimal(decimal) => decimal.hash(state),
            Self::Text(text) | Self::Json(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Array(items) | Self::Struct(items) => items.hash(state),
            Self::Map(entries) => entries.hash(state),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

values_from!(bool => Boolean, i32 => Int, i64 => Int, u32 => Int, f64 => Double, Decimal => Decimal);
values_from!(&str => Text, String => Text, Vec<u8> => Bytes, Interval => Interval);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(source: Option<T>) -> Self {
        source.map_or(Self::Null, Into::into)
    }
}
