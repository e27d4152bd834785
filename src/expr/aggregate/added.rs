//! Folds for the aggregates that users add.

use std::sync::Arc;

use super::Fold;
use super::fold::merge_counted;
use super::recipe::Recipe;
use super::sorted::Sorted;
use crate::expr::convert::conform;
use crate::expr::{AggregateCall, InvertibleAggregate, Outcome};
use crate::operators::Size;
use crate::runtime::Diff;
use crate::value::{DataType, Row, RowReader, RowWriter, Value};

pub(in crate::expr) fn invertible_recipe(aggregate: impl InvertibleAggregate) -> Recipe {
    let aggregate = Arc::new(aggregate);
    Recipe::invertible(move |call| Invertible { aggregate: aggregate.clone(), types: Types::of(call) })
}

pub(in crate::expr) fn multiset_recipe(
    compute: impl Fn(&[(Vec<Value>, i64)]) -> Outcome<Value> + Send + Sync + 'static,
) -> Recipe {
    let compute = Arc::new(compute);
    Recipe::holistic(move |call| Recomputed { compute: compute.clone(), types: Types::of(call) })
}

struct Types {
    parameters: Vec<DataType>,
    result: DataType,
}

impl Types {
    fn of(call: &AggregateCall) -> Self {
        let parameters = call.arguments.iter().map(|argument| argument.data_type.clone()).collect();
        Self { parameters, result: call.data_type.clone() }
    }

    fn write(&self, result: Outcome<Value>, writer: &mut RowWriter) -> Outcome<()> {
        writer.value(&conform(result?, &self.result)?);
        Ok(())
    }
}

struct Invertible<A> {
    aggregate: Arc<A>,
    types: Types,
}

/// A state that could not be saved or read back has lost rows for good, so from then on it only gives that error.
struct Fallible<S>(Outcome<S>);

impl<S: Default> Default for Fallible<S> {
    fn default() -> Self {
        Self(Ok(S::default()))
    }
}

impl<A: InvertibleAggregate> Fold for Invertible<A> {
    type State = Fallible<A::State>;

    fn add(&self, state: &mut Self::State, inputs: &mut RowReader<'_>, diff: Diff) {
        let arguments: Vec<_> = self.types.parameters.iter().map(|data_type| inputs.value(data_type)).collect();
        if let Ok(state) = &mut state.0 {
            self.aggregate.add(state, &arguments, diff);
        }
    }

    fn save(&self, state: &Self::State, writer: &mut RowWriter) {
        // A state that cannot be saved is saved as that error.
        let bytes =
            bincode::serialize(&state.0).or_else(|why| bincode::serialize(&Outcome::<()>::Err(why.to_string())));
        writer.value(&Value::Bytes(bytes.unwrap_or_default()));
    }

    fn merge(&self, state: &mut Self::State, saved: &mut RowReader<'_>) {
        let Value::Bytes(bytes) = saved.value(&DataType::Bytes) else { return };
        let other = bincode::deserialize(&bytes).unwrap_or_else(|why| Err(format!("cannot read a saved state: {why}")));
        match (&mut state.0, other) {
            (Ok(state), Ok(other)) => self.aggregate.merge(state, other),
            (Ok(_), Err(why)) => state.0 = Err(why),
            (Err(_), _) => {}
        }
    }

    fn result(&self, state: &mut Self::State, writer: &mut RowWriter) -> Outcome<()> {
        self.types.write(self.aggregate.result(state.0.as_ref()?), writer)
    }
}

struct Recomputed<F> {
    compute: Arc<F>,
    types: Types,
}

impl<F: Fn(&[(Vec<Value>, i64)]) -> Outcome<Value> + 'static> Fold for Recomputed<F> {
    type State = Sorted;

    fn add(&self, rows: &mut Sorted, inputs: &mut RowReader<'_>, diff: Diff) {
        rows.update(Row::from_bytes(inputs.packed_values(self.types.parameters.len())), diff);
    }

    fn save(&self, rows: &Sorted, writer: &mut RowWriter) {
        rows.save(writer);
    }

    fn merge(&self, rows: &mut Sorted, saved: &mut RowReader<'_>) {
        merge_counted(self, rows, saved);
    }

    fn result(&self, rows: &mut Sorted, writer: &mut RowWriter) -> Outcome<()> {
        let rows: Vec<_> = rows.iter().map(|(row, copies)| (row.values(&self.types.parameters), copies)).collect();
        self.types.write((self.compute)(&rows), writer)
    }

    fn size(&self, rows: &Sorted) -> Size {
        rows.size()
    }
}
