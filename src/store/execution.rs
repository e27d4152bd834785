//! Running a plan once, on the caller's thread.

use std::cell::RefCell;

use super::constant::evaluate_all;
use super::scan::Scan;
use super::{Guard, Snapshot};
use crate::expr::{Evaluator, Expr, Function, Functions};
use crate::plan::{Node, Plan, RelationId, Relations, optimize, with_stack_for};
use crate::runtime::Diff;
use crate::sql::Catalog;
use crate::value::{Batch, DataType, Row, Value, Values};
use crate::{Error, ErrorKind, Result, render};

const BATCH_ROWS: usize = 1024;

/// An optimised plan, in which each `Get` gives all the columns of the scan with its number.
pub(super) struct Execution {
    plan: Plan,
    depth: usize,
    scans: Vec<Scan>,
}

impl Execution {
    pub(super) fn new(plan: Plan, catalog: &Catalog) -> Result<Self> {
        catalog.check_has(&plan.relations_read())?;
        let mut plan = optimize(plan, catalog, catalog.functions(), Default::default())?;
        let mut scans = Vec::new();
        let depth = plan.depth();
        with_stack_for(depth, || extract_scans(&mut plan, catalog, &mut scans))?;
        Ok(Self { plan, depth, scans })
    }

    /// The table that is the whole answer, if there is one.
    pub(super) fn whole_table(&self) -> Option<RelationId> {
        let scan = &self.scans[scan_number(&self.plan)?];
        scan.is_whole_table().then_some(scan.relation)
    }

    /// The plan's rows. It may stop early once it has `enough`.
    pub(super) fn run(&self, snapshot: &Snapshot, parameters: &[Value], enough: usize) -> Result<Vec<(Row, Diff)>> {
        with_stack_for(self.depth, || self.run_here(snapshot, parameters, enough))?
    }

    fn run_here(&self, snapshot: &Snapshot, parameters: &[Value], enough: usize) -> Result<Vec<(Row, Diff)>> {
        let (functions, guard) = (snapshot.functions(), &snapshot.guard);
        let read = |number: usize| {
            let scan = &self.scans[number];
            scan.read(snapshot.table(scan.relation)?, parameters, functions)
        };
        if let Some(number) = scan_number(&self.plan) {
            let scan = &self.scans[number];
            return scan.gather(snapshot.table(scan.relation)?, parameters, functions, enough);
        }
        let mut plan = self.plan.clone();
        plan.fill_parameters(parameters);
        let (source, stages) = Stage::peel(&plan, functions);
        let run_stages =
            |input: &mut dyn Iterator<Item = _>| run_stages(&stages, &source.types(), input, enough, guard);
        match &*source.node {
            Node::Get { relation, .. } => run_stages(&mut read(*relation as usize)?),
            Node::Values { rows } => run_stages(&mut rows.iter().map(|row| (Row::from_values(row), 1))),
            _ => {
                let inputs = (0..self.scans.len()).map(|number| Ok(read(number)?.collect()));
                run_dataflow(&plan, functions, inputs.collect::<Result<_>>()?, guard)
            }
        }
    }
}

fn scan_number(plan: &Plan) -> Option<usize> {
    if let Node::Get { relation, .. } = *plan.node { Some(relation as usize) } else { None }
}

/// Turns each `Get` into a scan, which takes over what it can of the filters and projections above it.
fn extract_scans(plan: &mut Plan, catalog: &Catalog, scans: &mut Vec<Scan>) {
    for input in plan.inputs_mut() {
        extract_scans(input, catalog, scans);
    }
    let number = match &mut *plan.node {
        Node::Get { relation, columns } => {
            scans.push(Scan::new(catalog.relation(*relation), std::mem::take(columns)));
            scans.len() - 1
        }
        Node::Filter { input, predicate } => {
            let Some(number) = scan_number(input) else { return };
            let mut conditions: Vec<Expr> = predicate.conjuncts().into_iter().cloned().collect();
            scans[number].narrow(&mut conditions);
            if !conditions.is_empty() {
                *predicate = Expr::call(Function::And, conditions, DataType::Boolean);
                return;
            }
            number
        }
        Node::Project { input, expressions } => {
            let columns: Option<Vec<usize>> = expressions.iter().map(Expr::as_column).collect();
            let (Some(number), Some(columns)) = (scan_number(input), columns) else { return };
            scans[number].project(&columns);
            number
        }
        _ => return,
    };
    *plan.node = Node::Get { relation: number as RelationId, columns: (0..plan.columns.len()).collect() };
}

