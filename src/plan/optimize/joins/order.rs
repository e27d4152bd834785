//! Orders a region's joins.
//!
//! A maintained join keeps both of its inputs, so an order costs the sum of its intermediate results. The order is
//! built greedily, always joining the two parts with the best link and then the smallest result. That joins small
//! tables to each other first, and the tables that refer to them last.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::estimate::{self, Estimate, FAN_OUT};
use super::keys::{self, is_fixed};
use super::region::{Region, Term};
use crate::expr::Expr;
use crate::plan::optimize::Context;
use crate::plan::optimize::predicates::filtered;
use crate::plan::scalar::{Columns, all_of, as_equality, is_free, needs_guard, renumbered, without_widening};
use crate::plan::{Join, JoinKind, JoinTiming, Node, Plan};

/// The longest chain of references between tables that makes a difference to their sizes.
const MAX_REFERENCE_CHAIN: usize = 6;

/// How many rows a table is taken to have if it refers to no other.
const BASE_ROWS: f64 = FAN_OUT * FAN_OUT;

/// Joins all the inputs. Returns the plan, and the position in it of each of the region's columns.
pub(super) fn join_all(mut region: Region, context: Context<'_>) -> (Plan, HashMap<usize, usize>) {
    let pending = std::mem::take(&mut region.terms).into_iter().map(|term| Pending::new(term, &region)).collect();
    let mut order = Order {
        parts: BTreeMap::new(),
        part_of: (0..region.inputs.len()).collect(),
        pending,
        is_lookup: region.is_lookup,
    };
    let estimates = order.estimates(&region, context);
    let inputs = region.inputs.into_iter().zip(region.columns).zip(estimates);
    for (input, ((plan, columns), estimate)) in inputs.enumerate() {
        let is_aggregate = |plan: &Plan| matches!(*plan.node, Node::Aggregate(_));
        let is_restless = context.rewrites.narrow_joins && plan.descendants().any(is_aggregate);
        order.parts.insert(input, Part { plan, columns: columns.collect(), estimate, is_restless });
    }
    loop {
        let (first_input, joined) = order.join_best_pair();
        if order.parts.is_empty() {
            return (joined.plan, positions(&joined.columns));
        }
        order.parts.insert(first_input, joined);
    }
}

fn positions(columns: &[usize]) -> HashMap<usize, usize> {
    columns.iter().enumerate().map(|(position, &column)| (column, position)).collect()
}

/// Some inputs, joined. A part is known by the first of them.
struct Part {
    plan: Plan,
    /// The region's number for each of the plan's columns.
    columns: Vec<usize>,
    estimate: Estimate,
    /// Whether it has an aggregate, whose every change each later join would pass on. It is joined as late as it can be.
    is_restless: bool,
}

/// A term that no join has applied yet.
struct Pending {
    term: Term,
    inputs: Vec<usize>,
    /// For each side of an equality, the inputs that it reads, and its column if it is one.
    sides: Option<[(Vec<usize>, Option<usize>); 2]>,
    is_free: bool,
    needs_guard: bool,
}

impl Pending {
    fn new(term: Term, region: &Region) -> Self {
        let expr = &term.expr;
        let side = |side: &Expr| (region.inputs_of(side), without_widening(side).as_column());
        let sides = match as_equality(expr) {
            Some((a, b, _)) if is_fixed(expr) => Some([side(a), side(b)]),
            _ => None,
        };
        Self { inputs: region.inputs_of(expr), sides, is_free: is_free(expr), needs_guard: needs_guard(expr), term }
    }
}

/// What ties two parts together, best first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    /// A key by which each row of one part meets at most one of the other.
    Reference,
    Key,
    KeyThatCanFail,
    Condition,
    #[default]
    Nothing,
}

/// All that the pending terms say about two parts.
#[derive(Default)]
struct Link {
    tie: Tie,
    /// The columns of each part that are keys of their join.
    equated: [Columns; 2],
}

