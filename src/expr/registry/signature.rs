//! Signatures such as `(list ARRAY<T>, item T) -> BOOLEAN`, and how arguments fit them.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use crate::expr::eval::changes_nothing;
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::typing::{narrows_unasked, widens};
use crate::expr::{Expr, ExprKind, common_type};
use crate::value::read::type_of_date;
use crate::value::{DataType, Decimal, Dialect, Field, Notation};

/// A type with holes.
#[derive(Clone, Debug, PartialEq)]
enum Shape {
    Exact(DataType),
    /// `DECIMAL`, of any precision and scale.
    Decimal,
    /// `TIMESTAMP`, which also takes a `TIMESTAMPTZ`, in UTC. As a result it is one if an argument is.
    Timestamp,
    /// `JSON`, which also takes a `JSONB` or any text. As a result it is a `JSONB` if an argument is.
    Json,
    /// `ANY`: each argument keeps its own type.
    Any,
    /// A letter. All its uses take their common type.
    Variable(char),
    Array(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(String, Shape)>),
    /// `(T, U) => V`.
    Lambda(Vec<Shape>, Box<Shape>),
}

type Bindings = BTreeMap<char, DataType>;

/// The variables that [`Shape::Timestamp`] and [`Shape::Json`] stand for. No signature can write them.
const TIMESTAMP_KIND: char = '@';
const JSON_KIND: char = '#';

/// One way to call a function. `name TYPE?` may be left out, and `name TYPE...` may repeat.
#[derive(Clone, Debug)]
pub(super) struct Signature {
    pub(super) text: String,
    parameters: Vec<Shape>,
    required: usize,
    /// The parameter that may repeat.
    repeated: Option<usize>,
    result: Shape,
}

/// Arguments that fit a signature, cast to its types.
pub(super) struct Fit {
    pub(super) arguments: Vec<Expr>,
    pub(super) result: DataType,
    /// How much converting it took. The cheapest signature wins.
    pub(super) cost: usize,
}

impl Signature {
    /// Reads the signature of a built-in function.
    pub(super) fn parse(text: &str) -> Self {
        let mut reader = Reader { rest: text };
        let mut parameters = Vec::new();
        let mut required = 0;
        let mut repeated = None;
        reader.expect("(");
        while !reader.eat(")") {
            let _name = reader.word();
            parameters.push(reader.shape());
            if !reader.eat("?") {
                required += 1;
            }
            if reader.eat("...") {
                repeated = Some(parameters.len() - 1);
            }
            reader.eat(",");
        }
        reader.expect("->");
        Self { text: text.to_owned(), parameters, required, repeated, result: reader.shape() }
    }

    pub(super) fn exact(parameters: &[DataType], result: &DataType) -> Self {
        let names: Vec<_> = parameters.iter().map(DataType::to_string).collect();
        Self {
            text: format!("({}) -> {result}", names.join(", ")),
            parameters: parameters.iter().cloned().map(Shape::Exact).collect(),
            required: parameters.len(),
            repeated: None,
            result: Shape::Exact(result.clone()),
        }
    }

    pub(super) fn takes_the_same_as(&self, other: &Self) -> bool {
        self.parameters == other.parameters
    }

    pub(super) fn takes(&self, count: usize) -> bool {
        count >= self.required && (count <= self.parameters.len() || self.repeated.is_some())
    }

    pub(super) fn fit(&self, arguments: &[Expr], dialect: Dialect) -> Option<Fit> {
        if !self.takes(arguments.len()) {
            return None;
        }
        let shapes = self.shapes_for(arguments.len());
        let bindings = bind_variables(&shapes, arguments, dialect)?;
        let mut fit = Fit { arguments: Vec::new(), result: self.result.fill(&DataType::Null, &bindings), cost: 0 };
        for (argument, shape) in arguments.iter().zip(shapes) {
            let converted = shape.convert(argument, &bindings, dialect)?;
            fit.cost += shape.cost(&argument.data_type, &converted.data_type);
            fit.arguments.push(converted);
        }
        Some(fit)
    }

    /// The parameters, with the one that repeats written out for this many arguments.
    fn shapes_for(&self, count: usize) -> Vec<&Shape> {
        let mut shapes = Vec::new();
        for (at, shape) in self.parameters.iter().enumerate() {
            let copies = if self.repeated == Some(at) { (count + 1).saturating_sub(self.parameters.len()) } else { 1 };
            shapes.extend(repeat_n(shape, copies));
        }
        shapes
    }

