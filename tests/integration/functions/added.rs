//! Functions that a program adds.

use std::sync::atomic::{AtomicI64, Ordering};

use millpond::{DataType, Engine, ErrorKind, Functions, InvertibleAggregate, Value};

use super::{READINGS, show};

struct SumOfSquares;

impl InvertibleAggregate for SumOfSquares {
    type State = i64;

    fn add(&self, total: &mut i64, arguments: &[Value], copies: i64) {
        *total += arguments[0].as_i64().map_or(0, |n| n * n * copies);
    }

    fn merge(&self, total: &mut i64, other: i64) {
        *total += other;
    }

    fn result(&self, total: &i64) -> Result<Value, String> {
        Ok((*total).into())
    }
}

fn functions() -> Functions {
    let mut functions = Functions::new();
    let number = [DataType::BigInt];
    let text = [DataType::Varchar];
    functions.add_scalar("twice", &number, DataType::BigInt, |n| Ok(n[0].as_i64().map(|n| n * 2).into())).unwrap();
    functions.add_scalar("twice", &text, DataType::Varchar, |s| Ok(s[0].as_str().map(|s| s.repeat(2)).into())).unwrap();
    functions.add_scalar("liar", &[], DataType::Int, |_| Ok("one".into())).unwrap();
    functions.add_invertible("squares", &number, DataType::BigInt, SumOfSquares).unwrap();
    let tally = |rows: &[(Vec<Value>, i64)]| {
        Ok(rows.iter().map(|(row, copies)| format!("{copies}{}", row[0])).collect::<String>().into())
    };
    functions.add_aggregate("tally", &text, DataType::Varchar, tally).unwrap();
    functions
}

#[test]
fn views_of_added_functions_stay_current() {
    let mut engine = Engine::builder().workers(3).functions(functions()).build().unwrap();
    engine.execute(READINGS).unwrap();
    engine.execute("CREATE TABLE v AS SELECT SQUARES(TWICE(n)), SQUARES(DISTINCT n), TALLY(TWICE(s)) FROM t").unwrap();
    engine.commit().unwrap();
    assert_eq!(show(&engine.query("SELECT * FROM v", ()).unwrap()), "132 | 17 | 2aa1bb1cc1NULL");
    engine.execute("DELETE FROM t WHERE id >= 3").unwrap();
    engine.commit().unwrap();
    assert_eq!(show(&engine.query("SELECT * FROM v", ()).unwrap()), "64 | 16 | 1aa1bb");
}

#[test]
fn wrong_arguments_and_wrong_results_are_errors() {
    let mut engine = Engine::builder().workers(1).functions(functions()).build().unwrap();
    let error = engine.query("SELECT TWICE(TRUE)", ()).unwrap_err();
    assert_eq!(error.hint(), Some("its signatures are\n  TWICE(BIGINT) -> BIGINT\n  TWICE(VARCHAR) -> VARCHAR"));
    let error = engine.query("SELECT LIAR()", ()).unwrap_err();
    assert!(error.message().contains("returned 'one', which is not of its type INT"), "{error}");
}

#[test]
fn a_name_cannot_be_taken_twice() {
    let add = |name| functions().add_scalar(name, &[DataType::BigInt], DataType::Int, |_| Ok(Value::Null));
    for taken in ["Twice", "squares"] {
        assert_eq!(add(taken).unwrap_err().kind(), ErrorKind::AlreadyExists);
    }
    assert_eq!(add("two words").unwrap_err().kind(), ErrorKind::Usage);
}

/// Otherwise each new built-in function would break the programs that had one of its name.
#[test]
fn a_program_s_function_hides_a_built_in_one() {
    let mut functions = Functions::new();
    functions.add_scalar("age", &[DataType::BigInt], DataType::BigInt, |year| Ok(year[0].clone())).unwrap();
    let mut engine = Engine::builder().workers(1).functions(functions).build().unwrap();
    assert_eq!(engine.query("SELECT AGE(7)", ()).unwrap().deserialize::<i64>().unwrap(), [7]);
}

#[test]
fn a_function_that_is_not_repeatable_leaves_a_view_that_can_be_read() {
    let mut functions = Functions::new();
    let calls = AtomicI64::new(0);
    let next = move |_: &[Value]| Ok(calls.fetch_add(1, Ordering::Relaxed).into());
    functions.add_scalar("next", &[DataType::BigInt], DataType::BigInt, next).unwrap();
    let mut engine = Engine::builder().workers(1).functions(functions).build().unwrap();
    let script = "CREATE TABLE t (n BIGINT); CREATE TABLE v AS SELECT NEXT(n) AS n FROM t; INSERT INTO t VALUES (1);";
    engine.execute(script).unwrap();
    engine.commit().unwrap();
    engine.execute("DELETE FROM t").unwrap();
    assert_eq!(engine.query("SELECT * FROM v", ()).unwrap().into_iter().take(9).count(), 1);
}
