//! The frames of window functions: `ROWS`, `RANGE` and `GROUPS`. A bound before the row is negative, and `None` is
//! unbounded.

use super::Binder;
use super::slot::OverWindow;
use crate::error::{ErrorKind, Result};
use crate::expr::Expr;
use crate::plan::Frame;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, FrameBound, FrameUnit};
use crate::value::time::{MICROS_PER_DAY, MICROS_PER_MILLI};
use crate::value::{DataType, Decimal, Value};

impl<'a> Binder<'a> {
    pub(super) fn window_frame(&mut self, frame: Option<&'a ast::Frame>, window: &OverWindow) -> Result<Frame> {
        let Some(frame) = frame else {
            // By default a frame ends at the row's last peer, and without an order every row is a peer.
            let end = if window.order.is_empty() { None } else { Some(Value::Int(0)) };
            return Ok(Frame::Range { start: None, end });
        };
        Ok(match frame.unit {
            FrameUnit::Rows => Frame::Rows { start: self.rows_bound(&frame.start)?, end: self.rows_bound(&frame.end)? },
            FrameUnit::Groups => {
                Frame::Groups { start: self.rows_bound(&frame.start)?, end: self.rows_bound(&frame.end)? }
            }
            FrameUnit::Range => Frame::Range {
                start: self.range_bound(&frame.start, window)?,
                end: self.range_bound(&frame.end, window)?,
            },
        })
    }

    fn rows_bound(&mut self, bound: &'a FrameBound) -> Result<Option<i64>> {
        Ok(match bound {
            FrameBound::Unbounded => None,
            FrameBound::Preceding(rows) => Some(-self.small_integer(rows, 0)?),
            FrameBound::CurrentRow => Some(0),
            FrameBound::Following(rows) => Some(self.small_integer(rows, 0)?),
        })
    }

    fn range_bound(&mut self, bound: &'a FrameBound, window: &OverWindow) -> Result<Option<Value>> {
        let (tree, sign) = match bound {
            FrameBound::Unbounded => return Ok(None),
            FrameBound::CurrentRow => return Ok(Some(Value::Int(0))),
            FrameBound::Preceding(tree) => (tree, -1_i8),
            FrameBound::Following(tree) => (tree, 1),
        };
        let [(key, _)] = &window.order[..] else {
            return Err(self.invalid(tree.span, "RANGE with a distance needs exactly one ORDER BY key"));
        };
        Ok(Some(match self.distance(tree, &key.data_type)? {
            Value::Int(n) if n >= 0 => Value::Int(n * i64::from(sign)),
            Value::Double(x) if x >= 0.0 => Value::Double(x * f64::from(sign)),
            Value::Decimal(d) if d.units() >= 0 => Decimal::new(d.units() * i128::from(sign), d.scale()).into(),
            _ => return Err(self.invalid(tree.span, "a distance must be zero or more")),
        }))
    }

    /// The microseconds of a constant interval that the calendar does not change.
    pub(super) fn fixed_length(&self, interval: &Expr, span: Span) -> Result<i64> {
        let Value::Interval(interval) = self.constant(interval, span)? else {
            return Err(self.invalid(span, "expected an interval"));
        };
        interval.fixed_length().ok_or_else(|| self.invalid(span, "a MONTH has no fixed length"))
    }

    /// A constant distance, in the units of a key of this type.
    fn distance(&mut self, tree: &'a ast::Expr, key: &DataType) -> Result<Value> {
        let mut distance = self.expr(tree)?;
        if key.is_temporal() && distance.as_text().is_some() {
            distance = self.at(tree.span, distance.coerce(&DataType::Interval))?;
        }
        let micros = if distance.data_type == DataType::Interval {
            Some(self.fixed_length(&distance, tree.span)?)
        } else {
            None
        };
        let as_type = |to: &DataType| self.constant(&self.at(tree.span, distance.clone().coerce(to))?, tree.span);
        match (key, micros) {
            (_, Some(micros)) if key.has_clock() => Ok(micros.into()),
            (DataType::BigInt, Some(micros)) if micros % MICROS_PER_MILLI == 0 => {
                Ok((micros / MICROS_PER_MILLI).into())
            }
            (DataType::Date, Some(micros)) if micros % MICROS_PER_DAY == 0 => Ok((micros / MICROS_PER_DAY).into()),
            (DataType::Int | DataType::BigInt | DataType::Date, None) => as_type(&DataType::BigInt),
            (DataType::Double, None) => as_type(key),
            (&DataType::Decimal { scale, .. }, None) => {
                as_type(&DataType::Decimal { precision: Decimal::MAX_PRECISION, scale })
            }
            _ => {
                let message = format!("this is not a distance between values of type {key}");
                Err(self.error(ErrorKind::Type, tree.span, message))
            }
        }
    }
}
