//! Types as statements write them, `CREATE TYPE` and `DROP TYPE`.

use super::Binder;
use super::system::catalog_type;
use crate::error::{ErrorKind, Result};
use crate::sql::syntax::ast::{self, Name};
use crate::sql::syntax::{built_in_types, is_reserved_type, quoted_type, weak_type};
use crate::sql::{Setting, Statement};
use crate::value::{DataType, Field, MAX_NESTING};

/// How many types one type may hold, counting those that `CREATE TYPE` named each time that they are used.
const MAX_TYPE_SIZE: usize = 100_000;

/// A column that is a `NUMERIC` with no scale. It refuses a number that it would have to round.
const NUMERIC: DataType = DataType::Decimal { precision: 18, scale: 3 };

impl<'a> Binder<'a> {
    pub(super) fn data_type(&self, tree: &ast::Type) -> Result<DataType> {
        let data_type = self.resolve_type(tree)?;
        if is_within_limits(&data_type) {
            return Ok(data_type);
        }
        let message = format!("a type may nest at most {MAX_NESTING} levels, and have at most {MAX_TYPE_SIZE} parts");
        Err(self.error(ErrorKind::Limit, self.span, message))
    }

    fn resolve_type(&self, tree: &ast::Type) -> Result<DataType> {
        Ok(match tree {
            ast::Type::Plain(DataType::TimestampTz) | ast::Type::Coarse(DataType::TimestampTz, _)
                if self.options.is_format_1 =>
            {
                DataType::Timestamp
            }
            ast::Type::Plain(data_type) | ast::Type::Coarse(data_type, _) => data_type.clone(),
            ast::Type::Numeric => NUMERIC,
            ast::Type::Array(element) => DataType::array(self.resolve_type(element)?),
            ast::Type::Map(key, value) => DataType::map(self.resolve_type(key)?, self.resolve_type(value)?),
            ast::Type::Struct(fields) => {
                self.check_distinct(fields.iter().map(|(name, _)| name))?;
                let fields = fields.iter().map(|(name, tree)| Ok(Field::new(&name.text, self.resolve_type(tree)?)));
                DataType::Struct(fields.collect::<Result<_>>()?)
            }
            ast::Type::Named(name) => self.named_type(name)?.clone(),
        })
    }

    fn named_type(&self, name: &Name) -> Result<&'a DataType> {
        const UNSUPPORTED: &str = "SERIAL BIGSERIAL SMALLSERIAL MONEY ENUM INET CIDR XML BIT TIMETZ";
        let built_in =
            || weak_type(name).or(catalog_type(name)).or(quoted_type(name).filter(|known| known.scale() == 0));
        self.catalog.environment.types.get(&name.text.to_lowercase()).or_else(built_in).ok_or_else(|| {
            if UNSUPPORTED.split(' ').any(|other| name.is(other)) {
                return self.unsupported(name.span, &format!("the type {}", name.text.to_uppercase()));
            }
            let known = built_in_types().chain(self.catalog.environment.types.keys().map(String::as_str));
            self.error(ErrorKind::Type, name.span, format!("there is no type called {name}")).suggest(&name.text, known)
        })
    }

    pub(super) fn create_type(&self, name: &Name, definition: &ast::Type, if_not_exists: bool) -> Result<Statement> {
        let exists = self.catalog.environment.types.contains_key(&name.text.to_lowercase()) || is_reserved_type(name);
        // Only a column can refuse what would be rounded, and this type would hide that it has to.
        if definition.has_numeric() && !self.options.is_format_1 {
            let error = self.error(ErrorKind::Type, name.span, "a NUMERIC in a named type needs a scale");
            return Err(error.with_hint("write DECIMAL(18, 3), or as many places as it needs"));
        }
        if !exists {
            let data_type = self.data_type(definition)?;
            return Ok(Statement::Set(Setting::Type(name.text.clone(), Some(data_type))));
        }
        if if_not_exists {
            return Ok(Statement::Set(Setting::Nothing));
        }
        Err(self.error(ErrorKind::AlreadyExists, name.span, format!("the type {name} exists already")))
    }

    pub(super) fn drop_type(&self, name: &Name, if_exists: bool) -> Result<Statement> {
        if !if_exists {
            self.named_type(name)?;
        }
        Ok(Statement::Set(Setting::Type(name.text.clone(), None)))
    }
}

/// Named types share their parts, so a short text can stand for a huge type. This stops at the limit.
fn is_within_limits(data_type: &DataType) -> bool {
    let mut pending = vec![(data_type, 0)];
    let mut size = 0;
    while let Some((part, depth)) = pending.pop() {
        size += 1;
        if depth > MAX_NESTING || size >= MAX_TYPE_SIZE {
            return false;
        }
        match part {
            DataType::Array(element) => pending.push((element, depth + 1)),
            DataType::Map(key, value) => pending.extend([(&**key, depth + 1), (&**value, depth + 1)]),
            DataType::Struct(fields) => pending.extend(fields.iter().map(|field| (&field.data_type, depth + 1))),
            _ => {}
        }
    }
    true
}
