//! Running a plan once, on the caller's thread.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use super::constant::evaluate_all;
use super::guard::Guard;
use super::inline::inline;
use super::prepared::Schema;
use super::scan::{Reading, Scan};
use super::table::Table;
use super::tables::Tables;
use crate::expr::{Evaluator, Expr, Function, Functions};
use crate::plan::{Node, Plan, Planner, RelationId, Relations, optimize, with_stack_for};
use crate::render::{ChangeList, bytes_of};
use crate::runtime::{Diff, contain};
use crate::spill::Account;
use crate::sql::Catalog;
use crate::value::{Batch, DataType, Row, SortOrder, Value, Values};
use crate::{Error, ErrorKind, Result, render};

/// How many rows are unpacked for the stages at a time.
const BATCH_ROWS: usize = 1024;

/// What a query reads, and what may stop it.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) functions: &'a Functions,
    pub(super) tables: &'a Tables,
    pub(super) guard: &'a Guard,
    /// For results that are too large for memory.
    pub(super) account: &'a Account,
}

impl<'a> Context<'a> {
    pub(super) fn table(self, id: RelationId) -> Result<&'a Table> {
        self.catalog.check_readable(&[id])?;
        self.tables.get(id).ok_or_else(|| {
            let name = self.catalog.by_id(id).map_or("a dropped table", |entry| &entry.relation.name);
            Error::new(ErrorKind::Usage, format!("the rows of {name} are not kept"))
        })
    }
}

/// Drops the rows that cannot be in a result.
type Prune<'a> = &'a (dyn Fn(ChangeList) -> ChangeList + Sync);

/// Which of a plan's rows are needed. It may give more.
#[derive(Clone, Copy)]
pub(super) struct Needed<'a> {
    enough: usize,
    prune: Option<Prune<'a>>,
}

impl<'a> Needed<'a> {
    pub(super) fn first(enough: usize) -> Self {
        Self { enough, prune: None }
    }

    pub(super) fn left_by(prune: Prune<'a>) -> Self {
        Self { enough: usize::MAX, prune: Some(prune) }
    }
}

/// An optimised plan, in which each `Get` gives all the columns of the scan with its number.
pub(super) struct Execution {
    plan: Plan,
    depth: usize,
    reads_clock: bool,
    scans: Vec<Scan>,
}

impl Execution {
    pub(super) fn new(plan: Plan, schema: &Schema) -> Result<Self> {
        let Schema { catalog, inlined, .. } = schema;
        catalog.check_has(&plan.relations_read())?;
        let plan = if inlined.is_empty() { plan } else { inline(plan, inlined, catalog)? };
        let mut plan = optimize(plan, catalog, catalog.functions(), Default::default())?;
        let reads_clock = plan.descendants().flat_map(|plan| plan.node.expressions()).any(Expr::reads_clock);
        let mut scans = Vec::new();
        let depth = plan.depth();
        with_stack_for(depth, || extract_scans(&mut plan, schema, &mut scans))?;
        if scans.iter().any(Scan::reads_hidden_column) {
            let message = "a view that reads the ROWTIME of a table cannot show what the transaction has changed";
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("COMMIT first"));
        }
        Ok(Self { plan, depth, reads_clock, scans })
    }

    /// The table that is the whole answer, if there is one.
    pub(super) fn whole_table(&self) -> Option<RelationId> {
        let scan = &self.scans[scan_number(&self.plan)?];
        scan.is_whole_table().then_some(scan.relation)
    }

    /// Has its rows come in an order, if a table's key gives that. One that is NULL there may come too early.
    pub(super) fn follow(&mut self, order: &[(usize, SortOrder)]) -> bool {
        let mut order: Vec<_> = order.iter().map(|&(column, order)| (Some(column), order)).collect();
        let mut plan = &self.plan;
        loop {
            match &*plan.node {
                Node::Get { relation, .. } => return self.scans[*relation as usize].follow(&order),
                Node::Filter { input, .. } => plan = input,
                Node::Project { input, expressions } => {
                    for (column, _) in &mut order {
                        *column = column.and_then(|column| expressions[column].as_column());
                    }
                    plan = input;
                }
                _ => return false,
            }
        }
    }

    /// The plan's rows.
    pub(super) fn run(&self, context: Context<'_>, parameters: &[Value], needed: Needed<'_>) -> Result<ChangeList> {
        // The clock stands still for a query.
        let stopped = (self.reads_clock && context.functions.fixed_time().is_none())
            .then(|| context.functions.at(Some(context.functions.now())));
        let context = Context { functions: stopped.as_ref().unwrap_or(context.functions), ..context };
        with_stack_for(self.depth, || contain(|| self.run_here(context, parameters, needed))?)?
    }

    fn run_here(&self, context: Context<'_>, parameters: &[Value], needed: Needed<'_>) -> Result<ChangeList> {
        let mut run = Run { scans: Cow::Borrowed(&self.scans), context, parameters };
        if let Some(number) = scan_number(&self.plan)
            && let rows = run.read(number)?.first(needed.enough.min(BATCH_ROWS))
            && (rows.len() < BATCH_ROWS || rows.len() == needed.enough)
        {
            return Ok(rows.into());
        }
        let mut plan = self.plan.clone();
        plan.fill_parameters(parameters);
        run.narrow_joins(&plan)?;
        run.rows_of(&plan, needed)
    }
}

