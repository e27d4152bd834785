//! The nodes behind an aggregate: combining before the exchange, and the machine that suits its window.

use std::sync::Arc;

use super::event::report_late;
use super::graph::NodeId;
use super::packet::{unwrap, wrap};
use super::table::Keys;
use super::{Accumulator, Data, Graph, Table};
use crate::operators::group::{Aggregator, Reduce};
use crate::operators::state::KeyMap;
use crate::operators::window::{FixedWindows, Lifetime, Sessions, Span};
use crate::operators::{Update, add_copies, map_containers};
use crate::runtime::Diff;

/// The window in a key of type `K`. Until it has joined a session, an event's window is its own instant.
pub(super) struct Windowing<K> {
    pub(super) lifetime: Lifetime,
    pub(super) session_gap: Option<i64>,
    pub(super) span: fn(&K) -> Span,
    pub(super) with_span: fn(K, Span) -> K,
}

/// Folds the rows of each key into one accumulator, as far as the steps that are told apart allow.
pub(super) fn combined<K: Data, V: Data, A: Accumulator<V>>(graph: &Graph, input: NodeId) -> NodeId {
    graph.add(&[input], false, move |site| {
        let context = site.context.clone();
        // Each key's entry has the position of its partial result.
        let mut groups = KeyMap::<K, ()>::default();
        map_containers(site.built[input].clone(), "Combine", move |packets| {
            let mut partials: Vec<Update<(K, (Diff, A))>> = Vec::new();
            let by_step = context.grain.is_steps();
            // A container is of one round, and a round here is one commit.
            for ((key, value), step, diff) in unwrap::<Update<(K, V)>>(packets) {
                let index = if by_step {
                    partials.push(((key, (0, A::default())), step, 1));
                    partials.len() - 1
                } else {
                    let hash = groups.hash(&key);
                    groups.find(hash, &key).unwrap_or_else(|| {
                        partials.push(((key.clone(), (0, A::default())), step, 1));
                        groups.insert(hash, key, ())
                    })
                };
                let (rows, accumulator) = &mut partials[index].0.1;
                *rows = add_copies(*rows, diff);
                accumulator.add(&value, diff);
            }
            groups.clear_for(groups.len());
            wrap(partials)
        })
    })
}

/// Adds the machine that keeps an aggregate current, in windows if there are any.
pub(super) fn reduce<K: Data, A: Aggregator<Output: Data>>(
    graph: &Graph,
    input: NodeId,
    windowing: Option<Arc<Windowing<K>>>,
    aggregator: impl Fn() -> A + Send + Sync + 'static,
) -> Table<'_, K, A::Output> {
    let Some(windowing) = windowing else {
        let node = graph.add(&[input], false, move |site| {
            site.run(site.read(input, |row: (K, A::Input), _| row), Reduce::new(aggregator()), |row, _| Some(row))
        });
        return Table::new(graph, node).having(Keys::Unique);
    };
    let node = match windowing.session_gap {
        Some(gap) => sessions(graph, input, windowing.clone(), gap, aggregator),
        None => fixed_windows(graph, input, windowing.clone(), aggregator),
    };
    if windowing.lifetime.emit_final {
        let grace = windowing.lifetime.grace.unwrap_or_default();
        graph.delay(node, grace.saturating_add(windowing.session_gap.unwrap_or_default()));
    }
    Table::new(graph, node).having(Keys::Unique)
}

fn fixed_windows<K: Data, A: Aggregator<Output: Data>>(
    graph: &Graph,
    input: NodeId,
    windowing: Arc<Windowing<K>>,
    aggregator: impl Fn() -> A + Send + Sync + 'static,
) -> NodeId {
    graph.add(&[input], false, move |site| {
        let span = windowing.span;
        let machine = FixedWindows::new(aggregator(), move |key: &K| span(key).end, windowing.lifetime.clone());
        site.run(site.read(input, |row: (K, A::Input), _| row), machine, |row, _| Some(row))
    })
}

fn sessions<K: Data, A: Aggregator<Output: Data>>(
    graph: &Graph,
    input: NodeId,
    windowing: Arc<Windowing<K>>,
    gap: i64,
    aggregator: impl Fn() -> A + Send + Sync + 'static,
) -> NodeId {
    graph.add(&[input], true, move |site| {
        let Windowing { span, with_span, .. } = *windowing;
        // The key loses its instant, so that all its events meet on one worker.
        let events = site.read(input, move |(key, value): (K, A::Input), _| {
            let instant = span(&key);
            (with_span(key, Span { start: 0, end: 0 }), (instant, value))
        });
        let rounds = site.context.rounds.clone();
        let late = move |key: &K, time, step, grace| {
            report_late(&rounds, &with_span(key.clone(), Span { start: time, end: time }), time, step, grace)
        };
        let machine = Sessions::new(aggregator(), gap, windowing.lifetime.clone(), site.context.grain.clone(), late);
        site.run(events, machine, move |((key, span), result), _| Some((with_span(key, span), result)))
    })
}
