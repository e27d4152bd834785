//! How an aggregate is kept, and what follows from that for a call of it.

use std::sync::Arc;

use super::missing::Missing;
use super::multiset::Multiset;
use super::{Accumulators, AggregateCall, AggregateFunction, Fold, Strategy};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Functions};
use crate::value::{DataType, SortOrder, Value};

/// How the work of a call can be spread over the workers.
pub(crate) enum Upkeep {
    /// Rows can be folded into small states before they are exchanged.
    Combined,
    /// Its inputs can be made distinct on any worker, and then feed this call.
    AfterDistinct(AggregateCall),
    /// It is the last of its live values in this order, and so the last of the last of any parts.
    Last(SortOrder),
    /// Every row must reach its group's worker.
    Whole,
}

/// What a function needs to remember.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Invertible,
    /// The value that is last in this order.
    Extreme(SortOrder),
    /// A few of the values, if none is ever retracted.
    Selective,
    /// Every live value.
    Holistic,
}

/// What the order of rows means to a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Nothing,
    /// It follows `ORDER BY` and a stream's events, and otherwise sorts by value.
    Followed,
    /// It has no meaning without the order of events.
    Needed,
}

type Build = dyn Fn(&AggregateCall) -> Box<dyn Accumulators> + Send + Sync;

/// One signature of an aggregate function.
#[derive(Clone)]
pub(in crate::expr) struct Recipe {
    class: Class,
    order: Order,
    /// How many arguments come from rows. The rest are constants.
    inputs: usize,
    build: Arc<Build>,
}

impl Recipe {
    pub(super) fn new(
        class: Class,
        build: impl Fn(&AggregateCall) -> Box<dyn Accumulators> + Send + Sync + 'static,
    ) -> Self {
        Self { class, order: Order::Nothing, inputs: usize::MAX, build: Arc::new(build) }
    }

    pub(super) fn invertible<F: Fold>(fold: impl Fn(&AggregateCall) -> F + Send + Sync + 'static) -> Self {
        Self::new(Class::Invertible, move |call| match call.strategy {
            Strategy::Multiset => call.with_live_inputs(fold(call)),
            _ => fold(call).accumulators(),
        })
    }

    /// For a fold that keeps the live values itself, but knows nothing of `DISTINCT`.
    pub(super) fn holistic<F: Fold>(fold: impl Fn(&AggregateCall) -> F + Send + Sync + 'static) -> Self {
        Self::new(Class::Holistic, move |call| {
            if call.distinct { call.with_live_inputs(fold(call)) } else { fold(call).accumulators() }
        })
    }

    pub(super) fn in_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub(super) fn constants_from(self, inputs: usize) -> Self {
        Self { inputs, ..self }
    }

    /// The strategies that it has, for the reference.
    #[cfg(test)]
    pub(in crate::expr) fn strategies(&self) -> &'static str {
        match self.class {
            Class::Invertible => "invertible",
            Class::Holistic => "multiset",
            _ if self.order == Order::Needed => "append-only",
            Class::Extreme(_) | Class::Selective => "append-only, or multiset under retraction",
        }
    }

    pub(in crate::expr) fn call(
        &self,
        name: &str,
        mut arguments: Vec<Expr>,
        data_type: DataType,
        functions: &Functions,
    ) -> Result<AggregateCall> {
        for (at, argument) in arguments.iter_mut().enumerate().skip(self.inputs) {
            *argument = argument.clone().fold_constants(functions);
            let wanted = match argument.as_literal() {
                None | Some(Value::Null) => "a constant that is not NULL",
                Some(Value::Int(..=0)) => "at least 1",
                Some(Value::Double(fraction)) if !(0.0..=1.0).contains(fraction) => "from 0 to 1",
                Some(_) => continue,
            };
            return Err(Error::new(ErrorKind::Invalid, format!("argument {} of {name} must be {wanted}", at + 1)));
        }
        let function = AggregateFunction(name.to_owned());
        let strategy = if self.class == Class::Invertible { Strategy::Invertible } else { Strategy::Multiset };
        Ok(AggregateCall { function, arguments, distinct: false, filter: None, order: Vec::new(), data_type, strategy })
    }
}

