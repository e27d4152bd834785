//! Finds a join's keys among the terms of its condition.

use std::ops::Range;

use crate::expr::Expr;
use crate::plan::optimize::predicates::{reads_only, terms_of};
use crate::plan::scalar::{
    all_of, as_equality, columns_in, equal, has_outer, is_free, needs_guard, only_if, renumbered, truth,
};
use crate::plan::{Join, JoinKey, JoinKind, JoinTiming};

/// The positions of the sides, in a pair of anything and among a join's inputs.
pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

/// The columns of the left and right sides, as the condition numbers them.
pub(super) fn sides(join: &Join) -> [Range<usize>; 2] {
    let width = join.left.width();
    [0..width, width..width + join.right.width()]
}

/// Removes the keys and the condition, and returns all that they demand. The left side has `width` columns.
pub(in crate::plan::optimize) fn take_terms(join: &mut Join, width: usize) -> Vec<Expr> {
    let mut terms = Vec::new();
    for key in join.keys.drain(..) {
        let right = renumbered(key.right, |column| column + width);
        terms.push(equal(key.left, right, key.nulls_match));
    }
    if let Some(condition) = join.condition.take() {
        terms.extend(terms_of(condition));
    }
    terms
}

/// Adds to the join's keys, and returns the terms that are left over.
pub(super) fn extract(join: &mut Join, terms: Vec<Expr>) -> Vec<Expr> {
    let sides = sides(join);
    let is_as_of = matches!(join.timing, JoinTiming::AsOf { .. });
    // A key is computed for rows that other keys would have kept from it, so one that needs a guard is a last resort.
    let has_plain_key =
        !join.keys.is_empty() || terms.iter().any(|term| !needs_guard(term) && as_key(term, &sides).is_some());
    // A term on one side alone is a key too: its value there, against true on the other side.
    let takes_flags = is_as_of || (join.kind != JoinKind::Inner && !matches!(join.timing, JoinTiming::Within(_)));
    // For each side, the terms so far that read only it, and those of them that become a key.
    let mut guards = [Vec::new(), Vec::new()];
    let mut flags = [Vec::new(), Vec::new()];
    let mut rest = Vec::new();
    for term in terms {
        if let Some(key) = as_key(&term, &sides)
            && (is_as_of || !has_plain_key || !needs_guard(&term))
        {
            let left = guarded(key.left, &guards[LEFT]);
            let right = guarded(key.right, &guards[RIGHT]);
            let key = JoinKey { left, right, nulls_match: key.nulls_match };
            if !join.keys.contains(&key) {
                join.keys.push(key);
            }
            continue;
        }
        if let Some(side) = sides.iter().position(|side| reads_only(&term, side))
            && is_fixed(&term)
        {
            let local = renumbered(term.clone(), |column| column - sides[side].start);
            guards[side].push(local.clone());
            if takes_flags && (is_as_of || is_free(&term)) {
                flags[side].push(local);
                continue;
            }
        }
        rest.push(term);
    }
    let [left_flag, right_flag] = flags.map(all_of);
    if let Some(left) = left_flag {
        join.keys.push(JoinKey { left, right: truth(true), nulls_match: false });
    }
    if let Some(right) = right_flag {
        join.keys.push(JoinKey { left: truth(true), right, nulls_match: false });
    }
    rest
}

/// Whether the term has one value for each pair of rows.
pub(super) fn is_fixed(term: &Expr) -> bool {
    !term.is_volatile() && !has_outer(term)
}

fn as_key(term: &Expr, [left, right]: &[Range<usize>; 2]) -> Option<JoinKey> {
    let (a, b, nulls_match) = as_equality(term)?;
    if !is_fixed(term) {
        return None;
    }
    let is_over = |expr: &Expr, side| !columns_in([expr]).is_empty() && reads_only(expr, side);
    let (a, b) = [(a, b), (b, a)].into_iter().find(|(a, b)| is_over(a, left) && is_over(b, right))?;
    Some(JoinKey { left: a.clone(), right: renumbered(b.clone(), |column| column - right.start), nulls_match })
}

/// A key that can fail is computed only for the rows that pass the terms before it.
fn guarded(key: Expr, guards: &[Expr]) -> Expr {
    match all_of(guards.to_vec()) {
        Some(guard) if key.can_fail() => only_if(guard, key),
        _ => key,
    }
}