/// Two parts that might be joined next.
struct Candidate {
    parts: (usize, usize),
    tie: Tie,
    is_restless: bool,
    estimate: Estimate,
}

struct Order {
    parts: BTreeMap<usize, Part>,
    /// The part that holds each input.
    part_of: Vec<usize>,
    pending: Vec<Pending>,
    is_lookup: bool,
}

impl Order {
    fn estimates(&self, region: &Region, context: Context<'_>) -> Vec<Estimate> {
        let key = |(plan, columns): (&Plan, &std::ops::Range<usize>)| -> Option<Columns> {
            let key = estimate::likely_key(plan, context.relations)?;
            Some(key.into_iter().map(|column| column + columns.start).collect())
        };
        let keys: Vec<Option<Columns>> = region.inputs.iter().zip(&region.columns).map(key).collect();

        let size = |input: &Plan| Some(input.most_rows(context.relations)?.rows.max(1) as f64);
        let known = if context.rewrites.use_sizes { region.inputs.iter().map(size).collect() } else { None };
        let sizes: Vec<f64> = known.unwrap_or_else(|| self.guessed_sizes(&keys));

        let estimate = |((plan, key), size): ((&Plan, &Option<Columns>), f64)| Estimate {
            rows: size * estimate::share_kept(plan),
            keys: key.iter().map(|key| (key.clone(), size)).collect(),
        };
        region.inputs.iter().zip(&keys).zip(sizes).map(estimate).collect()
    }

    /// A table that refers to another's key is taken to be the larger.
    fn guessed_sizes(&self, keys: &[Option<Columns>]) -> Vec<f64> {
        let is_key = |input: usize, columns: &Columns| keys[input].as_ref().is_some_and(|key| key.is_subset(columns));
        let has_one_row = |input: usize| is_key(input, &Columns::new());
        let mut sizes: Vec<f64> =
            (0..keys.len()).map(|input| if has_one_row(input) { 1.0 } else { BASE_ROWS }).collect();

        // Each pass carries sizes at least one reference further.
        let links = self.links();
        for _ in 0..MAX_REFERENCE_CHAIN {
            for (&(a, b), link) in &links {
                match (is_key(a, &link.equated[0]), is_key(b, &link.equated[1])) {
                    (false, true) => sizes[a] = sizes[a].max(sizes[b] * FAN_OUT),
                    (true, false) => sizes[b] = sizes[b].max(sizes[a] * FAN_OUT),
                    _ => {}
                }
            }
        }
        sizes
    }

    /// The one part that holds all these inputs.
    fn part_holding(&self, inputs: &[usize]) -> Option<usize> {
        let part = self.part_of[*inputs.first()?];
        inputs.iter().all(|&input| self.part_of[input] == part).then_some(part)
    }

    /// The parts of an equality's sides, if it can be a key between them.
    fn key_between(&self, pending: &Pending) -> Option<[(usize, Option<usize>); 2]> {
        let [(a, a_column), (b, b_column)] = pending.sides.as_ref()?;
        let mut sides = [(self.part_holding(a)?, *a_column), (self.part_holding(b)?, *b_column)];
        sides.sort_unstable();
        (sides[0].0 != sides[1].0).then_some(sides)
    }

    fn links(&self) -> BTreeMap<(usize, usize), Link> {
        let mut links: BTreeMap<(usize, usize), Link> = BTreeMap::new();
        for pending in &self.pending {
            let mut parts: Vec<usize> = pending.inputs.iter().map(|&input| self.part_of[input]).collect();
            parts.sort_unstable();
            parts.dedup();
            let [a, b] = parts[..] else { continue };
            let link = links.entry((a, b)).or_default();
            let tie = match self.key_between(pending) {
                Some(_) if pending.needs_guard => Tie::KeyThatCanFail,
                Some([(_, a_column), (_, b_column)]) => {
                    link.equated[0].extend(a_column);
                    link.equated[1].extend(b_column);
                    Tie::Key
                }
                None => Tie::Condition,
            };
            link.tie = link.tie.min(tie);
        }
        links
    }