    /// The parameter types of the lambda at `index`, given the types of the arguments before it.
    pub(super) fn lambda_parameters(&self, index: usize, earlier: &[DataType]) -> Option<Vec<DataType>> {
        let Shape::Lambda(parameters, result) = self.parameters.get(index)? else { return None };
        let mut bindings = Bindings::new();
        for (shape, given) in self.parameters.iter().zip(earlier) {
            shape.bind(given, &mut bindings)?;
        }
        // A result that is also a parameter is a running total, which needs all the digits that there are.
        if let Shape::Variable(name) = **result
            && let Some(DataType::Decimal { precision, .. }) = bindings.get_mut(&name)
        {
            *precision = Decimal::MAX_PRECISION;
        }
        Some(parameters.iter().map(|shape| shape.fill(&DataType::Null, &bindings)).collect())
    }
}

/// The types that the arguments give to a signature's variables. `None` if they disagree.
fn bind_variables(shapes: &[&Shape], arguments: &[Expr], dialect: Dialect) -> Option<Bindings> {
    let mut bindings = Bindings::new();
    let pairs = || arguments.iter().zip(shapes.iter().copied());
    for (argument, shape) in pairs().filter(|(argument, _)| argument.as_text().is_none()) {
        shape.bind(&argument.data_type, &mut bindings)?;
        if let (Shape::Lambda(shapes, _), ExprKind::Lambda { parameters, .. }) = (shape, &argument.kind) {
            for (shape, given) in shapes.iter().zip(parameters) {
                shape.bind(given, &mut bindings)?;
            }
        }
    }
    // Text literals go last, and may disagree: they can be read as the type that the other arguments settle on.
    for (argument, shape) in pairs().filter(|(argument, _)| argument.as_text().is_some()) {
        // Where the dialect would drop a time's offset, that makes it an instant.
        let has_offset = |text| {
            dialect.notation() == Notation::Standard
                && type_of_date(text, Notation::Standard) == Some(DataType::TimestampTz)
        };
        let is_instant = *shape == Shape::Timestamp && argument.as_text().is_some_and(has_offset);
        shape.bind(if is_instant { &DataType::TimestampTz } else { &argument.data_type }, &mut bindings);
    }
    Some(bindings)
}

/// What each way of making an argument fit a parameter costs. The costs of a call's arguments add up.
mod cost {
    pub(super) const EXACT: usize = 0;
    /// From NULL, or from `INT` to `BIGINT`.
    pub(super) const SAME_VALUES: usize = 1;
    pub(super) const WIDENING: usize = 2;
    /// More than `WIDENING`, so that an integer becomes a `DOUBLE` sooner than a `DECIMAL`.
    pub(super) const TO_DECIMAL: usize = 3;
    pub(super) const TO_ANY: usize = 4;
    /// From a whole decimal to an integer.
    pub(super) const NARROWING: usize = 5;
    /// Reading text is the last resort, and a timestamp keeps more of it than a date or a time does.
    pub(super) const TEXT_TO_TIMESTAMP: usize = 10;
    pub(super) const TEXT_TO_OTHER: usize = 11;
}

impl Shape {
    fn cost(&self, from: &DataType, to: &DataType) -> usize {
        match (from, to) {
            _ if matches!(self, Self::Any) => cost::TO_ANY,
            (DataType::TimestampTz | DataType::Jsonb | DataType::Varchar, _)
                if from == to && matches!(self, Self::Timestamp | Self::Json) =>
            {
                cost::SAME_VALUES
            }
            _ if from == to => cost::EXACT,
            _ if narrows_unasked(from, to) => cost::NARROWING,
            (DataType::Null, _) | (DataType::Int, DataType::BigInt) => cost::SAME_VALUES,
            (DataType::Varchar, DataType::Timestamp | DataType::TimestampTz) => cost::TEXT_TO_TIMESTAMP,
            (DataType::Varchar, _) | (_, DataType::Varchar) => cost::TEXT_TO_OTHER,
            (_, DataType::Decimal { .. }) => cost::TO_DECIMAL,
            _ => cost::WIDENING,
        }
    }

    /// Widens the variables so that `given` fits. `None` if it has another structure.
    fn bind(&self, given: &DataType, bindings: &mut Bindings) -> Option<()> {
        match (self, given) {
            (Self::Variable(name), _) => {
                let bound = bindings.entry(*name).or_insert(DataType::Null);
                *bound = common_type(bound, given)?;
                Some(())
            }
            (Self::Timestamp, DataType::TimestampTz) => Self::Variable(TIMESTAMP_KIND).bind(given, bindings),
            (Self::Json, DataType::Jsonb) => Self::Variable(JSON_KIND).bind(given, bindings),
            (Self::Lambda(_, result), _) => result.bind(given, bindings),
            (Self::Array(element), DataType::Array(given)) => element.bind(given, bindings),
            (Self::Map(key, value), DataType::Map(given_key, given)) => {
                key.bind(given_key, bindings).and(value.bind(given, bindings))
            }
            (Self::Array(_) | Self::Map(..), _) if *given != DataType::Null => None,
            _ => Some(()),
        }
    }

