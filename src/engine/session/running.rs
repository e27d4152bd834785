//! From a parsed statement and its parameters to its outcome.

use super::Session;
use crate::engine::outcome::Outcome;
use crate::sql::{Catalog, Parsed, Statement};
use crate::store::{evaluate_constant, own_types, to_parameters};
use crate::value::Value;
use crate::{ErrorKind, Result};

/// How often a statement is bound again while other sessions keep replacing what it names.
const MAX_BINDINGS: usize = 100;

/// Gives the values of a statement's parameters, once their number is known.
pub(in crate::engine) type Parameters<'a> = &'a dyn Fn(usize) -> Result<Vec<Value>>;

impl Session {
    pub(in crate::engine) fn run(&mut self, parsed: &Parsed, parameters: Parameters<'_>) -> Result<Outcome> {
        self.attempt(parsed, |session| {
            let catalog = session.catalog();
            if !catalog.undeclared_files(parsed)?.is_empty() {
                return session.run_over_files(parsed, parameters);
            }
            let (statement, values) = session.bind_to(parsed, &catalog, parameters)?;
            session.execute(parsed, statement, values, None)
        })
    }

    /// Does a statement's work. If it is a write or a definition, its failure aborts the open transaction.
    pub(in crate::engine) fn attempt<T>(
        &mut self,
        parsed: &Parsed,
        work: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if !self.in_transaction() {
            // A statement alone is bound again if another session has replaced what it names meanwhile.
            let is_settled =
                |outcome: &Result<T>| outcome.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Conflict);
            let mut attempt = || self.aborting(&work);
            return (0..MAX_BINDINGS).map(|_| attempt()).find(is_settled).unwrap_or_else(attempt);
        }
        match parsed.command() {
            "COMMIT" | "ROLLBACK" => work(self),
            _ if parsed.is_read() => self.check_not_aborted().and_then(|()| work(self)),
            _ => self.aborting(work),
        }
    }

    /// Binds a statement for these parameters, and fits them to their types.
    pub(in crate::engine) fn bind_to(
        &mut self,
        parsed: &Parsed,
        catalog: &Catalog,
        parameters: Parameters<'_>,
    ) -> Result<(Statement, Vec<Value>)> {
        let mut bound = self.bind(parsed, catalog, &[])?;
        let values = parameters(bound.parameters.len())?;
        if let Some(types) = own_types(&values, &bound.parameters) {
            bound = self.bind(parsed, catalog, &types)?;
        }
        let values = to_parameters(values, &bound.parameters)?;
        for [name, value, is_local] in &bound.setting_changes {
            let evaluate = |expr| evaluate_constant(expr, &values, catalog.functions());
            self.setting_changes.push([evaluate(name)?, evaluate(value)?, evaluate(is_local)?]);
        }
        Ok((bound.statement, values))
    }
}