/// An operator that needs no dataflow, because it looks at one row at a time.
enum Stage {
    Filter(Evaluator),
    Project(Vec<Evaluator>),
}

impl Stage {
    /// The stages at the top of a plan, lowest first, and what is under them.
    fn peel<'a>(mut plan: &'a Plan, functions: &Functions) -> (&'a Plan, Vec<Self>) {
        let evaluator = |expr| Evaluator::new(expr, functions);
        let mut stages = Vec::new();
        loop {
            let (input, stage) = match &*plan.node {
                Node::Filter { input, predicate } => (input, Self::Filter(evaluator(predicate))),
                Node::Project { input, expressions } => {
                    (input, Self::Project(expressions.iter().map(evaluator).collect()))
                }
                _ => return (plan, stages),
            };
            stages.insert(0, stage);
            plan = input;
        }
    }

    fn apply(&self, batch: &Batch, copies: &mut Vec<Diff>) -> Result<Batch> {
        match self {
            Self::Project(evaluators) => {
                let columns = evaluators.iter().map(|evaluator| evaluate_all(evaluator, batch));
                Ok(Batch::new(columns.collect::<Result<_>>()?, batch.len()))
            }
            Self::Filter(evaluator) => {
                let truths = evaluate_all(evaluator, batch)?;
                let passes =
                    |row: usize| matches!(truths.values(), Values::Boolean(all) if all[row] && !truths.is_null(row));
                let kept: Vec<u32> = (0..batch.len() as u32).filter(|&row| passes(row as usize)).collect();
                *copies = kept.iter().map(|&row| copies[row as usize]).collect();
                Ok(batch.take(&kept))
            }
        }
    }
}

fn run_stages(
    stages: &[Stage],
    types: &[DataType],
    input: &mut dyn Iterator<Item = (Row, Diff)>,
    enough: usize,
    guard: &Guard,
) -> Result<Vec<(Row, Diff)>> {
    let (mut output, mut bytes) = (Vec::new(), 0);
    while output.len() < enough {
        let (rows, mut copies): (Vec<Row>, Vec<Diff>) = input.take(BATCH_ROWS).unzip();
        if rows.is_empty() {
            break;
        }
        let batch =
            stages.iter().try_fold(Batch::unpack(types, &rows), |batch, stage| stage.apply(&batch, &mut copies))?;
        let rows = batch.pack();
        bytes += rows.iter().map(|row| size_of::<(Row, Diff)>() + row.heap_bytes()).sum::<usize>();
        guard.check(bytes)?;
        output.extend(rows.into_iter().zip(copies));
    }
    Ok(output)
}

fn run_dataflow(
    plan: &Plan,
    functions: &Functions,
    inputs: Vec<Vec<(Row, Diff)>>,
    guard: &Guard,
) -> Result<Vec<(Row, Diff)>> {
    // Each scan has one `Get`, so its rows can be given away.
    let inputs = RefCell::new(inputs);
    let take = |number: RelationId| std::mem::take(&mut inputs.borrow_mut()[number as usize]);
    let (rows, problems) = render::evaluate(plan, functions, &take, &|bytes| guard.check(bytes))?;
    problems.into_iter().min().map_or(Ok(rows), |problem| Err(Error::new(ErrorKind::Expression, problem.message)))
}
