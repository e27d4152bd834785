//! Functions that choose among their arguments.

use std::cmp::Ordering;

use crate::expr::eval::null_if;
use crate::expr::registry::{Body, Definition, columns, expands, rows, scalar};
use crate::expr::{Expr, Function};
use crate::value::{DataType, Value};

pub(super) fn definitions() -> Vec<Definition> {
    let operator = |function: Function| expands(move |arguments, _| Expr::operator(function.clone(), arguments));
    vec![
        scalar("COALESCE", "The first argument that is not NULL. Later ones are not evaluated.")
            .with("(value ANY...) -> ANY", operator(Function::Coalesce)),
        scalar("IFNULL NVL", "The value, or the fallback if it is NULL.")
            .with("(value ANY, fallback ANY?) -> ANY", operator(Function::Coalesce)),
        scalar("NULLIF", "NULL if the two are equal, else the first.")
            .with("(value T, unwanted T) -> T", columns(null_if).seeing_nulls().never_failing()),
        scalar("IF IIF", "The second argument if the condition is true, else the third.")
            .with("(condition BOOLEAN, then ANY, otherwise ANY) -> ANY", operator(Function::Case)),
        scalar("GREATEST", "The largest argument that is not NULL.")
            .with("(value T...) -> T", extreme(Ordering::Greater)),
        scalar("LEAST", "The smallest argument that is not NULL.").with("(value T...) -> T", extreme(Ordering::Less)),
        scalar("AS_VALUE", "Its argument. It copies a key column into a record's value.")
            .with("(key T) -> T", rows(|args| Ok(args.value(0).into_owned())).never_failing()),
        scalar("TYPEOF", "The name of the argument's type.")
            .with("(value ANY) -> VARCHAR", expands(|arguments, _| Ok(Expr::text(arguments[0].data_type.to_string())))),
        scalar("ERROR", "Fails with this message on each row that reaches it.").with(
            "(message VARCHAR) -> ANY",
            expands(|arguments, _| Ok(Expr::call(Function::Fail, arguments, DataType::Null))),
        ),
    ]
}

/// The argument that compares as `wanted` with all the others.
fn extreme(wanted: Ordering) -> Body {
    let better = move |best: Value, next: Value| if next.cmp(&best) == wanted { next } else { best };
    rows(move |args| Ok(args.values().filter(|value| !value.is_null()).reduce(better))).seeing_nulls().never_failing()
}
