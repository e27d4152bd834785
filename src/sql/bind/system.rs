//! `pg_catalog` and `information_schema` in queries, and the types that only their columns have.
//!
//! A `regclass` or one of its like is a `BIGINT` here, and a vector an array. Either becomes the text that PostgreSQL
//! shows for it where it is selected, or cast to text.

use super::output::Output;
use super::{Binder, Purpose};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::plan::Plan;
use crate::sql::syntax::ast::{self, ExprKind as Tree, Name, Type};
use crate::sql::system::{Schema, System, find_relation};
use crate::value::{DataType, Field, Value};

/// The types whose values are oids that show as names.
const REFERENCES: [&str; 5] = ["regclass", "regtype", "regproc", "regnamespace", "regrole"];
const REGPROC_COLUMNS: [&str; 4] = ["typinput", "typoutput", "typreceive", "typsend"];
/// Their items are counted from 0.
const VECTOR_COLUMNS: [&str; 4] = ["indkey", "indoption", "indclass", "indcollation"];

/// The types that clients cast to in queries of the catalog, other than references.
pub(super) fn catalog_type(name: &Name) -> Option<&'static DataType> {
    match name.text.to_lowercase().as_str() {
        "oid" | "xid" => Some(&DataType::BigInt),
        "name" | "char" | "unknown" => Some(&DataType::Varchar),
        _ => None,
    }
}

impl<'a> Binder<'a> {
    pub(super) fn system_rows(&mut self, schema: Schema, name: &Name) -> Result<Output> {
        let Some(relation) = find_relation(schema, &name.text) else {
            let message = format!("{} has no relation called {name}", schema.name());
            return Err(self.error(ErrorKind::UnknownRelation, name.span, message));
        };
        self.check_may_read_system().map_err(|error| self.source.locate(error, name.span))?;
        let rows = System::new(self.catalog, self.options.client).rows(relation);
        Ok(Output::new(Plan::values(relation.columns.clone(), rows), relation.columns.len()))
    }

    /// `pg_get_keywords()`, which has the words that can be names only in quotes, or only after `AS`.
    pub(super) fn keywords(&self) -> Output {
        let rows = crate::sql::syntax::keywords().map(|word| vec![word.to_lowercase().into()]).collect();
        Output::new(Plan::values(vec![Field::new("word", DataType::Varchar)], rows), 1)
    }

    /// One of those that the system's functions are written with.
    pub(super) fn system_constant(&mut self, name: &str) -> Result<Option<Expr>> {
        if !System::has_constant(name) {
            return Ok(None);
        }
        // A plan is for one zone anyway.
        if name != "the_zone" {
            self.check_may_read_system()?;
        }
        let constant = System::new(self.catalog, self.options.client).constant(name);
        Ok(constant.map(|(value, data_type)| Expr::literal(value, data_type)))
    }

    /// A view would keep what held when it was made.
    fn check_may_read_system(&mut self) -> Result<()> {
        self.reads_system = true;
        if self.purpose != Purpose::Pull || self.is_definition {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "a definition or a push query cannot read the catalog or the connection",
            ));
        }
        Ok(())
    }

    /// A cast to a reference, if it is one.
    pub(super) fn reference(&mut self, tree: &'a ast::Expr, to: &Type) -> Result<Option<Expr>> {
        let Some(kind) = self.reference_kind(to) else { return Ok(None) };
        let value = self.expr(tree)?;
        if value.data_type != DataType::Varchar {
            return value.cast(&DataType::BigInt).map(Some);
        }
        let number = self.functions.dialect().try_cast(value.clone(), &DataType::BigInt)?;
        let named = self.expand_named(&format!("to_{kind}"), vec![value.clone()])?;
        let found = self.functions.call("COALESCE", vec![number, named])?;
        if let Some(name) = value.as_text() {
            return match self.constant(&found, tree.span)? {
                Value::Null => {
                    let message = format!("{name} does not exist, as a {kind}");
                    Err(Error::new(
                        if kind == "regclass" { ErrorKind::UnknownRelation } else { ErrorKind::Type },
                        message,
                    ))
                }
                oid => Ok(Some(Expr::literal(oid, DataType::BigInt))),
            };
        }
        let is_given = Expr::operator(Function::Not, vec![Expr::operator(Function::IsNull, vec![value])?])?;
        let is_lost =
            Expr::operator(Function::And, vec![is_given, Expr::operator(Function::IsNull, vec![found.clone()])?])?;
        let failure = Expr::fail(&format!("the name does not exist, as a {kind}"), DataType::BigInt);
        Expr::operator(Function::Case, vec![is_lost, failure, found]).map(Some)
    }

    /// The text of a reference or a vector, and any other value as it is.
    pub(super) fn as_shown(&mut self, tree: &ast::Expr, value: Expr) -> Result<Expr> {
        let kind = match &*tree.kind {
            Tree::Cast { to, .. } => self.reference_kind(to),
            Tree::Call(call) if !self.functions.has(&call.name.text) => {
                REFERENCES.into_iter().find(|kind| call.name.is(&format!("to_{kind}")))
            }
            _ if self.is_system_column(tree, &REGPROC_COLUMNS) && value.data_type == DataType::BigInt => {
                Some("regproc")
            }
            _ if self.is_vector(tree, &value) && self.query_depth <= 1 => {
                return self.expand_named("#vector", vec![value]);
            }
            _ => None,
        };
        let Some(kind) = kind else { return Ok(value) };
        let name = self.expand_named(&format!("#{kind}"), vec![value.clone()])?;
        self.expand_named("#name_or_oid", vec![name, value])
    }

    pub(super) fn is_vector(&self, tree: &ast::Expr, value: &Expr) -> bool {
        self.is_system_column(tree, &VECTOR_COLUMNS) && matches!(value.data_type, DataType::Array(_))
    }

    pub(super) fn is_system_column(&self, tree: &ast::Expr, names: &[&str]) -> bool {
        let Tree::Path(path) = &*tree.kind else { return false };
        self.reads_system && path.last().is_some_and(|last| names.iter().any(|name| last.is(name)))
    }

    fn reference_kind(&self, written: &Type) -> Option<&'static str> {
        let Type::Named(name) = written else { return None };
        let is_own = self.catalog.environment.types.contains_key(&name.text.to_lowercase());
        REFERENCES.into_iter().find(|kind| name.is(kind) && !is_own)
    }
}