/// One run of an [`Execution`], which may narrow its scans further by what it finds.
pub(super) struct Run<'a> {
    pub(super) scans: Cow<'a, [Scan]>,
    context: Context<'a>,
    parameters: &'a [Value],
}

impl Run<'_> {
    fn read(&self, number: usize) -> Result<Reading<'_>> {
        let scan = &self.scans[number];
        scan.read(self.context.table(scan.relation)?, self.parameters, self.context.functions)
    }

    /// About how many rows each scan of a part of the plan reads.
    pub(super) fn estimates(&self, part: &Plan) -> Result<Vec<usize>> {
        let scans = part.relations_read().into_iter().map(|number| &self.scans[number as usize]);
        scans.map(|scan| Ok(scan.estimate(self.context.table(scan.relation)?))).collect()
    }

    /// The rows of a part of the plan, whose parameters have been filled in.
    pub(super) fn rows_of(&self, part: &Plan, needed: Needed<'_>) -> Result<ChangeList> {
        let functions = self.context.functions;
        let (source, stages) = Stage::peel(part, functions);
        match &*source.node {
            Node::Get { relation, .. } => {
                let mut rows = self.read(*relation as usize)?.into_rows();
                run_stages(&stages, &source.types(), &mut rows, needed, self.context)
            }
            Node::Values { rows } => {
                let mut rows = rows.iter().map(|row| (Row::from_values(row), 1));
                run_stages(&stages, &source.types(), &mut rows, needed, self.context)
            }
            _ => {
                let read = |number: RelationId| Ok((number, self.read(number as usize)?));
                let inputs = part.relations_read().into_iter().map(read).collect::<Result<_>>()?;
                run_dataflow(part, inputs, self.context)
            }
        }
    }
}

/// The scan that a plan is, if it is nothing more.
fn scan_number(plan: &Plan) -> Option<usize> {
    if let Node::Get { relation, .. } = *plan.node { Some(relation as usize) } else { None }
}

/// Turns each `Get` into a scan, which takes over what it can of the filters and projections above it.
fn extract_scans(plan: &mut Plan, schema: &Schema, scans: &mut Vec<Scan>) {
    for input in plan.inputs_mut() {
        extract_scans(input, schema, scans);
    }
    let number = match &mut *plan.node {
        Node::Get { relation, columns } => {
            scans.push(Scan::new(
                schema.catalog.relation(*relation),
                schema.indexed_keys(*relation),
                std::mem::take(columns),
            ));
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
    needed: Needed<'_>,
    context: Context<'_>,
) -> Result<ChangeList> {
    let mut output = ChangeList::default();
    let mut bytes = 0;
    let mut pruned_len = BATCH_ROWS;
    while output.len() < needed.enough {
        let (mut rows, mut copies): (Vec<Row>, Vec<Diff>) = input.take(BATCH_ROWS).unzip();
        if rows.is_empty() {
            break;
        }
        if !stages.is_empty() {
            let mut batch = Batch::unpack(types, &rows);
            for stage in stages {
                batch = stage.apply(&batch, &mut copies)?;
            }
            rows = batch.pack();
        }
        let rows: Vec<_> = rows.into_iter().zip(copies).collect();
        bytes += bytes_of(&rows);
        rows.into_iter().for_each(|row| output.push(row, context.account));
        if let Some(prune) = needed.prune
            && output.len() > 4 * pruned_len
        {
            output = prune(output);
            pruned_len = pruned_len.max(output.len());
            bytes = output.bytes();
        }
        context.guard.check(bytes)?;
    }
    Ok(output)
}

fn run_dataflow<'a>(
    plan: &Plan,
    inputs: BTreeMap<RelationId, Reading<'a>>,
    context: Context<'_>,
) -> Result<ChangeList> {
    // Each scan has one `Get`, so its rows can be given away.
    let inputs = RefCell::new(inputs);
    let take = |number: RelationId| -> Box<dyn Iterator<Item = _> + 'a> {
        Box::new(inputs.borrow_mut().remove(&number).into_iter().flat_map(Reading::into_rows))
    };
    let plan = Planner::pull_query(plan);
    let may_go_on = |bytes| context.guard.check(bytes);
    let (rows, problems) = render::evaluate(
        &plan,
        context.functions,
        render::Start::of_query(),
        &take,
        context.account.memory(),
        &may_go_on,
    )?;
    match problems.into_iter().min() {
        Some(problem) => Err(Error::new(ErrorKind::Expression, problem.message)),
        None => Ok(rows),
    }
}
