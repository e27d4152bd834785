//! A client's time zone, in which its statements turn instants into times and text, and back.
//!
//! A view has many readers, and is always in UTC.

use super::Binder;
use crate::error::Result;
use crate::expr::{Expr, Function};
use crate::value::DataType;

/// The functions that read a calendar or a clock, besides those in [`Binder::call_in_zone`].
const OF_LOCAL_TIME: &str = "AGE CENTURY DATE DATE_DIFF DATEDIFF DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR DECADE HOUR ISODOW \
    ISOYEAR LAST_DAY MILLENNIUM MINUTE MONTH MONTHNAME QUARTER SECOND STRFTIME TO_CHAR WEEK WEEKDAY WEEKOFYEAR YEAR YEARWEEK";

impl Binder<'_> {
    /// `None` for UTC.
    fn zone(&self) -> Option<Expr> {
        if self.is_definition || self.is_view() || self.in_macro {
            return None;
        }
        self.options.client?.zone.as_deref().map(Expr::text)
    }

    /// A value that is about to become another type, with the part of that done which depends on the zone.
    pub(super) fn localized(&self, value: Expr, to: &DataType) -> Result<Expr> {
        use DataType::{Date, Time, Timestamp, TimestampTz, Varchar};
        let Some(zone) = self.zone() else { return Ok(value) };
        let (function, value) = match (&value.data_type, to) {
            (Varchar, TimestampTz) => ("TEXT_TO_INSTANT", value),
            (Date | Timestamp, TimestampTz) => ("TIMEZONE", value.cast(&Timestamp)?),
            (TimestampTz, Date | Time | Timestamp) => ("TIMEZONE", value),
            (TimestampTz, Varchar) => ("INSTANT_TO_TEXT", value),
            _ => return Ok(value),
        };
        let functions = self.functions.built_in();
        Ok(functions.call(function, vec![zone, value])?.fold_constants(&functions))
    }

    /// The same for `TRY_CAST`.
    pub(super) fn localized_or_null(&self, value: Expr, to: &DataType) -> Result<Expr> {
        let localized = self.localized(value.clone(), to)?;
        if localized == value || value.data_type != DataType::Varchar {
            return Ok(localized);
        }
        let is_unreadable = Expr::operator(Function::IsNull, vec![self.functions.dialect().try_cast(value, to)?])?;
        Expr::operator(Function::Case, vec![is_unreadable, Expr::null(), localized])
    }

    /// An instant with an interval added or taken away, if that depends on the zone.
    pub(super) fn shift_in_zone(&mut self, function: &Function, operands: &[Expr]) -> Result<Option<Expr>> {
        let instant = operands.iter().position(|operand| operand.data_type == DataType::TimestampTz);
        let Some(instant) = self.zone().and(instant) else { return Ok(None) };
        let is_shift = match (function, operands) {
            (Function::Add, [first, second]) => [first, second]
                .iter()
                .any(|operand| matches!(operand.data_type, DataType::Interval | DataType::Varchar)),
            (Function::Subtract, [_, second]) => second.data_type == DataType::Interval,
            _ => false,
        };
        if !is_shift {
            return Ok(None);
        }
        let mut length = operands[1 - instant].clone().cast(&DataType::Interval)?;
        if *function == Function::Subtract {
            length = Expr::operator(Function::Negate, vec![length])?;
        }
        self.expand_named("#add_in_zone", vec![operands[instant].clone(), length]).map(Some)
    }

    /// What a call means in the zone, if that is not what it means in UTC. It may change the arguments instead.
    pub(super) fn call_in_zone(&self, name: &str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
        let Some(zone) = self.zone() else { return Ok(None) };
        let has_instant = arguments.iter().any(|argument| argument.data_type == DataType::TimestampTz);
        let now_as = |data_type: DataType| {
            let now = self.functions.built_in().call("NOW", Vec::new())?;
            self.localized(now, &data_type)?.cast(&data_type).map(Some)
        };
        let is_absolute = |unit: &Expr| unit.as_text().is_some_and(|unit| unit.eq_ignore_ascii_case("epoch"));
        let shown_as = match (name.to_uppercase().as_str(), arguments.len()) {
            ("CURRENT_DATE" | "TODAY", 0) => return now_as(DataType::Date),
            ("CURRENT_TIME", 0) => return now_as(DataType::Time),
            ("LOCALTIMESTAMP", 0) => return now_as(DataType::Timestamp),
            _ if !has_instant => return Ok(None),
            ("DATE_TRUNC", 2) => {
                arguments.push(zone);
                return Ok(None);
            }
            ("COALESCE" | "GREATEST" | "LEAST" | "NULLIF", _) => return self.among_instants(arguments).map(|()| None),
            ("||" | "CONCAT" | "CONCAT_WS", _) if arguments.iter().all(|part| !part.data_type.is_nested()) => {
                DataType::Varchar
            }
            ("DATE_PART", 2) if !is_absolute(&arguments[0]) => DataType::Timestamp,
            (name, _) if OF_LOCAL_TIME.split(' ').any(|known| known == name) => DataType::Timestamp,
            _ => return Ok(None),
        };
        *arguments = arguments.drain(..).map(|argument| self.localized(argument, &shown_as)).collect::<Result<_>>()?;
        Ok(None)
    }

    /// Makes instants of the times and the text that stand beside one.
    pub(super) fn among_instants(&self, operands: &mut Vec<Expr>) -> Result<()> {
        if self.zone().is_some() && operands.iter().any(|operand| operand.data_type == DataType::TimestampTz) {
            let instants = operands.drain(..).map(|operand| self.localized(operand, &DataType::TimestampTz));
            *operands = instants.collect::<Result<_>>()?;
        }
        Ok(())
    }
}
