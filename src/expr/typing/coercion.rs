//! Casts: those that the user writes, and those that bring values to one type.

use super::type_error;
use crate::error::Result;
use crate::expr::convert::{can_cast, cast_value, parse_timestamp, read_boolean, text_of};
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::{Expr, ExprKind, Function};
use crate::value::{DataType, Field, Value, cast_failure, find_field};

/// The narrowest type that holds the values of both.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Int, BigInt) | (BigInt, Int) => BigInt,
        (Double, other) | (other, Double) if other.is_numeric() => Double,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Array(a), Array(b)) => DataType::array(common_type(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => DataType::map(common_type(a_key, b_key)?, common_type(a, b)?),
        (Struct(a), Struct(b)) => Struct(merge_fields(a, b)?.into()),
        _ => {
            let (a_precision, a_scale) = digits_of(a)?;
            let (b_precision, b_scale) = digits_of(b)?;
            decimal_type((a_precision - a_scale).max(b_precision - b_scale), a_scale.max(b_scale))
        }
    })
}

/// The fields of both structs, matched by name.
fn merge_fields(a: &[Field], b: &[Field]) -> Option<Vec<Field>> {
    let mut fields = a.to_vec();
    for field in b {
        match find_field(a, &field.name) {
            Some(at) => fields[at].data_type = common_type(&a[at].data_type, &field.data_type)?,
            None => fields.push(field.clone()),
        }
    }
    Some(fields)
}

/// Whether values of `from` become `to` without a cast being written.
pub(in crate::expr) fn widens(from: &DataType, to: &DataType) -> bool {
    common_type(to, from).as_ref() == Some(to)
}

/// Which literals take the type of the values that they stand among.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::expr) enum Literals {
    /// Text is read as a number, a time or a truth value.
    Text,
    /// Numbers and truth values also become text, as in `IN` and `ARRAY[…]`.
    All,
}

/// Brings `exprs` to one type. `what` names them in the error.
pub(in crate::expr) fn unify(exprs: Vec<Expr>, literals: Literals, what: &str) -> Result<(Vec<Expr>, DataType)> {
    let anchor = anchor_type(&exprs, literals);
    let exprs = exprs.into_iter().map(|expr| expr.adapt(&anchor, literals)).collect::<Result<Vec<_>>>()?;
    let mut common = anchor;
    for expr in &exprs {
        let Some(wider) = common_type(&common, &expr.data_type) else {
            return Err(
                type_error(format!("{what} cannot mix {common} and {}", expr.data_type)).with_hint("add a CAST")
            );
        };
        common = wider;
    }
    Ok((exprs.into_iter().map(|expr| expr.converted(&common)).collect(), common))
}

/// The type that literals are read as: that of the first expression that is no literal, or else of a literal.
fn anchor_type(exprs: &[Expr], literals: Literals) -> DataType {
    let typed = || exprs.iter().filter(|expr| expr.data_type != DataType::Null);
    let anchor = typed().find(|expr| expr.as_literal().is_none()).or_else(|| match literals {
        Literals::Text => typed().find(|expr| expr.as_text().is_none()),
        Literals::All => typed().next(),
    });
    anchor.map_or(DataType::Null, |expr| expr.data_type.clone())
}

impl Expr {
    /// `CAST(self AS to)`.
    pub(crate) fn cast(self, to: &DataType) -> Result<Self> {
        self.check_cast(to)?;
        Ok(self.converted(to))
    }

    /// `TRY_CAST(self AS to)`.
    pub(crate) fn try_cast(self, to: &DataType) -> Result<Self> {
        self.check_cast(to)?;
        Ok(if self.data_type == *to { self } else { Self::call(Function::TryCast, vec![self], to.clone()) })
    }

    /// Converts as SQL does unasked: to a wider type, or a literal to a type that holds it exactly.
    pub(crate) fn coerce(self, to: &DataType) -> Result<Self> {
        let expr = self.adapt(to, Literals::Text)?;
        if widens(&expr.data_type, to) {
            return Ok(expr.converted(to));
        }
        expr.narrowed(to).ok_or_else(|| type_error(format!("expected {to}, found {}", expr.data_type)))
    }

    /// Converts for storing in a column: numbers may also narrow, which fails on those that do not fit.
    pub(crate) fn assign(self, to: &DataType) -> Result<Self> {
        let expr = self.adapt(to, Literals::Text)?;
        if !assignable(&expr.data_type, to) {
            return expr.coerce(to);
        }
        Ok(expr.converted(to))
    }

