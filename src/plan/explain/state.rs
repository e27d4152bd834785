//! How each operator runs, what it keeps and why, and whether that ever stops growing.

use super::columns::Columns;
use crate::expr::{AggregateCall, Strategy};
use crate::plan::PhysicalPlan;
use crate::plan::physical::{
    Aggregate, InputProperties, Join, JoinMachine, Operator, OperatorKind, SpreadMachine, TopN,
};

const PILES_UP: &str = "events are never removed from its input";

/// The lines under an operator's title.
pub(super) fn notes(plan: &PhysicalPlan, operator: &Operator, columns: &Columns) -> Vec<String> {
    let input = &operator.input_properties;
    let mut notes = match &operator.kind {
        OperatorKind::Aggregate(aggregate) => aggregate_notes(aggregate, input, columns),
        OperatorKind::Join(join) => join_notes(plan, operator, join),
        OperatorKind::TopN(top) => top_notes(top, input),
        OperatorKind::Over(over) => {
            let calls = &columns.definitions[columns.definitions.len() - over.calls.len()..];
            [calls.to_vec(), keeps("every row, in order", input.grows)].concat()
        }
        OperatorKind::Distinct | OperatorKind::SetOperation { .. } => {
            keeps("a count for each distinct row", input.grows)
        }
        OperatorKind::Recursive { .. } => keeps("every row that it derives", input.grows),
        OperatorKind::Clock(test) if test.expires() => keeps("each row until the clock has passed it", false),
        OperatorKind::Clock(_) => keeps("every row, in order", plan.input(operator, 0).is_stream),
        OperatorKind::Upsert { .. } => keeps("each key's row", false),
        OperatorKind::CountCopies { .. } => keeps("a count for each distinct row", false),
        OperatorKind::Unique { .. } => keeps("those values of each row, on one worker", false),
        OperatorKind::History => keeps("every event, for a restart or a new definition", true),
        _ => return Vec::new(),
    };
    // For a stream, a source or a history that goes without saying.
    let could_combine_steps = !operator.is_stream && !operator.is_iterated && !always_keeps_steps(&operator.kind);
    if operator.by_step && could_combine_steps {
        notes.push("gives each step's changes, because a stream reads them".to_owned());
    }
    for saved in plan.saved_by(operator) {
        notes.push(format!("saved as state {}: {}", saved.id, saved.fingerprint));
    }
    notes
}

fn always_keeps_steps(kind: &OperatorKind) -> bool {
    matches!(kind, OperatorKind::Upsert { .. } | OperatorKind::CountCopies { .. } | OperatorKind::History)
}

fn keeps(what: &str, grows: bool) -> Vec<String> {
    let mut notes = vec![format!("keeps {what}")];
    if grows {
        notes.push(unbounded(PILES_UP, ""));
    }
    notes
}

fn unbounded(why: &str, cure: &str) -> String {
    format!("UNBOUNDED: {why}, so its state grows without bound{cure}")
}

fn aggregate_notes(aggregate: &Aggregate, input: &InputProperties, columns: &Columns) -> Vec<String> {
    let first_call = columns.shown.len() - aggregate.calls.len();
    let mut notes = Vec::new();
    for (call, definition) in aggregate.calls.iter().zip(&columns.definitions[first_call..]) {
        notes.push(format!("{definition}: {}, keeps {}", call.strategy, call_state(call, input)));
    }

    let name = |call: &usize| columns.shown[first_call + call].name.as_str();
    if let Some(stage) = &aggregate.direct {
        let how = if stage.folds { "folds each commit's rows before the exchange" } else { "exchanges every row" };
        let calls: Vec<&str> = stage.calls.iter().map(name).collect();
        let subject = if calls.is_empty() { "the groups".to_owned() } else { calls.join(", ") };
        notes.push(format!("stage for {subject}: {how}"));
    }
    for stage in &aggregate.spread {
        let values = match stage.machine {
            SpreadMachine::DistinctValues(_) => "distinct values",
            SpreadMachine::LiveValues(_) => "live values",
        };
        notes.push(format!("stage for {}: spreads the {values} over all workers", name(&stage.call)));
    }

    match aggregate.machine.windowing().map(|windowing| (windowing.window.grace, windowing.window.retention)) {
        Some((None, None)) => {
            notes.push(unbounded("no window closes before the input ends", "; add a GRACE PERIOD and a RETENTION"));
        }
        Some((Some(_), None)) => {
            notes.push("a closed window keeps only its row; a RETENTION would delete that too".to_owned());
        }
        None if input.grows => notes.push(unbounded(PILES_UP, "; add a WINDOW")),
        _ => {}
    }
    notes
}

