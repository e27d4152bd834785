//! `GROUP BY`, with `ROLLUP`, `CUBE` and `GROUPING SETS` written out as sets.

use super::ast::{Expr, GroupBy};
use super::parser::Parser;
use crate::error::{ErrorKind, Result};

const MAX_GROUPING_SETS: usize = 256;

/// Each set lists positions among the expressions of the clause.
type Sets = Vec<Vec<usize>>;

impl Parser<'_> {
    pub(super) fn group_by(&mut self) -> Result<GroupBy> {
        self.expect("BY")?;
        if self.eat("ALL") {
            return Ok(GroupBy::All);
        }
        let mut expressions = Vec::new();
        let mut sets = vec![Vec::new()];
        for factor in self.clause_list(|parser| parser.grouping_sets(&mut expressions))? {
            self.check_set_count(sets.len() * factor.len())?;
            sets = product(&sets, &factor);
        }
        Ok(GroupBy::Sets { expressions, sets })
    }

    /// The sets that one element of `GROUP BY` stands for.
    fn grouping_sets(&mut self, expressions: &mut Vec<Expr>) -> Result<Sets> {
        if self.eat("GROUPING SETS") {
            let elements = self.nested(|parser| parser.parenthesized(|parser| parser.grouping_sets(expressions)))?;
            return Ok(elements.concat());
        }
        if self.eat("ROLLUP (") {
            let parts = self.list_until(")", |parser| parser.grouping_set(expressions))?;
            self.check_set_count(parts.len() + 1)?;
            return Ok((0..=parts.len()).map(|length| parts[..length].concat()).collect());
        }
        if self.eat("CUBE (") {
            let mut sets = vec![Vec::new()];
            for part in self.list_until(")", |parser| parser.grouping_set(expressions))? {
                self.check_set_count(sets.len() * 2)?;
                sets = product(&sets, &[part, Vec::new()]);
            }
            return Ok(sets);
        }
        Ok(vec![self.grouping_set(expressions)?])
    }

    fn grouping_set(&mut self, expressions: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let first = expressions.len();
        if !self.eat("( )") {
            expressions.extend(self.expr()?.into_row());
        }
        Ok((first..expressions.len()).collect())
    }

    fn check_set_count(&self, count: usize) -> Result<()> {
        if count <= MAX_GROUPING_SETS {
            return Ok(());
        }
        let message = format!("a query may have at most {MAX_GROUPING_SETS} grouping sets");
        Err(self.error(ErrorKind::Limit, self.span(), message))
    }
}

/// Each of the first sets together with each of the second.
fn product(first: &[Vec<usize>], second: &[Vec<usize>]) -> Sets {
    let mut sets = Vec::new();
    for set in first {
        for more in second {
            sets.push([set.as_slice(), more].concat());
        }
    }
    sets
}
