//! What a source demands of its rows, and the check of that.

use serde::{Deserialize, Serialize};

use crate::expr::{Evaluator, Expr, ExprKind, Function, Functions};
use crate::value::{Batch, Column, DataType, Field, Row, Value, Values};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Constraints {
    /// `NOT NULL` and `CHECK`.
    pub(crate) rules: Vec<Rule>,
    /// The value of each column that has one, for a record that does not name it. It reads no column.
    pub(crate) defaults: Vec<(usize, Expr)>,
    /// The columns in which no digit may be lost: a `NUMERIC` with no scale, and a time in the key or the version.
    pub(crate) exact: Vec<usize>,
    #[serde(default)]
    pub(crate) unique: Vec<Unique>,
}

/// Columns whose values no two rows of a table share, unless one of them is NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unique {
    pub(crate) name: String,
    pub(crate) columns: Vec<usize>,
}

impl Unique {
    /// What a row must not share, packed, if anything.
    pub(crate) fn key_of(&self, row: &[Value]) -> Option<Row> {
        let values = self.columns.iter().map(|&column| &row[column]);
        if values.clone().any(Value::is_null) { None } else { Some(Row::from_values(values)) }
    }
}

/// The error for a row that has the same values as another in the `key`.
pub(crate) fn duplicate_key(table: &str, columns: &[Field], key: &[usize], row: &[Value]) -> Error {
    let parts: Vec<String> = key.iter().map(|&column| format!("{} = {}", columns[column].name, row[column])).collect();
    Error::new(ErrorKind::Unique, format!("duplicate key: {table} would have two rows with {}", parts.join(" and ")))
}

/// A condition on the visible columns, which must not be false. It calls only built-in functions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) condition: Expr,
    /// The error for a row that breaks it.
    pub(crate) breach: Error,
}

impl Rule {
    /// One for a `CHECK`, given its name, if it has one, and the text of its condition.
    pub(crate) fn check(condition: Expr, name: Option<&str>, text: &str) -> Self {
        let name = name.map_or(String::new(), |name| format!("the constraint {name}, "));
        Self { condition, breach: Error::new(ErrorKind::Check, format!("the row breaks {name}CHECK ({text})")) }
    }

    /// The name of such a rule, and its `CHECK (…)`. Only its message has been stored with them.
    pub(crate) fn as_written(&self) -> (Option<&str>, &str) {
        let message = self.breach.message();
        let (start, check) = message.split_at(message.find("CHECK (").unwrap_or(0));
        (start.strip_prefix("the row breaks the constraint ").and_then(|name| name.strip_suffix(", ")), check)
    }

    pub(crate) fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.condition.visit(&mut |part| columns.extend(part.as_column()));
        columns
    }
}

impl Constraints {
    pub(super) const NONE: Self =
        Self { rules: Vec::new(), defaults: Vec::new(), exact: Vec::new(), unique: Vec::new() };

    pub(crate) fn default_of(&self, column: usize) -> Option<&Expr> {
        self.defaults.iter().find(|(own, _)| *own == column).map(|(_, default)| default)
    }

    pub(crate) fn is_exact(&self, column: usize) -> bool {
        self.exact.contains(&column)
    }

    /// The columns that are checked, and that are therefore needed even if no view reads them.
    pub(crate) fn checked_columns(&self) -> Vec<usize> {
        let unique = self.unique.iter().flat_map(|unique| &unique.columns).copied();
        self.rules.iter().flat_map(Rule::columns).chain(unique).collect()
    }

    /// Makes them hold for a column that has been given a wider type.
    pub(crate) fn widen(&mut self, column: usize, wider: &DataType) -> Result<()> {
        for (_, default) in self.defaults.iter_mut().filter(|(own, _)| *own == column) {
            *default = default.clone().cast(wider)?;
        }
        let is_column = |expr: &Expr| expr.as_column() == Some(column) && expr.data_type != *wider;
        let widened = || Expr::column(column, wider.clone());
        let narrowed = |expr: &mut Expr| {
            if is_column(expr)
                && let Ok(cast) = widened().cast(&expr.data_type)
            {
                *expr = cast;
            }
        };
        for Rule { condition, .. } in &mut self.rules {
            condition.rewrite(&mut |part| {
                let ExprKind::Call { function, arguments } = &mut part.kind else { return };
                if !arguments.iter().any(is_column) {
                    return;
                }
                // A test takes the wider value as it is. Anything else was written for the old type.
                let operands = arguments.iter().map(|own| if is_column(own) { widened() } else { own.clone() });
                match is_test(function).then(|| Expr::operator(function.clone(), operands.collect())) {
                    Some(Ok(test)) => *part = test,
                    _ => arguments.iter_mut().for_each(narrowed),
                }
            });
            narrowed(condition);
        }
        Ok(())
    }

    pub(crate) fn enforcer(&self, functions: &Functions) -> Enforcer {
        let compile = |expr| Evaluator::new(expr, functions);
        Enforcer {
            rules: self.rules.iter().map(|rule| (compile(&rule.condition), rule.clone())).collect(),
            defaults: self.defaults.iter().map(|(column, default)| (*column, compile(default))).collect(),
        }
    }
}

fn is_test(function: &Function) -> bool {
    use Function::{Equal, Greater, GreaterOrEqual, In, IsNull, Less, LessOrEqual, NotEqual};
    matches!(function, IsNull | In | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
}

/// Constraints that are ready to run.
pub(crate) struct Enforcer {
    rules: Vec<(Evaluator, Rule)>,
    defaults: Vec<(usize, Evaluator)>,
}

impl Enforcer {
    pub(crate) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub(crate) fn has_default(&self, column: usize) -> bool {
        self.defaults.iter().any(|(own, _)| *own == column)
    }

    /// A column's default for each of so many rows, if it has one.
    pub(crate) fn defaults(&self, column: usize, rows: usize) -> Option<Column> {
        let (_, default) = self.defaults.iter().find(|(own, _)| *own == column)?;
        Some(default.eval(&Batch::new(Vec::new(), rows), &mut Vec::new()))
    }

    pub(crate) fn default_value(&self, column: usize) -> Value {
        self.defaults(column, 1).map_or(Value::Null, |default| default.get(0))
    }

    /// The rows that break a rule, in order, each with the first rule that it breaks.
    pub(crate) fn breaches(&self, rows: &Batch) -> Vec<(usize, Error)> {
        self.breaches_among_known(rows, &[])
    }

    /// The same, where a rule does not apply to a row if it reads any of that row's `unknown` columns.
    pub(crate) fn breaches_among_known(&self, rows: &Batch, unknown: &[Vec<u32>]) -> Vec<(usize, Error)> {
        let mut breaches = Vec::new();
        for (condition, rule) in &self.rules {
            let breach = &rule.breach;
            let read = rule.columns();
            let applies = |row: usize| {
                unknown.get(row).is_none_or(|unknown| !unknown.iter().any(|&column| read.contains(&(column as usize))))
            };
            let mut failures = Vec::new();
            let truths = condition.eval(rows, &mut failures);
            for failure in failures.into_iter().filter(|failure| applies(failure.row)) {
                let message = format!("{}: {}", breach.message(), failure.message);
                breaches.push((failure.row, Error::new(breach.kind(), message)));
            }
            let Values::Boolean(holds) = truths.values() else { continue };
            let broken = (0..rows.len()).filter(|&row| !holds[row] && !truths.is_null(row) && applies(row));
            breaches.extend(broken.map(|row| (row, breach.clone())));
        }
        breaches.sort_by_key(|(row, _)| *row);
        breaches.dedup_by_key(|(row, _)| *row);
        breaches
    }
}
