//! `CREATE INDEX` and `DROP INDEX`.

use super::ast::{CreateIndex, IndexKey, Name, Statement};
use super::parser::Parser;
use crate::error::Result;

impl Parser<'_> {
    /// From `INDEX` or `UNIQUE` on.
    pub(super) fn create_index(&mut self) -> Result<Statement> {
        let is_unique = self.eat("UNIQUE");
        self.expect("INDEX")?;
        self.eat("CONCURRENTLY");
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = if self.at("ON") { None } else { Some(self.name()?) };
        self.expect("ON")?;
        let table = self.relation_name()?;
        if self.eat("USING") && !self.eat_any(&["BTREE", "HASH"]) {
            return Err(self.unsupported("an index that is not a BTREE or a HASH"));
        }
        let columns = self.parenthesized(Self::indexed_column)?;
        // An index has every column anyway.
        self.after("INCLUDE", |parser| parser.parenthesized(Self::label))?;
        self.distinct_nulls()?;
        if self.at("WHERE") {
            return Err(self.unsupported("a partial index"));
        }
        Ok(Statement::CreateIndex(CreateIndex { table, key: IndexKey { name, columns, is_unique }, if_not_exists }))
    }

    fn indexed_column(&mut self) -> Result<Name> {
        if self.at("(") || self.is_any(1, "(") {
            return Err(self.unsupported("an index on an expression").with_hint("index a view that selects it"));
        }
        let column = self.label()?;
        // An index finds rows, and no query takes its order from one.
        self.eat_any(&["ASC", "DESC"]);
        self.eat_any(&["NULLS FIRST", "NULLS LAST"]);
        Ok(column)
    }

    pub(super) fn distinct_nulls(&mut self) -> Result<()> {
        self.eat("NULLS DISTINCT");
        self.refuse(&["NULLS NOT DISTINCT"])
    }

    /// After `DROP INDEX`.
    pub(super) fn drop_index(&mut self) -> Result<Statement> {
        self.eat("CONCURRENTLY");
        let if_exists = self.eat("IF EXISTS");
        let name = self.relation_name()?;
        self.eat_any(&["CASCADE", "RESTRICT"]);
        Ok(Statement::DropIndex { name, if_exists })
    }
}
