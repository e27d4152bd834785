//! The frames of window functions: `ROWS` and `RANGE`. A bound before the row is negative, and `None` is unbounded.

use super::Binder;
use super::interval::is_interval;
use super::slot::OverWindow;
use crate::error::{ErrorKind, Result};
use crate::plan::Frame;
use crate::sql::syntax::ast::{self, FrameBound};
use crate::value::time::MILLIS_PER_DAY;
use crate::value::{DataType, Decimal, Value};

impl<'a> Binder<'a> {
    pub(super) fn window_frame(&mut self, frame: Option<&'a ast::Frame>, window: &OverWindow) -> Result<Frame> {
        let Some(frame) = frame else {
            // By default a frame ends at the row's last peer, and without an order every row is a peer.
            let end = if window.order.is_empty() { None } else { Some(Value::Int(0)) };
            return Ok(Frame::Range { start: None, end });
        };
        if frame.is_range {
            let start = self.range_bound(&frame.start, window)?;
            return Ok(Frame::Range { start, end: self.range_bound(&frame.end, window)? });
        }
        Ok(Frame::Rows { start: self.rows_bound(&frame.start)?, end: self.rows_bound(&frame.end)? })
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

    /// A constant distance, in the units of a key of this type.
    fn distance(&mut self, tree: &'a ast::Expr, key: &DataType) -> Result<Value> {
        let distance = if is_interval(tree) { self.interval_millis(tree)? } else { self.expr(tree)? };
        let value = self.constant(&distance, tree.span)?;
        let as_type = |to: &DataType| self.constant(&self.at(tree.span, distance.clone().coerce(to))?, tree.span);
        match (key, is_interval(tree), &value) {
            (DataType::Timestamp | DataType::Time | DataType::BigInt, true, _) => Ok(value),
            (DataType::Date, true, Value::Int(millis)) if millis % MILLIS_PER_DAY == 0 => {
                Ok((millis / MILLIS_PER_DAY).into())
            }
            (DataType::Int | DataType::BigInt | DataType::Date, false, _) => as_type(&DataType::BigInt),
            (DataType::Double, false, _) => as_type(key),
            (&DataType::Decimal { scale, .. }, false, _) => {
                as_type(&DataType::Decimal { precision: Decimal::MAX_PRECISION, scale })
            }
            _ => {
                let message = format!("this is not a distance between values of type {key}");
                Err(self.error(ErrorKind::Type, tree.span, message))
            }
        }
    }
}
