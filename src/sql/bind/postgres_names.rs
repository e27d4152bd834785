//! The names that PostgreSQL gives to columns which have none, and that its clients read them by.

use crate::expr::Function;
use crate::sql::syntax::Source;
use crate::sql::syntax::ast::{Body, Expr, ExprKind, SelectItem, Type};
use crate::value::DataType;
use crate::value::postgres::{oid_of, scalar_of};

/// `data_type` is the expression's.
pub(super) fn name_of(tree: &Expr, data_type: &DataType, source: &Source) -> String {
    let of_type = || scalar_of(oid_of(data_type)).map_or("", |(scalar, _)| scalar.name).to_owned();
    own_name(tree, source).unwrap_or_else(|| match &*tree.kind {
        ExprKind::Cast { to: Type::Named(name), .. } => name.text.to_lowercase(),
        ExprKind::Cast { .. } => of_type(),
        ExprKind::Case { .. } => "case".to_owned(),
        _ => "?column?".to_owned(),
    })
}

/// One that a cast around it keeps.
fn own_name(tree: &Expr, source: &Source) -> Option<String> {
    let first_word = || source.slice(tree.span).split(|c: char| !c.is_alphanumeric() && c != '_').next();
    Some(match &*tree.kind {
        ExprKind::Path(path) => path.last()?.text.clone(),
        ExprKind::Field(_, field) => field.text.clone(),
        ExprKind::Call(call) => call.name.text.to_lowercase(),
        ExprKind::Cast { value, .. } => own_name(value, source)?,
        ExprKind::Case { otherwise, .. } => own_name(otherwise.as_ref()?, source)?,
        ExprKind::Exists(_) => "exists".to_owned(),
        ExprKind::Row(_) => "row".to_owned(),
        ExprKind::Operator(Function::MakeArray, _) => "array".to_owned(),
        ExprKind::Operator(Function::Subscript, operands) => own_name(operands.first()?, source)?,
        ExprKind::Operator(Function::Named(name), _) => match name.to_uppercase().as_str() {
            "TRIM" => "btrim".to_owned(),
            "DATE_PART" | "STRPOS" => first_word()?.to_lowercase(),
            "LTRIM" | "RTRIM" | "TIMEZONE" | "LOCALTIMESTAMP" => name.to_lowercase(),
            other if other.starts_with("CURRENT_") => name.to_lowercase(),
            _ => return None,
        },
        ExprKind::Subquery(query) => {
            let Body::Select(select) = &query.body else { return None };
            let SelectItem::Expr { expr, alias } = select.items.first()? else { return None };
            alias.as_ref().map(|alias| alias.text.clone()).or_else(|| own_name(expr, source))?
        }
        _ => return None,
    })
}
