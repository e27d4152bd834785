//! The functions that SQL can call by name.

mod added;
mod definition;
mod differences;
#[cfg(test)]
mod reference;
mod signature;
mod stored;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

pub use added::InvertibleAggregate;
pub(super) use definition::{
    Body, Definition, Setting, aggregate, columns, compiles, computes, delegates, expands, maps, prepared, rows,
    scalar, slices, table, variant, writes,
};
use definition::{Kind, Method, Overload};
use signature::Fit;

use super::aggregate::Recipe;
use super::ambient::{Ambient, Pinned, fresh_seed};
use super::eval::Kernel;
use super::typing::type_error;
use super::{AggregateCall, Expr, ExprKind, Function, Outcome, TableCall, library};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{DataType, Dialect};

type Definitions = BTreeMap<String, Arc<Definition>>;

static BUILT_IN: LazyLock<Definitions> = LazyLock::new(|| {
    let mut by_name = Definitions::new();
    let standard = library::FAMILIES.iter().flat_map(|(_, family)| family());
    for definition in standard.chain(library::ksqldb_variants()) {
        let definition = Arc::new(definition);
        for name in &definition.names {
            by_name.insert(name.clone(), definition.clone());
        }
    }
    by_name
});

/// The functions that an engine's SQL can call: the built-in ones, and any that you add.
///
/// Give it to [`EngineBuilder::functions`](crate::EngineBuilder::functions). In a cluster, or when state is kept
/// between runs, every process must add the same functions.
#[derive(Clone, Default)]
pub struct Functions {
    added: Arc<Definitions>,
    /// `None` until somebody has chosen one.
    dialect: Option<Dialect>,
    pinned: Pinned,
}

/// A function as `SHOW FUNCTIONS` and the reference describe it.
#[derive(Clone, Debug)]
pub(crate) struct FunctionInfo {
    pub(crate) name: String,
    /// `SCALAR`, `TABLE` or `AGGREGATE`.
    pub(crate) kind: &'static str,
    pub(crate) signatures: Vec<String>,
    pub(crate) description: String,
}

impl Functions {
    /// A call of a scalar function, with its arguments cast to the signature that fits them best.
    pub(crate) fn call(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let definition = self.find_of_kind(name, Kind::Scalar)?;
        self.bind(differences::variant(definition, &arguments, self.dialect()), &arguments)
    }