    /// The type that an argument of type `given` must take.
    fn fill(&self, given: &DataType, bindings: &Bindings) -> DataType {
        let inner = |shape: &Self| match given {
            DataType::Array(element) => shape.fill(element, bindings),
            _ => shape.fill(&DataType::Null, bindings),
        };
        match self {
            Self::Exact(data_type) => data_type.clone(),
            Self::Decimal => {
                digits_of(given).map_or(decimal_type(1, 0), |(all, scale)| decimal_type(all - scale, scale))
            }
            Self::Timestamp => bindings.get(&TIMESTAMP_KIND).cloned().unwrap_or(DataType::Timestamp),
            Self::Json if *given == DataType::Varchar && !bindings.contains_key(&JSON_KIND) => DataType::Varchar,
            Self::Json => bindings.get(&JSON_KIND).cloned().unwrap_or(DataType::Json),
            Self::Any => given.clone(),
            Self::Variable(name) => bindings.get(name).cloned().unwrap_or(DataType::Null),
            Self::Array(element) => DataType::array(inner(element)),
            Self::Map(key, value) => DataType::map(inner(key), inner(value)),
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, shape)| Field::new(name, inner(shape))).collect())
            }
            Self::Lambda(_, result) => result.fill(given, bindings),
        }
    }

    fn convert(&self, argument: &Expr, bindings: &Bindings, dialect: Dialect) -> Option<Expr> {
        let wanted = self.fill(&argument.data_type, bindings);
        match (self, &argument.kind) {
            (Self::Lambda(shapes, _), ExprKind::Lambda { parameters, body }) if shapes.len() == parameters.len() => {
                let passed: Vec<_> = shapes.iter().map(|shape| shape.fill(&DataType::Null, bindings)).collect();
                // The body is already typed, so it can only be passed values that are stored as it expects.
                let is_readable = |(expected, passed)| changes_nothing(expected, passed);
                if !parameters.iter().zip(&passed).all(is_readable) {
                    return None;
                }
                let body = Box::new(body.clone().coerce(&wanted).ok()?);
                Some(Expr { kind: ExprKind::Lambda { parameters: passed, body }, data_type: wanted })
            }
            (Self::Lambda(..), _) | (_, ExprKind::Lambda { .. }) => None,
            _ if widens(&argument.data_type, &wanted) || narrows_unasked(&argument.data_type, &wanted) => {
                Some(argument.clone().converted(&wanted))
            }
            // As in DuckDB, these serve as text.
            _ if wanted == DataType::Varchar
                && (argument.data_type.is_json() || argument.data_type == DataType::Uuid) =>
            {
                Some(argument.clone().converted(&wanted))
            }
            (Self::Json, _) if argument.data_type == DataType::Varchar => Some(argument.clone().converted(&wanted)),
            _ if argument.as_text().is_some() && !wanted.is_numeric() => dialect.coerce(argument.clone(), &wanted).ok(),
            _ => None,
        }
    }
}

/// The rest of a signature's text. It is written in this crate, so a mistake in it is a bug.
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "a signature lacks {token} before {}", self.rest);
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let (word, rest) = text.split_at(end);
        self.rest = rest;
        word
    }

    fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        self.expect(open);
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self));
            self.eat(",");
        }
        items
    }

    fn shape(&mut self) -> Shape {
        use DataType::*;
        let plain = [Boolean, Int, BigInt, Double, Varchar, Bytes, Date, Time, TimestampTz, Interval, Uuid, Jsonb];
        match self.word() {
            "" => {
                let parameters = self.list("(", ")", Self::shape);
                self.expect("=>");
                Shape::Lambda(parameters, Box::new(self.shape()))
            }
            "ANY" => Shape::Any,
            "DECIMAL" => Shape::Decimal,
            "TIMESTAMP" => Shape::Timestamp,
            "JSON" => Shape::Json,
            "ARRAY" => Shape::Array(Box::new(self.list("<", ">", Self::shape).remove(0))),
            "MAP" => {
                let mut shapes = self.list("<", ">", Self::shape);
                Shape::Map(Box::new(shapes.remove(0)), Box::new(shapes.remove(0)))
            }
            "STRUCT" => Shape::Struct(self.list("<", ">", |reader| (reader.word().to_owned(), reader.shape()))),
            word => match (plain.into_iter().find(|plain| plain.to_string() == word), word.parse()) {
                (Some(data_type), _) => Shape::Exact(data_type),
                (None, Ok(letter)) => Shape::Variable(letter),
                (None, Err(_)) => unreachable!("a signature has the unknown type {word}"),
            },
        }
    }
}