    /// The cast of an expression whose type is known to allow it. A literal is converted at once.
    pub(in crate::expr) fn converted(self, to: &DataType) -> Self {
        if self.data_type == *to {
            return self;
        }
        match self.as_literal().map(|value| cast_value(value, &self.data_type, to)) {
            Some(Ok(value)) => Self::literal(value, to.clone()),
            _ => Self::call(Function::Cast, vec![self], to.clone()),
        }
    }

    /// This literal as a narrower type of its kind, if nothing is lost.
    pub(in crate::expr) fn narrowed(&self, to: &DataType) -> Option<Self> {
        common_type(&self.data_type, to)?;
        let value = self.as_literal()?;
        let narrow = cast_value(value, &self.data_type, to).ok()?;
        let widened_again = cast_value(&narrow, to, &self.data_type).ok()?;
        if widened_again == *value { Some(Self::literal(narrow, to.clone())) } else { None }
    }

    fn check_cast(&self, to: &DataType) -> Result<()> {
        if can_cast(&self.data_type, to) {
            return Ok(());
        }
        Err(type_error(format!("cannot cast {} to {to}", self.data_type)))
    }

    /// Reads a literal, or the literals in a constructor, as the kind of value that `like` is.
    pub(in crate::expr) fn adapt(self, like: &DataType, literals: Literals) -> Result<Self> {
        match (self.kind, like) {
            (ExprKind::Literal(Value::Text(text)), _) => read_literal(text, like),
            (ExprKind::Literal(value), DataType::Varchar)
                if literals == Literals::All && (self.data_type.is_numeric() || value.as_bool().is_some()) =>
            {
                Ok(if value.is_null() { Self::null() } else { Self::text(text_of(&value, &self.data_type)) })
            }
            (ExprKind::Call { function: Function::MakeArray, arguments }, DataType::Array(element)) => {
                let items = arguments.into_iter().map(|item| item.adapt(element, literals));
                Self::operator(Function::MakeArray, items.collect::<Result<_>>()?)
            }
            (ExprKind::Call { function: Function::MakeMap, arguments }, DataType::Map(key, value)) => {
                let items = arguments.into_iter().zip([key, value].into_iter().cycle());
                let items = items.map(|(item, like)| item.adapt(like, literals));
                Self::operator(Function::MakeMap, items.collect::<Result<_>>()?)
            }
            (ExprKind::Call { function: Function::MakeStruct, arguments }, DataType::Struct(like)) => {
                let own = if let DataType::Struct(fields) = &self.data_type { &fields[..] } else { &[] };
                let fields = own.iter().zip(arguments).map(|(field, value)| match find_field(like, &field.name) {
                    Some(at) => Ok((field.name.clone(), value.adapt(&like[at].data_type, literals)?)),
                    None => Ok((field.name.clone(), value)),
                });
                Self::make_struct(fields.collect::<Result<_>>()?)
            }
            (kind, _) => Ok(Self { kind, data_type: self.data_type }),
        }
    }
}

fn read_literal(text: String, like: &DataType) -> Result<Expr> {
    let timestamp = || parse_timestamp(text.trim());
    let read = match like {
        DataType::Boolean => read_boolean(text.trim()).map(Expr::boolean),
        DataType::Double => cast_value(&Value::from(&*text), &DataType::Varchar, like).ok().map(double),
        // Times such as ROWTIME are BIGINTs.
        DataType::BigInt => Expr::number(text.trim()).ok().or_else(|| timestamp().map(Expr::integer)),
        DataType::Int | DataType::Decimal { .. } => Expr::number(text.trim()).ok(),
        DataType::Date | DataType::Timestamp => timestamp().map(|millis| {
            let instant = Expr::literal(Value::Timestamp(millis), DataType::Timestamp);
            instant.narrowed(like).unwrap_or(instant)
        }),
        DataType::Time => Some(Expr::text(&*text).converted(like)).filter(|expr| expr.as_literal().is_some()),
        _ => return Ok(Expr::text(text)),
    };
    read.ok_or_else(|| type_error(cast_failure(&Value::Text(text), like)))
}

fn double(value: Value) -> Expr {
    Expr::literal(value, DataType::Double)
}

fn assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Int | BigInt, Int | Timestamp) | (Timestamp, BigInt | Date) => true,
        (_, Decimal { .. }) if from.is_numeric() => true,
        (Array(from), Array(to)) => assignable(from, to),
        (Map(from_key, from), Map(to_key, to)) => assignable(from_key, to_key) && assignable(from, to),
        (Struct(from), Struct(to)) => from
            .iter()
            .all(|field| find_field(to, &field.name).is_some_and(|at| assignable(&field.data_type, &to[at].data_type))),
        _ => widens(from, to),
    }
}
