//! The types of operators, and of forms with a syntax of their own.

use super::arithmetic::arithmetic;
use super::{Literals, type_error, unify};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::eval::check_like;
use crate::expr::{Expr, ExprKind, Function, Functions};
use crate::value::time::MICROS_PER_MILLI;
use crate::value::{DataType, Dialect, Field, Value, find_field};

impl Dialect {
    /// Applies an operator, casting its arguments to the types that it takes.
    pub(crate) fn operator(self, function: Function, arguments: Vec<Expr>) -> Result<Expr> {
        use Function::*;
        match (&function, arguments.len()) {
            (And | Or, _) | (Not, 1) => logic(function, arguments),
            (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | Same, 2) => {
                let sides = without_difference(self, arguments)?;
                Ok(Expr::call(function, comparable(self, sides, Literals::Text)?, DataType::Boolean))
            }
            (In, 1..) => Ok(Expr::call(function, comparable(self, arguments, Literals::All)?, DataType::Boolean)),
            (IsNull, 1) => Ok(Expr::call(function, arguments, DataType::Boolean)),
            (Like, 2 | 3) => like(arguments),
            (Add | Subtract | Multiply | Divide | Remainder, 2) => {
                let [left, right] = exactly(arguments)?;
                arithmetic(self, function, left, right)
            }
            (Negate, 1) => negate(arguments),
            (Case, count) if count % 2 == 1 => case(self, arguments),
            (Coalesce, 1..) => {
                let (arguments, data_type) = unify(self, arguments, Literals::Text, "COALESCE")?;
                Ok(Expr::call(function, arguments, data_type))
            }
            (Subscript, 2) => subscript(exactly(arguments)?),
            (MakeArray, _) => {
                let (items, element) = unify(self, arguments, Literals::All, "an array")?;
                Ok(Expr::call(function, items, DataType::array(element)))
            }
            (MakeMap, count) if count % 2 == 0 => make_map(self, arguments),
            (_, count) => Err(Error::new(ErrorKind::Invalid, format!("{function:?} cannot take {count} arguments"))),
        }
    }
}

impl Expr {
    /// An operator that the planner applies, whose meaning no dialect changes.
    pub(crate) fn operator(function: Function, arguments: Vec<Expr>) -> Result<Self> {
        Dialect::Standard.operator(function, arguments)
    }

    /// Whether values of a type can differ and yet be equal, as `'1 day'` and `'24 hours'` are.
    pub(crate) fn has_loose_equality(&self) -> bool {
        matches!(self.data_type, DataType::Interval | DataType::Jsonb)
    }

    /// What to compare, sort and group in place of this: something that differs only where SQL says that it does.
    pub(crate) fn comparison_key(self) -> Self {
        if !self.has_loose_equality() {
            return self;
        }
        let data_type = if self.data_type == DataType::Interval { DataType::BigInt } else { DataType::Bytes };
        Self::call(Function::Named("SORT_KEY".to_owned()), vec![self], data_type)
    }

    /// `self->name`.
    pub(crate) fn field(self, name: &str) -> Result<Self> {
        let DataType::Struct(fields) = self.data_type.clone() else {
            return Err(type_error(format!("{} is not a struct, so it has no field {name}", self.data_type)));
        };
        let at = find_field(&fields, name).ok_or_else(|| {
            Error::new(ErrorKind::UnknownColumn, format!("{} has no field {name}", self.data_type))
                .suggest(name, fields.iter().map(|field| field.name.as_str()))
        })?;
        Ok(Self::call(Function::Field(at), vec![self], fields[at].data_type.clone()))
    }

    /// `STRUCT(name := value, …)`.
    pub(crate) fn make_struct(named: Vec<(String, Expr)>) -> Result<Self> {
        let mut fields: Vec<Field> = Vec::new();
        for (name, value) in &named {
            if fields.iter().any(|field| field.name == *name) {
                return Err(Error::new(ErrorKind::Invalid, format!("the struct has two fields called {name}")));
            }
            fields.push(Field::new(name, value.data_type.clone()));
        }
        let values = named.into_iter().map(|(_, value)| value).collect();
        Ok(Self::call(Function::MakeStruct, values, DataType::Struct(fields.into())))
    }
}

fn exactly<const N: usize>(arguments: Vec<Expr>) -> Result<[Expr; N]> {
    arguments.try_into().map_err(|_| Error::new(ErrorKind::Invalid, format!("expected {N} arguments")))
}

fn logic(function: Function, arguments: Vec<Expr>) -> Result<Expr> {
    let mut flat = Vec::with_capacity(arguments.len());
    for argument in arguments {
        match argument.coerce(&DataType::Boolean)? {
            Expr { kind: ExprKind::Call { function: inner, mut arguments }, .. }
                if inner == function && function != Function::Not =>
            {
                // Taking over the first list keeps a chain that is built link by link linear.
                if flat.is_empty() { flat = arguments } else { flat.append(&mut arguments) }
            }
            argument => flat.push(argument),
        }
    }
    Ok(Expr::call(function, flat, DataType::Boolean))
}

/// A difference of dates, or of times such as `ROWTIME`, is a number. Beside an interval, `a - b < interval` is taken as
/// `a < b + interval`.
fn without_difference(dialect: Dialect, mut sides: Vec<Expr>) -> Result<Vec<Expr>> {
    let at = usize::from(sides[0].data_type == DataType::Interval);
    if sides[1 - at].data_type == DataType::Interval
        && let ExprKind::Call { function: Function::Subtract, arguments } = &sides[at].kind
    {
        let [later, earlier] = exactly(arguments.clone())?;
        sides[1 - at] = arithmetic(dialect, Function::Add, earlier, sides[1 - at].clone())?;
        sides[at] = later;
    }
    Ok(sides)
}