    /// The same functions, with the meanings that they have in a dialect.
    pub(crate) fn in_dialect(&self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self.clone() }
    }

    /// Without the added ones, for what the engine calls by itself.
    pub(crate) fn built_in(&self) -> Self {
        Self { added: Arc::default(), ..self.clone() }
    }

    /// The same functions, with a clock that stands at this time, or else with the machine's.
    pub(crate) fn at(&self, now: Option<i64>) -> Self {
        Self { pinned: Pinned { now, seed: None }, ..self.clone() }
    }

    /// The same functions, for one run of a statement. They draw the same numbers each time that this is called.
    pub(crate) fn under(&self, ambient: Ambient) -> Self {
        Self { pinned: Pinned { now: Some(ambient.now), seed: Some((ambient.seed, Arc::default())) }, ..self.clone() }
    }

    /// For a statement that starts now.
    pub(crate) fn ambient(&self) -> Ambient {
        Ambient { now: self.now(), seed: fresh_seed() }
    }

    /// The time on the clock, in microseconds.
    pub(crate) fn now(&self) -> i64 {
        self.pinned.now()
    }

    pub(crate) fn fixed_time(&self) -> Option<i64> {
        self.pinned.now
    }

    pub(super) fn pin(&self, expr: &mut Expr) {
        self.pinned.apply(expr);
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or_default()
    }

    pub(crate) fn chosen_dialect(&self) -> Option<Dialect> {
        self.dialect
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn is_table_function(&self, name: &str) -> bool {
        self.get(name).is_some_and(|definition| definition.kind == Kind::Table)
    }

    pub(crate) fn table_call(&self, name: &str, arguments: Vec<Expr>) -> Result<TableCall> {
        Ok(TableCall { array: self.bind(self.find_of_kind(name, Kind::Table)?, &arguments)? })
    }

    pub(crate) fn is_aggregate(&self, name: &str) -> bool {
        self.get(name).is_some_and(|definition| definition.kind == Kind::Aggregate)
    }

    /// A call of an aggregate function, with its arguments checked and cast.
    pub(crate) fn aggregate(&self, name: &str, arguments: Vec<Expr>) -> Result<AggregateCall> {
        let definition = self.find_of_kind(name, Kind::Aggregate)?;
        let (body, Fit { arguments, result, .. }) = definition.resolve(&arguments, self.dialect())?;
        let result = body.result.map_or(result, |result| result(&arguments));
        match &body.method {
            Method::Aggregate(recipe) => recipe.call(&definition.names[0], arguments, result, self),
            Method::Delegate(delegate) => delegate(arguments, &self.built_in()),
            Method::Prepare(_) | Method::Expand(_) => Err(definition.misplaced()),
        }
    }

    /// How to keep a call that [`Self::aggregate`] made.
    pub(super) fn recipe(&self, call: &AggregateCall) -> Option<Recipe> {
        let (body, _) = self.planned(&call.function.0).ok()?.resolve(&call.arguments, self.dialect()).ok()?;
        if let Method::Aggregate(recipe) = &body.method { Some(recipe.clone()) } else { None }
    }

    /// Whether the first of so many arguments is a unit of time, which may be written as a bare word.
    pub(crate) fn takes_unit(&self, name: &str, count: usize) -> bool {
        let takes_unit =
            |Overload { signature, .. }: &Overload| signature.text.starts_with("(unit ") && signature.takes(count);
        self.get(name).is_some_and(|definition| definition.overloads.iter().any(takes_unit))
    }

    /// The parameter types of a lambda that is argument number `index`, given the types of those before it.
    pub(crate) fn lambda_parameters(&self, name: &str, index: usize, earlier: &[DataType]) -> Result<Vec<DataType>> {
        let definition = self.find(name)?;
        let mut signatures = definition.overloads.iter().map(|overload| &overload.signature);
        signatures.find_map(|signature| signature.lambda_parameters(index, earlier)).ok_or_else(|| {
            definition.mismatch(earlier.iter().map(DataType::to_string).chain(["a lambda".to_owned()]).collect())
        })
    }

    /// Every function, by name.
    pub(crate) fn list(&self) -> Vec<FunctionInfo> {
        let built_in =
            BUILT_IN.iter().filter(|(name, _)| is_callable(name) && !self.added.contains_key(&name.to_lowercase()));
        let named = built_in.chain(&*self.added);
        let mut list: Vec<_> = named.map(|(name, definition)| definition.describe(&name.to_uppercase())).collect();
        list.sort_by(|a, b| a.name.cmp(&b.name));
        list
    }

    pub(super) fn is_volatile(name: &str) -> bool {
        BUILT_IN.get(name).is_some_and(|definition| definition.is_volatile)
    }

    pub(super) fn can_fail(name: &str) -> bool {
        BUILT_IN.get(name).is_none_or(|definition| definition.overloads.iter().any(|overload| overload.body.can_fail))
    }

    /// The kernel of a call that [`Self::call`] made.
    pub(super) fn kernel(&self, name: &str, arguments: &[Expr]) -> Outcome<Kernel> {
        let resolved = self.planned(name).and_then(|definition| definition.resolve(arguments, self.dialect()));
        let (body, _) = resolved.map_err(|error| error.message().to_owned())?;
        match &body.method {
            Method::Prepare(prepare) if body.sees_nulls => prepare(arguments).map(Kernel::seeing_nulls),
            Method::Prepare(prepare) => prepare(arguments),
            _ => Err(format!("{name} was not planned")),
        }
    }

    fn get(&self, name: &str) -> Option<&Definition> {
        self.added.get(&name.to_lowercase()).or_else(|| BUILT_IN.get(&name.to_uppercase())).map(Arc::as_ref)
    }

    /// The function that a plan names. Added ones are in small letters there, so none is taken for a built-in one.
    fn planned(&self, name: &str) -> Result<&Definition> {
        BUILT_IN.get(name).or_else(|| self.added.get(name)).map(Arc::as_ref).ok_or_else(|| self.unknown(name))
    }

    fn find(&self, name: &str) -> Result<&Definition> {
        self.get(name).ok_or_else(|| self.unknown(name))
    }

    fn unknown(&self, name: &str) -> Error {
        let known = BUILT_IN.keys().chain(self.added.keys()).map(String::as_str).filter(|known| is_callable(known));
        Error::new(ErrorKind::UnknownFunction, format!("there is no function {}", name.to_uppercase()))
            .suggest(name, known)
    }

    fn find_of_kind(&self, name: &str, kind: Kind) -> Result<&Definition> {
        let definition = self.find(name)?;
        if definition.kind == kind { Ok(definition) } else { Err(definition.misplaced()) }
    }

    fn bind(&self, definition: &Definition, arguments: &[Expr]) -> Result<Expr> {
        let name = &definition.names[0];
        let (body, Fit { arguments, result, .. }) = definition.resolve(arguments, self.dialect())?;
        match &body.method {
            Method::Expand(expand) => expand(arguments, &self.built_in()),
            Method::Prepare(prepare) => {
                let arguments =
                    if body.rounds { arguments.into_iter().map(Expr::allow_rounding).collect() } else { arguments };
                prepare(&arguments)
                    .map_err(|why| Error::new(ErrorKind::Invalid, format!("{}: {why}", definition.label())))?;
                let result = body.result.map_or(result, |result| result(&arguments));
                Ok(Expr::call(Function::Named(name.clone()), arguments, result))
            }
            Method::Aggregate(_) | Method::Delegate(_) => Err(definition.misplaced()),
        }
    }
}

