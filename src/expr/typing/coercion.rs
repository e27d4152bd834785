//! Casts: those that the user writes, and those that bring values to one type.

use super::type_error;
use crate::error::Result;
use crate::expr::convert::{can_cast, cast_is_safe, parse_event_time};
use crate::expr::numbers::{decimal_type, digits_of};
use crate::expr::{Expr, ExprKind, Function};
use crate::value::read::read_boolean;
use crate::value::{
    DataType, Decimal, Dialect, Field, Notation, Spelling, Value, cast_failure, decimal_of_double, find_field,
    parse_decimal, to_text,
};

/// A `NUMERIC` that is made of a double or of text. It has 20 digits before the point.
const WIDEST_NUMERIC: DataType = DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: 18 };

/// The narrowest type that holds the values of both.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Int, BigInt) | (BigInt, Int) => BigInt,
        (Double, other) | (other, Double) if other.is_numeric() => Double,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Date | Timestamp, TimestampTz) | (TimestampTz, Date | Timestamp) => TimestampTz,
        (Json, Jsonb) | (Jsonb, Json) => Jsonb,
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
pub(in crate::expr) fn unify(
    dialect: Dialect,
    exprs: Vec<Expr>,
    literals: Literals,
    what: &str,
) -> Result<(Vec<Expr>, DataType)> {
    let anchor = anchor_type(&exprs, literals);
    let exprs = exprs.into_iter().map(|expr| dialect.adapt(expr, &anchor, literals)).collect::<Result<Vec<_>>>()?;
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

impl Dialect {
    /// `CAST(expr AS to)`.
    pub(crate) fn cast(self, expr: Expr, to: &DataType) -> Result<Expr> {
        check_cast(&expr, to)?;
        Ok(self.converted(expr, to))
    }

    /// `TRY_CAST(expr AS to)`.
    pub(crate) fn try_cast(self, expr: Expr, to: &DataType) -> Result<Expr> {
        check_cast(&expr, to)?;
        let function = Function::TryCast(self.for_cast(&expr.data_type, to));
        Ok(if expr.data_type == *to { expr } else { Expr::call(function, vec![expr], to.clone()) })
    }

    /// Converts as SQL does unasked: to a wider type, a whole decimal to an integer, or a literal to a type that holds
    /// it exactly.
    pub(crate) fn coerce(self, expr: Expr, to: &DataType) -> Result<Expr> {
        let expr = self.adapt(expr, to, Literals::Text)?;
        if widens(&expr.data_type, to) || narrows_unasked(&expr.data_type, to) {
            return Ok(expr.converted(to));
        }
        expr.narrowed(to).ok_or_else(|| type_error(format!("expected {to}, found {}", expr.data_type)))
    }

    /// Converts for storing in a column. Numbers may also narrow, which fails on those that do not fit. Only a decimal
    /// is rounded to fit, and not even that if the column `is_exact`.
    pub(crate) fn assign(self, expr: Expr, to: &DataType, is_exact: bool) -> Result<Expr> {
        if is_exact && let Some(text) = expr.as_text() {
            let read = |spelling: Spelling| spelling.read(text, to);
            if let (Ok(_), Err(misfit)) =
                (read(Spelling::of(self.notation())), read(Spelling::of(self.notation()).exact()))
            {
                return Err(type_error(format!("{}{misfit}", cast_failure(&text.into(), to))));
            }
        }
        let expr = self.adapt(expr, to, Literals::Text)?;
        if matches!(expr.data_type, DataType::Double | DataType::Decimal { .. }) && to.is_integer() {
            return Ok(expr.fitted(to));
        }
        if !assignable(&expr.data_type, to) {
            return self.coerce(expr, to);
        }
        let may_round = is_exact && !to.is_temporal() && !cast_is_safe(&expr.data_type, to);
        Ok(if may_round { expr.fitted(to) } else { expr.converted(to) })
    }

    /// The cast of an expression whose type is known to allow it. A literal is converted at once.
    pub(in crate::expr) fn converted(self, expr: Expr, to: &DataType) -> Expr {
        if expr.data_type == *to {
            return expr;
        }
        match expr.as_literal().map(|value| self.cast_value(value, &expr.data_type, to)) {
            Some(Ok(value)) => Expr::literal(value, to.clone()),
            _ => Expr::call(Function::Cast(self.for_cast(&expr.data_type, to)), vec![expr], to.clone()),
        }
    }

    /// Reads a literal, or the literals in a constructor, as the kind of value that `like` is.
    pub(in crate::expr) fn adapt(self, expr: Expr, like: &DataType, literals: Literals) -> Result<Expr> {
        match (expr.kind, like) {
            (ExprKind::Literal(Value::Text(text)), _) => self.read_literal(text, like),
            (ExprKind::Literal(value), DataType::Varchar)
                if literals == Literals::All && (expr.data_type.is_numeric() || value.as_bool().is_some()) =>
            {
                Ok(if value.is_null() {
                    Expr::null()
                } else {
                    Expr::text(to_text(&value, &expr.data_type, self.notation()))
                })
            }
            (ExprKind::Call { function: Function::MakeArray, arguments }, DataType::Array(element)) => {
                let items = arguments.into_iter().map(|item| self.adapt(item, element, literals));
                self.operator(Function::MakeArray, items.collect::<Result<_>>()?)
            }
            (ExprKind::Call { function: Function::MakeMap, arguments }, DataType::Map(key, value)) => {
                let items = arguments.into_iter().zip([key, value].into_iter().cycle());
                let items = items.map(|(item, like)| self.adapt(item, like, literals));
                self.operator(Function::MakeMap, items.collect::<Result<_>>()?)
            }
            (ExprKind::Call { function: Function::MakeStruct, arguments }, DataType::Struct(like)) => {
                let own = if let DataType::Struct(fields) = &expr.data_type { &fields[..] } else { &[] };
                let fields = own.iter().zip(arguments).map(|(field, value)| match find_field(like, &field.name) {
                    Some(at) => Ok((field.name.clone(), self.adapt(value, &like[at].data_type, literals)?)),
                    None => Ok((field.name.clone(), value)),
                });
                Expr::make_struct(fields.collect::<Result<_>>()?)
            }
            (kind, _) => Ok(Expr { kind, data_type: expr.data_type }),
        }
    }

    fn read_literal(self, text: String, like: &DataType) -> Result<Expr> {
        let read_as = |to: &DataType| {
            let read = |notation| Spelling::of(notation).read(&text, to).ok();
            // Unlike in a cast, the beginning of a date is enough, as in `day > '2024-05'`.
            let value = read(self.notation()).or_else(|| read(Notation::Ksql).filter(|_| to.is_timestamp()));
            Some(Expr::literal(value?, to.clone()))
        };
        let read = match like {
            DataType::Null | DataType::Varchar => return Ok(Expr::text(text)),
            // Unlike in ksqlDB's cast, text that is no boolean is refused.
            DataType::Boolean => read_boolean(text.trim(), self.notation()).map(Expr::boolean),
            // Times such as ROWTIME are BIGINTs.
            DataType::BigInt => {
                Expr::number(text.trim()).ok().or_else(|| parse_event_time(text.trim()).map(Expr::integer))
            }
            DataType::Int | DataType::Decimal { .. } => Expr::number(text.trim()).ok(),
            DataType::Date if self == Self::Standard => {
                read_as(&DataType::Timestamp).map(|time| time.converted(&DataType::Date))
            }
            DataType::Date => read_as(&DataType::Timestamp).map(|time| time.narrowed(like).unwrap_or(time)),
            _ => read_as(like),
        };
        read.ok_or_else(|| type_error(cast_failure(&Value::Text(text), like)))
    }
}

/// Conversions that the planner makes, which hold nothing that a dialect could read in its own way.
impl Expr {
    pub(crate) fn cast(self, to: &DataType) -> Result<Self> {
        Dialect::Standard.cast(self, to)
    }

    pub(crate) fn coerce(self, to: &DataType) -> Result<Self> {
        Dialect::Standard.coerce(self, to)
    }

    pub(in crate::expr) fn converted(self, to: &DataType) -> Self {
        Dialect::Standard.converted(self, to)
    }

    /// `CAST(self AS NUMERIC)`, with no scale. It keeps every digit, or fails.
    pub(crate) fn cast_to_numeric(self, is_lenient: bool) -> Result<Self> {
        let written = match self.as_literal() {
            Some(Value::Text(text)) => parse_decimal(text.trim()),
            Some(Value::Double(x)) => decimal_of_double(*x).map(Decimal::trimmed),
            _ => None,
        };
        if let Some(number) = written {
            return Ok(Self::decimal(number));
        }
        if let Some((precision, scale)) = digits_of(&self.data_type) {
            return Ok(self.converted(&DataType::Decimal { precision, scale }));
        }
        self.cast_exactly(&WIDEST_NUMERIC, is_lenient)
    }

    /// The same for `NUMERIC[]`.
    pub(crate) fn cast_to_numerics(self, is_lenient: bool) -> Result<Self> {
        match self.data_type.scalar_element().and_then(digits_of) {
            Some((precision, scale)) => Ok(self.converted(&DataType::array(DataType::Decimal { precision, scale }))),
            None => self.cast_exactly(&DataType::array(WIDEST_NUMERIC), is_lenient),
        }
    }

    fn cast_exactly(self, to: &DataType, is_lenient: bool) -> Result<Self> {
        check_cast(&self, to)?;
        match self.data_type {
            _ if is_lenient => Dialect::Standard.try_cast(self, to),
            DataType::Null | DataType::Boolean => Ok(self.converted(to)),
            _ => Ok(self.fitted(to)),
        }
    }

    /// Lets a `NUMERIC` round after all, for a caller that is about to round it further.
    pub(in crate::expr) fn allow_rounding(mut self) -> Self {
        self.rewrite(&mut |part| {
            if let ExprKind::Call { function: function @ Function::Fit, .. } = &mut part.kind {
                *function = Function::Cast(Dialect::Standard);
            }
        });
        self
    }

    fn fitted(self, to: &DataType) -> Self {
        Self::call(Function::Fit, vec![self], to.clone())
    }

    /// This literal as a narrower type of its kind, if nothing is lost.
    pub(in crate::expr) fn narrowed(&self, to: &DataType) -> Option<Self> {
        common_type(&self.data_type, to)?;
        let value = self.as_literal()?;
        let narrow = Dialect::Standard.cast_value(value, &self.data_type, to).ok()?;
        let widened_again = Dialect::Standard.cast_value(&narrow, to, &self.data_type).ok()?;
        if widened_again == *value { Some(Self::literal(narrow, to.clone())) } else { None }
    }
}

fn check_cast(expr: &Expr, to: &DataType) -> Result<()> {
    if can_cast(&expr.data_type, to) {
        return Ok(());
    }
    Err(type_error(format!("cannot cast {} to {to}", expr.data_type)))
}

/// `ROUND` and `EXTRACT` give whole decimals, which serve where an integer does. An instant serves as its time in UTC.
pub(in crate::expr) fn narrows_unasked(from: &DataType, to: &DataType) -> bool {
    matches!(
        (from, to),
        (DataType::Decimal { scale: 0, .. }, DataType::Int | DataType::BigInt)
            | (DataType::TimestampTz, DataType::Timestamp)
    )
}

fn assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Int | BigInt, Int | Timestamp | TimestampTz) | (Timestamp | TimestampTz, BigInt | Date | Timestamp) => true,
        (Varchar, Uuid | Json | Jsonb) | (Uuid | Json | Jsonb, Varchar) | (Jsonb, Json) => true,
        (_, Decimal { .. }) if from.is_numeric() => true,
        (Array(from), Array(to)) => assignable(from, to),
        (Map(from_key, from), Map(to_key, to)) => assignable(from_key, to_key) && assignable(from, to),
        (Struct(from), Struct(to)) => from
            .iter()
            .all(|field| find_field(to, &field.name).is_some_and(|at| assignable(&field.data_type, &to[at].data_type))),
        _ => widens(from, to),
    }
}