/// Brings the sides of a comparison to one type, casting literals rather than columns where it can.
fn comparable(dialect: Dialect, sides: Vec<Expr>, literals: Literals) -> Result<Vec<Expr>> {
    let is_read_from_text = |side: &&Expr| side.data_type.is_temporal() || side.data_type == DataType::Uuid;
    let read_type = sides.iter().find(is_read_from_text).map(|side| side.data_type.clone());
    let column_type = sides.iter().find(|side| side.as_literal().is_none()).map(|side| side.data_type.clone());
    let has_big_int = sides.iter().any(|side| side.data_type == DataType::BigInt);
    let in_millis = sides.iter().all(|side| loses_no_microseconds(dialect, side));
    let prepare = |side: Expr| match (&side.data_type, &read_type, &column_type) {
        // A `BIGINT` such as `ROWTIME` counts milliseconds, when it is beside a time.
        (DataType::Timestamp | DataType::TimestampTz | DataType::Date, ..) if has_big_int && in_millis => {
            side.converted(&DataType::Timestamp).converted(&DataType::BigInt)
        }
        (DataType::BigInt, ..) if !in_millis => side.converted(&DataType::Timestamp),
        (DataType::Varchar, Some(read_type), _) if side.as_literal().is_none() => dialect.converted(side, read_type),
        (_, _, Some(column_type)) => side.narrowed(column_type).unwrap_or(side),
        _ => side,
    };
    let (sides, _) = unify(dialect, sides.into_iter().map(prepare).collect(), literals, "a comparison")?;
    Ok(sides.into_iter().map(Expr::comparison_key).collect())
}

/// Whether a side of a comparison may be taken in milliseconds, which are all that ksqlDB has.
fn loses_no_microseconds(dialect: Dialect, side: &Expr) -> bool {
    let is_whole = |time: i64| time % MICROS_PER_MILLI == 0;
    !side.data_type.is_timestamp()
        || dialect == Dialect::Ksqldb
        || side.as_literal().and_then(Value::as_i64).is_some_and(is_whole)
}

fn like(arguments: Vec<Expr>) -> Result<Expr> {
    let texts = arguments.into_iter().map(|argument| argument.coerce(&DataType::Varchar));
    let texts = texts.collect::<Result<Vec<_>>>()?;
    check_like(&texts).map_err(|message| Error::new(ErrorKind::Invalid, message))?;
    Ok(Expr::call(Function::Like, texts, DataType::Boolean))
}

fn negate(arguments: Vec<Expr>) -> Result<Expr> {
    let [number] = exactly(arguments)?;
    let data_type = number.data_type.clone();
    match data_type {
        DataType::Null => Ok(number.converted(&DataType::Int)),
        _ if data_type.is_numeric() => Ok(Expr::call(Function::Negate, vec![number], data_type)),
        DataType::Interval => Expr::operator(Function::Multiply, vec![number, Expr::integer(-1)]),
        _ => Err(type_error(format!("cannot negate {data_type}"))),
    }
}

/// The arguments are conditions and results in turn, and then the `ELSE` result.
fn case(dialect: Dialect, mut arguments: Vec<Expr>) -> Result<Expr> {
    let otherwise = arguments.split_off(arguments.len() - 1);
    let (conditions, mut results) = alternate(arguments);
    results.extend(otherwise);
    let (mut results, data_type) = unify(dialect, results, Literals::Text, "the results of CASE")?;
    let otherwise = results.split_off(conditions.len());

    let conditions = conditions.into_iter().map(|condition| condition.coerce(&DataType::Boolean));
    let mut arguments = interleave(conditions.collect::<Result<_>>()?, results);
    arguments.extend(otherwise);
    Ok(Expr::call(Function::Case, arguments, data_type))
}

fn subscript([collection, index]: [Expr; 2]) -> Result<Expr> {
    let (index, element) = match &collection.data_type {
        DataType::Array(element) => (index.coerce(&DataType::BigInt)?, DataType::clone(element)),
        DataType::Map(key, value) => (index.coerce(key)?, DataType::clone(value)),
        DataType::Struct(_) if let Some(name) = index.as_text() => return collection.field(name),
        DataType::Json | DataType::Jsonb => return Functions::default().call("->", vec![collection, index]),
        other => return Err(type_error(format!("[…] needs an array or a map, not {other}"))),
    };
    Ok(Expr::call(Function::Subscript, vec![collection, index], element))
}

fn make_map(dialect: Dialect, arguments: Vec<Expr>) -> Result<Expr> {
    let (keys, values) = alternate(arguments);
    let (keys, key_type) = unify(dialect, keys, Literals::All, "a map's keys")?;
    let (values, value_type) = unify(dialect, values, Literals::All, "a map's values")?;
    Ok(Expr::call(Function::MakeMap, interleave(keys, values), DataType::map(key_type, value_type)))
}

/// The first, third and so on, and then the rest.
fn alternate(items: Vec<Expr>) -> (Vec<Expr>, Vec<Expr>) {
    let mut items = items.into_iter();
    let mut firsts = Vec::new();
    let mut seconds = Vec::new();
    while let Some(first) = items.next()
        && let Some(second) = items.next()
    {
        firsts.push(first);
        seconds.push(second);
    }
    (firsts, seconds)
}

fn interleave(first: Vec<Expr>, second: Vec<Expr>) -> Vec<Expr> {
    first.into_iter().zip(second).flat_map(|(first, second)| [first, second]).collect()
}