impl AggregateCall {
    /// Whether, over a stream, values are taken in the order of events.
    pub(crate) fn follows_event_order(&self) -> bool {
        self.built_in().is_some_and(|recipe| recipe.order != Order::Nothing)
    }

    /// Whether the call has no meaning over a table, which has no order.
    pub(crate) fn needs_event_order(&self) -> bool {
        self.built_in().is_some_and(|recipe| recipe.order == Order::Needed)
    }

    pub(crate) fn cheapest_strategy(&self, append_only_input: bool) -> Strategy {
        match self.class() {
            Class::Extreme(_) if append_only_input => Strategy::AppendOnly,
            Class::Selective if append_only_input && !self.distinct => Strategy::AppendOnly,
            Class::Invertible if !self.distinct => Strategy::Invertible,
            _ => Strategy::Multiset,
        }
    }

    pub(crate) fn upkeep(&self) -> Upkeep {
        match (self.strategy, self.class()) {
            (Strategy::Invertible | Strategy::AppendOnly, _) => Upkeep::Combined,
            (Strategy::Multiset, Class::Extreme(order)) => Upkeep::Last(order),
            (Strategy::Multiset, Class::Invertible) if self.distinct => Upkeep::AfterDistinct(Self {
                distinct: false,
                filter: None,
                strategy: Strategy::Invertible,
                ..self.clone()
            }),
            (Strategy::Multiset, _) => Upkeep::Whole,
        }
    }

    /// The values that the accumulators take from each row. One with an order comes as the `BYTES` of its sort key.
    ///
    /// Whatever ranks a value comes before it, so that packed inputs sort by rank.
    pub(crate) fn inputs(&self) -> Vec<(Expr, Option<SortOrder>)> {
        let recipe = self.built_in();
        let mut inputs = Vec::new();
        if self.follows_event_order() {
            for (key, order) in &self.order {
                // Packed values sort in the default order already.
                let order = if *order == SortOrder::default() { None } else { Some(*order) };
                inputs.push((key.clone(), order));
            }
        }
        let keys = inputs.len();
        let arguments = self.arguments.iter().take(recipe.map_or(usize::MAX, |recipe| recipe.inputs));
        inputs.extend(arguments.map(|argument| (argument.clone(), None)));
        if self.class() == Class::Selective {
            // In `ARG_MAX(value, key)` the key ranks the value.
            inputs[keys..].reverse();
        }
        inputs
    }

    /// Empty states for this call. The filter is the caller's to apply.
    pub(crate) fn accumulators(&self, functions: &Functions) -> Box<dyn Accumulators> {
        match functions.recipe(self) {
            Some(recipe) => (recipe.build)(self),
            None => Missing { name: self.function.0.clone(), width: self.arguments.len() }.accumulators(),
        }
    }

    /// The first constant of a kind among the arguments from number `from` on.
    pub(super) fn constant<'a, T>(&'a self, from: usize, read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        self.arguments.iter().skip(from).filter_map(Expr::as_literal).find_map(read)
    }

    fn with_live_inputs(&self, fold: impl Fold) -> Box<dyn Accumulators> {
        Multiset { fold, width: self.inputs().len(), distinct: self.distinct }.accumulators()
    }

    fn built_in(&self) -> Option<Recipe> {
        Functions::default().recipe(self)
    }

    /// That of a user's function shows in the strategy that its call began with.
    fn class(&self) -> Class {
        let declared = if self.strategy == Strategy::Invertible { Class::Invertible } else { Class::Holistic };
        self.built_in().map_or(declared, |recipe| recipe.class)
    }
}
