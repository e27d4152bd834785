//! Functions that users add.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::definition::{Kind, Overload};
use super::signature::Signature;
use super::{Body, Definition, Functions, rows, scalar};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::aggregate::{invertible_recipe, multiset_recipe};
use crate::expr::convert::conform;
use crate::value::{DataType, Decimal, Value};

/// An aggregate with a small state from which a row can be taken out again.
///
/// Rows arrive in any order and on any worker, and a removal may come before its addition. The result must depend
/// only on the rows that remain. See [`Functions::add_invertible`] for an example.
pub trait InvertibleAggregate: Send + Sync + 'static {
    /// What one group remembers. The default is the state of no rows. It is saved with `bincode`.
    type State: Default + Serialize + DeserializeOwned + 'static;

    /// Adds `copies` of a row's arguments, or removes them if `copies` is negative.
    fn add(&self, state: &mut Self::State, arguments: &[Value], copies: i64);

    /// Adds all the rows of another state.
    fn merge(&self, state: &mut Self::State, other: Self::State);

    /// The group's value. An error is reported as a problem, and the value is then NULL.
    fn result(&self, state: &Self::State) -> Result<Value, String>;
}

impl Functions {
    /// The built-in functions alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a scalar function, or another signature of one that you added. It hides a built-in one of its name.
    ///
    /// Arguments are cast to `parameters`, and may be NULL. The same arguments must always give the same result,
    /// because a row is retracted by computing it again. An error is reported as a problem, and gives NULL.
    ///
    /// ```
    /// use millpond::{DataType, Engine, Functions};
    ///
    /// let mut functions = Functions::new();
    /// functions.add_scalar("shout", &[DataType::Varchar], DataType::Varchar, |arguments| {
    ///     Ok(arguments[0].as_str().map(|text| format!("{text}!")).into())
    /// })?;
    ///
    /// let engine = Engine::builder().workers(1).functions(functions).build()?;
    /// let rows: Vec<(String,)> = engine.reader().snapshot().query("SELECT SHOUT('hello')", ())?.deserialize()?;
    /// assert_eq!(rows[0].0, "hello!");
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn add_scalar(
        &mut self,
        name: &str,
        parameters: &[DataType],
        result: DataType,
        compute: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Result<()> {
        let body = rows(move |args| conform(compute(&args.values().collect::<Vec<_>>())?, args.result));
        self.add(name, Kind::Scalar, parameters, &result, body.seeing_nulls())
    }

    /// Adds an aggregate that is computed afresh from a group's live rows whenever they change.
    ///
    /// `compute` gets each different list of arguments, in ascending order, with its number of copies.
    ///
    /// ```
    /// use millpond::{DataType, Engine, Functions};
    ///
    /// let mut functions = Functions::new();
    /// functions.add_aggregate("second_least", &[DataType::BigInt], DataType::BigInt, |rows| {
    ///     Ok(rows.get(1).map(|(arguments, _)| arguments[0].clone()).into())
    /// })?;
    ///
    /// let engine = Engine::builder().workers(1).functions(functions).build()?;
    /// let query = "SELECT SECOND_LEAST(x) FROM (VALUES (7), (3), (5)) AS t(x)";
    /// let rows: Vec<(i64,)> = engine.reader().snapshot().query(query, ())?.deserialize()?;
    /// assert_eq!(rows, [(5,)]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn add_aggregate(
        &mut self,
        name: &str,
        parameters: &[DataType],
        result: DataType,
        compute: impl Fn(&[(Vec<Value>, i64)]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Result<()> {
        self.add(name, Kind::Aggregate, parameters, &result, multiset_recipe(compute).into())
    }

    /// Adds an aggregate that keeps one small state for each group, and none of its rows.
    ///
    /// ```
    /// use millpond::{DataType, Engine, Functions, InvertibleAggregate, Value};
    ///
    /// struct Evens;
    ///
    /// impl InvertibleAggregate for Evens {
    ///     type State = i64;
    ///
    ///     fn add(&self, evens: &mut i64, arguments: &[Value], copies: i64) {
    ///         *evens += if arguments[0].as_i64().is_some_and(|n| n % 2 == 0) { copies } else { 0 };
    ///     }
    ///
    ///     fn merge(&self, evens: &mut i64, other: i64) {
    ///         *evens += other;
    ///     }
    ///
    ///     fn result(&self, evens: &i64) -> Result<Value, String> {
    ///         Ok((*evens).into())
    ///     }
    /// }
    ///
    /// let mut functions = Functions::new();
    /// functions.add_invertible("evens", &[DataType::BigInt], DataType::BigInt, Evens)?;
    ///
    /// let engine = Engine::builder().workers(1).functions(functions).build()?;
    /// let query = "SELECT EVENS(x) FROM (VALUES (2), (3), (4)) AS t(x)";
    /// let rows: Vec<(i64,)> = engine.reader().snapshot().query(query, ())?.deserialize()?;
    /// assert_eq!(rows, [(2,)]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn add_invertible(
        &mut self,
        name: &str,
        parameters: &[DataType],
        result: DataType,
        aggregate: impl InvertibleAggregate,
    ) -> Result<()> {
        self.add(name, Kind::Aggregate, parameters, &result, invertible_recipe(aggregate).into())
    }

    fn add(&mut self, name: &str, kind: Kind, parameters: &[DataType], result: &DataType, body: Body) -> Result<()> {
        let name = name.to_uppercase();
        if !name.starts_with(char::is_alphabetic) || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(Error::new(ErrorKind::Usage, format!("a function cannot be called {name:?}")));
        }
        if let Some(invalid) = parameters.iter().chain([result]).find(|data_type| !is_valid(data_type)) {
            return Err(Error::new(ErrorKind::Usage, format!("{name} cannot use the type {invalid}")));
        }
        let signature = Signature::exact(parameters, result);
        let mut definition = match self.added.get(&name.to_lowercase()) {
            Some(known) => Definition::clone(known),
            None => Definition { kind, ..scalar(&name.to_lowercase(), "A function that this program added.") },
        };
        let is_taken = definition.overloads.iter().any(|overload| overload.signature.takes_the_same_as(&signature));
        if definition.kind != kind || is_taken {
            return Err(Error::new(ErrorKind::AlreadyExists, format!("there is already a function {name}")));
        }
        definition.overloads.push(Overload { signature, body });
        Arc::make_mut(&mut self.added).insert(name.to_lowercase(), Arc::new(definition));
        Ok(())
    }
}

fn is_valid(data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal { precision, scale } => {
            (1..=Decimal::MAX_PRECISION).contains(precision) && scale <= precision
        }
        DataType::Array(element) => is_valid(element),
        DataType::Map(key, value) => is_valid(key) && is_valid(value),
        DataType::Struct(fields) => fields.iter().all(|field| is_valid(&field.data_type)),
        _ => *data_type != DataType::Null,
    }
}