fn call_state(call: &AggregateCall, input: &InputProperties) -> String {
    match call.strategy {
        Strategy::Invertible => "one accumulator for each group".to_owned(),
        Strategy::AppendOnly => "only its result for each group, as nothing is retracted".to_owned(),
        Strategy::Multiset => {
            let is_forced = call.cheapest_strategy(input.retracted_by.is_none()) != Strategy::Multiset;
            let could_forget = call.cheapest_strategy(true) == Strategy::AppendOnly;
            let reason = match &input.retracted_by {
                _ if is_forced => "the view asks for that".to_owned(),
                Some(retractor) if could_forget => format!("{retractor} retracts rows"),
                _ => "its result depends on them all".to_owned(),
            };
            format!("every live value, because {reason}")
        }
    }
}

fn top_notes(top: &TopN, input: &InputProperties) -> Vec<String> {
    if top.strategy == Strategy::AppendOnly {
        return vec![format!("{}, keeps only the top rows, as nothing is retracted", top.strategy)];
    }
    let reason = match &input.retracted_by {
        Some(retractor) => format!("{retractor} retracts rows"),
        None if top.limit.is_none() => "there is no limit".to_owned(),
        None => "the view asks for that".to_owned(),
    };
    let mut notes = vec![format!("{}, keeps every live row, because {reason}", top.strategy)];
    if input.grows {
        notes.push(unbounded(PILES_UP, ""));
    }
    notes
}

fn join_notes(plan: &PhysicalPlan, operator: &Operator, join: &Join) -> Vec<String> {
    let machine = match join.machine {
        JoinMachine::Hash if join.indexed == Some(0) => {
            "looks rows up in the left table's index, and keeps the right input"
        }
        JoinMachine::Hash if join.indexed.is_some() => {
            "looks rows up in the right table's index, and keeps the left input"
        }
        JoinMachine::Lookup if join.indexed.is_some() => "looks rows up in the table's index, and keeps nothing",
        JoinMachine::Hash => "hash join, keeps both inputs",
        JoinMachine::Extreme => "keeps the left rows in order, and revises those that the right's extreme passes",
        JoinMachine::Conditional if !join.bounds.is_empty() => "range join, keeps both inputs in order",
        JoinMachine::Conditional => "conditional hash join, keeps both inputs and each row's count of matches",
        JoinMachine::Iterated => "differential's join, keeps both inputs at every iteration",
        JoinMachine::Lookup if !join.bounds.is_empty() => "keeps the table in order, and no events",
        JoinMachine::Lookup => "keeps the table, and no events",
        JoinMachine::Interval(_) => "keeps events until they expire",
        JoinMachine::AsOf { .. } => "keeps both inputs",
    };
    let mut notes = vec![machine.to_owned()];
    if join.pair_condition.is_some() && join.machine != JoinMachine::Extreme {
        notes.push("tests its condition on each pair".to_owned());
    } else if join.filter.is_some() {
        notes.push("filters the pairs by its condition afterwards".to_owned());
    }

    if let Some(small) = join.broadcast {
        let [small, large] = if small == 0 { ["left", "right"] } else { ["right", "left"] };
        notes.push(format!("every worker gets all of the {small} input, and an even share of the {large}"));
    }
    if operator.input_properties.is_quadratic {
        notes.push(
            "QUADRATIC: no equality or inequality narrows it, so each row meets all of the other side".to_owned(),
        );
    }

    let grows = operator.input_properties.grows;
    let joins_streams = plan.input(operator, 0).is_stream && plan.input(operator, 1).is_stream;
    match &join.machine {
        JoinMachine::Lookup if grows => notes.push(unbounded("its table grows with every event or window", "")),
        JoinMachine::Interval(interval) if interval.grace.is_none() => {
            notes.push(unbounded("no event expires before the input ends", "; add a GRACE PERIOD"));
        }
        JoinMachine::Lookup | JoinMachine::Interval(_) => {}
        JoinMachine::Hash | JoinMachine::Conditional if joins_streams => {
            notes.push(unbounded("any event may match a later one", "; add WITHIN and a GRACE PERIOD"));
        }
        _ if grows => notes.push(unbounded(PILES_UP, "")),
        _ => {}
    }
    notes
}
