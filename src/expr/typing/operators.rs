//! The types of operators, and of forms with a syntax of their own.

use super::arithmetic::arithmetic;
use super::{Literals, type_error, unify};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::eval::check_like;
use crate::expr::{Expr, ExprKind, Function};
use crate::value::{DataType, Field, find_field};

impl Expr {
    /// Applies an operator, casting its arguments to the types that it takes.
    pub(crate) fn operator(function: Function, arguments: Vec<Expr>) -> Result<Self> {
        use Function::*;
        match (&function, arguments.len()) {
            (And | Or, _) | (Not, 1) => logic(function, arguments),
            (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | Same, 2) => {
                Ok(Self::call(function, comparable(arguments, Literals::Text)?, DataType::Boolean))
            }
            (In, 1..) => Ok(Self::call(function, comparable(arguments, Literals::All)?, DataType::Boolean)),
            (IsNull, 1) => Ok(Self::call(function, arguments, DataType::Boolean)),
            (Like, 2 | 3) => like(arguments),
            (Add | Subtract | Multiply | Divide | Remainder, 2) => {
                let [left, right] = exactly(arguments)?;
                arithmetic(function, left, right)
            }
            (Negate, 1) => negate(arguments),
            (Case, count) if count % 2 == 1 => case(arguments),
            (Coalesce, 1..) => {
                let (arguments, data_type) = unify(arguments, Literals::Text, "COALESCE")?;
                Ok(Self::call(function, arguments, data_type))
            }
            (Subscript, 2) => subscript(exactly(arguments)?),
            (MakeArray, _) => {
                let (items, element) = unify(arguments, Literals::All, "an array")?;
                Ok(Self::call(function, items, DataType::array(element)))
            }
            (MakeMap, count) if count % 2 == 0 => make_map(arguments),
            (_, count) => Err(Error::new(ErrorKind::Invalid, format!("{function:?} cannot take {count} arguments"))),
        }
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

/// Brings the sides of a comparison to one type, casting literals rather than columns where it can.
fn comparable(sides: Vec<Expr>, literals: Literals) -> Result<Vec<Expr>> {
    let is_temporal = |side: &&Expr| matches!(side.data_type, DataType::Date | DataType::Time | DataType::Timestamp);
    let temporal = sides.iter().find(is_temporal).map(|side| side.data_type.clone());
    let column_type = sides.iter().find(|side| side.as_literal().is_none()).map(|side| side.data_type.clone());
    let has_big_int = sides.iter().any(|side| side.data_type == DataType::BigInt);
    let prepare = |side: Expr| match (&side.data_type, &temporal, &column_type) {
        // Beside a `BIGINT` such as `ROWTIME`, a time is its epoch milliseconds.
        (DataType::Timestamp | DataType::Date, ..) if has_big_int => {
            side.converted(&DataType::Timestamp).converted(&DataType::BigInt)
        }
        (DataType::Varchar, Some(temporal), _) if side.as_literal().is_none() => side.converted(temporal),
        (_, _, Some(column_type)) => side.narrowed(column_type).unwrap_or(side),
        _ => side,
    };
    let (sides, _) = unify(sides.into_iter().map(prepare).collect(), literals, "a comparison")?;
    Ok(sides)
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
        _ => Err(type_error(format!("cannot negate {data_type}"))),
    }
}

/// The arguments are conditions and results in turn, and then the `ELSE` result.
fn case(mut arguments: Vec<Expr>) -> Result<Expr> {
    let otherwise = arguments.split_off(arguments.len() - 1);
    let (conditions, mut results) = alternate(arguments);
    results.extend(otherwise);
    let (mut results, data_type) = unify(results, Literals::Text, "the results of CASE")?;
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
        other => return Err(type_error(format!("[…] needs an array or a map, not {other}"))),
    };
    Ok(Expr::call(Function::Subscript, vec![collection, index], element))
}

fn make_map(arguments: Vec<Expr>) -> Result<Expr> {
    let (keys, values) = alternate(arguments);
    let (keys, key_type) = unify(keys, Literals::All, "a map's keys")?;
    let (values, value_type) = unify(values, Literals::All, "a map's values")?;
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