impl Definition {
    fn resolve(&self, arguments: &[Expr], dialect: Dialect) -> Result<(&Body, Fit)> {
        let fits = self
            .overloads
            .iter()
            .filter_map(|overload| Some((&overload.body, overload.signature.fit(arguments, dialect)?)));
        let cheapest = fits.min_by_key(|(_, fit)| fit.cost);
        cheapest.ok_or_else(|| self.mismatch(arguments.iter().map(describe_argument).collect()))
    }

    /// Its name as users write it.
    fn label(&self) -> String {
        self.names[0].trim_start_matches(differences::VARIANT_PREFIX).to_uppercase()
    }

    fn misplaced(&self) -> Error {
        let why = match self.kind {
            Kind::Scalar => "is a scalar function",
            Kind::Table => "gives several rows, so it belongs in a SELECT list",
            Kind::Aggregate => "is an aggregate, which cannot be used here",
        };
        Error::new(ErrorKind::Invalid, format!("{} {why}", self.label()))
    }

    fn mismatch(&self, given: Vec<String>) -> Error {
        let name = &self.label();
        type_error(format!("{name} cannot take ({})", given.join(", ")))
            .with_hint(format!("its signatures are\n  {}", self.describe(name).signatures.join("\n  ")))
    }

    fn describe(&self, name: &str) -> FunctionInfo {
        FunctionInfo {
            name: name.to_owned(),
            kind: match self.kind {
                Kind::Scalar => "SCALAR",
                Kind::Table => "TABLE",
                Kind::Aggregate => "AGGREGATE",
            },
            signatures: self.overloads.iter().map(|overload| format!("{name}{}", overload.signature.text)).collect(),
            description: self.description.clone(),
        }
    }
}

/// Whether a name is a word. The rest are operators, such as `||`, and ksqlDB's variants.
fn is_callable(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

/// An argument's type, as a signature would show it.
fn describe_argument(argument: &Expr) -> String {
    let ExprKind::Lambda { parameters, body } = &argument.kind else { return argument.data_type.to_string() };
    let parameters: Vec<_> = parameters.iter().map(DataType::to_string).collect();
    format!("({}) => {}", parameters.join(", "), body.data_type)
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.added.keys()).finish()
    }
}
