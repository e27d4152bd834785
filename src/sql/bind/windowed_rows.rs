//! `TUMBLE` and `HOP` in `FROM`. They only add each row's windows as columns, so no window ever closes.

use super::Binder;
use super::input::{Input, Marks};
use super::scope::NamedColumn;
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, Function, TableCall};
use crate::operators::window::{MAX_WINDOWS, windows_per_event};
use crate::plan::{Node, Plan};
use crate::sql::syntax::ast;
use crate::value::time::MICROS_PER_MILLI;
use crate::value::{DataType, Interval, Value};

impl<'a> Binder<'a> {
    pub(super) fn windowed_rows(&mut self, windowed: &'a ast::WindowedRows) -> Result<Input> {
        let Input { plan, mut scope, event, marks } = self.item(&windowed.input)?;
        let (time, [size, slide, offset]) = self.in_scope(&scope, |binder| {
            let size = binder.length(&windowed.size, 1)?;
            let slide = windowed.slide.as_ref().map_or(Ok(size), |slide| binder.length(slide, 1))?;
            let offset = windowed.offset.as_ref().map_or(Ok(0), |offset| binder.length(offset, i64::MIN))?;
            Ok((binder.window_time(&windowed.time)?, [size, slide, offset]))
        })?;
        if windows_per_event(size, slide) > MAX_WINDOWS {
            return Err(self.error(
                ErrorKind::Limit,
                windowed.size.span,
                format!("a row may fall in at most {MAX_WINDOWS} windows"),
            ));
        }

        let functions = self.functions.built_in();
        let interval = |micros| Expr::literal(Interval::of_micros(micros), DataType::Interval);
        let plus = |time, micros| Expr::operator(Function::Add, vec![time, interval(micros)]);
        let origin = Expr::literal(Value::Timestamp(offset), DataType::Timestamp);
        let last_start_until = |time| functions.call("TIME_BUCKET", vec![interval(slide), time, origin.clone()]);
        let last = last_start_until(time.clone())?;

        let (plan, marks) = if slide == size {
            let has_time = Expr::operator(Function::Not, vec![Expr::operator(Function::IsNull, vec![time])?])?;
            (plan.filter(has_time).extend([last]), marks)
        } else {
            let first = last_start_until(plus(time, slide - size)?)?;
            let array = functions.call("GENERATE_SERIES", vec![first, last, interval(slide)])?;
            let plan = Plan::new(Node::Explode {
                input: plan,
                calls: vec![TableCall { array }],
                index: event.map(|event| event.index),
            });
            // A table's key no longer tells its rows apart.
            let marks = if plan.is_stream() { marks } else { Marks::default() };
            (plan, marks)
        };

        let start = plan.column(plan.width() - 1);
        let plan = plan.extend([plus(start.clone(), size)?, plus(start, size - MICROS_PER_MILLI)?]);
        let qualifier = scope.qualifiers.first().map(String::as_str);
        let column = |name, from_end: usize| NamedColumn::new(qualifier, name, plan.column(plan.width() - from_end));
        scope.columns.extend([column("window_start", 3), column("window_end", 2), column("window_time", 1).hidden()]);
        Ok(Input { plan, scope, event, marks })
    }

    /// A timestamp, from a date, or from milliseconds such as `ROWTIME`.
    fn window_time(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        let time = self.expr(tree)?;
        self.forbid_slots(&time, "the time of a window")?;
        match time.data_type {
            DataType::Timestamp | DataType::TimestampTz => Ok(time),
            DataType::Date | DataType::BigInt => time.cast(&DataType::Timestamp),
            ref other => Err(self.error(ErrorKind::Type, tree.span, format!("the time of a window cannot be {other}"))),
        }
    }

    fn length(&mut self, tree: &'a ast::Expr, least: i64) -> Result<i64> {
        let interval = self.expr(tree)?;
        let micros = self.fixed_length(&self.at(tree.span, interval.coerce(&DataType::Interval))?, tree.span)?;
        if micros < least {
            Err(self.invalid(tree.span, "this length of time must be more than zero"))
        } else {
            Ok(micros)
        }
    }
}