    fn candidate(&self, (first, second): (usize, usize), link: &Link) -> Candidate {
        let (estimate, may_grow) = self.parts[&first].estimate.join(&self.parts[&second].estimate, &link.equated);
        let tie = if link.tie == Tie::Key && !may_grow { Tie::Reference } else { link.tie };
        let is_restless = self.parts[&first].is_restless || self.parts[&second].is_restless;
        Candidate { parts: (first, second), tie, is_restless, estimate }
    }

    fn best_pair(&self) -> Candidate {
        // The tables of lookups are not joined to each other: that would keep more state and save no work.
        let links = self.links().into_iter().filter(|((first, _), _)| !self.is_lookup || *first == 0);
        let candidates = links.map(|(parts, link)| self.candidate(parts, &link));
        let rank = |candidate: &Candidate| (candidate.tie, candidate.is_restless);
        let best = candidates.min_by(|a, b| rank(a).cmp(&rank(b)).then(a.estimate.rows.total_cmp(&b.estimate.rows)));
        best.unwrap_or_else(|| self.candidate(self.smallest_pair(), &Link::default()))
    }

    /// The two parts with the smallest cross product. The stream of a lookup must be one of them.
    fn smallest_pair(&self) -> (usize, usize) {
        let size = |part: usize| if self.is_lookup && part == 0 { 0.0 } else { self.parts[&part].estimate.rows };
        let mut parts: Vec<usize> = self.parts.keys().copied().collect();
        parts.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
        (parts[0].min(parts[1]), parts[0].max(parts[1]))
    }

    /// Removes two parts, and returns their join.
    fn join_best_pair(&mut self) -> (usize, Part) {
        let Candidate { parts: (first, second), tie, is_restless, estimate } = self.best_pair();
        let terms = self.take_terms((first, second), tie);
        for part in &mut self.part_of {
            if *part == second {
                *part = first;
            }
        }
        let [left, right] = [first, second].map(|part| self.parts.remove(&part).expect("a link joins two parts"));
        let columns = [left.columns, right.columns].concat();
        let positions = positions(&columns);
        let terms = terms.into_iter().map(|term| renumbered(term, |column| positions[&column])).collect();
        let timing = if self.is_lookup { JoinTiming::Lookup } else { JoinTiming::Always };
        let mut join = Join {
            left: left.plan,
            right: right.plan,
            kind: JoinKind::Inner,
            keys: Vec::new(),
            condition: None,
            timing,
        };
        let (condition, above) = keys::extract(&mut join, terms).into_iter().partition(is_free);
        join.condition = all_of(condition);
        (first, Part { plan: filtered(Plan::new(Node::Join(join)), above), columns, estimate, is_restless })
    }

    /// The terms that the join of two parts applies. One that can fail waits until it would see no more rows than it
    /// does in the query, unless the join needs it as a key or as a key's guard.
    fn take_terms(&mut self, (first, second): (usize, usize), tie: Tie) -> Vec<Expr> {
        let is_joined = |input: usize| [first, second].contains(&self.part_of[input]);
        let mut terms = Vec::new();
        let mut classes_taken = HashSet::new();
        let mut waiting = Vec::new();
        for pending in std::mem::take(&mut self.pending) {
            let is_needed = (tie == Tie::KeyThatCanFail && is_fixed(&pending.term.expr))
                || (!pending.needs_guard && self.key_between(&pending).is_some());
            let is_due = pending.is_free || is_needed || pending.term.scope.clone().all(is_joined);
            if !is_due || !pending.inputs.iter().copied().all(is_joined) {
                waiting.push(pending);
            } else if pending.term.class.is_none_or(|class| classes_taken.insert(class)) {
                terms.push(pending.term.expr);
            }
        }
        self.pending = waiting;
        terms
    }
}
