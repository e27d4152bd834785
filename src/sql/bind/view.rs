//! Views: their kinds, keys, event times and topic records.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::output::Output;
use super::set_operation::cast_columns;
use super::{Binder, Purpose, text_if_untyped};
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::plan::{ChangeTime, Changelog, Definition, Node, Plan, Relation, RelationId, RelationKind, event_columns};
use crate::sql::syntax::{Span, ast};
use crate::sql::{Entry, Properties, TopicLayout};
use crate::value::{DataType, same_name};

const DELETED: &str = "__deleted";

impl<'a> Binder<'a> {
    /// The view, after its sorted part if it has one.
    pub(super) fn view(&mut self, create: &'a ast::Create, query: &'a ast::Query) -> Result<Vec<Entry>> {
        let typed = create.columns.iter().filter(|column| column.data_type.is_some()).map(|column| &column.name);
        if let Some(column) = typed.chain(&create.key).next() {
            return Err(self.invalid(column.span, "a view's types and key come from its query"));
        }
        let constrains_column = create.columns.iter().any(|column| column.not_null || column.default.is_some());
        if constrains_column || !create.checks.is_empty() || !create.unique.is_empty() {
            return Err(self.unsupported(create.name.span, "a constraint on a view"));
        }
        self.purpose = if create.kind == Some(RelationKind::Stream) { Purpose::Stream } else { Purpose::View };
        let properties = self.properties(&create.options, true)?;
        let names: Vec<ast::Name> = create.columns.iter().map(|column| column.name.clone()).collect();
        let output = self.sorted_query(query)?;
        let output = self.limited(output, query)?;
        let mut output = self.renamed(output, &names)?;
        self.check_distinct_names(output.columns().iter().map(|field| (field.name.as_str(), create.name.span)))?;

        let is_table = !output.plan.is_stream() && create.kind != Some(RelationKind::Stream);
        let shows_order = output.order.iter().all(|&(column, _)| column < output.visible);
        let order = if is_table && shows_order { output.order.clone() } else { Vec::new() };
        let mut entries = Vec::new();
        if is_table && !shows_order && query.limit.is_some() && !self.options.is_format_1 {
            entries.push(self.split_off_sorted_part(&create.name, &mut output, &properties)?);
        }

        let output = output.unsorted();
        let mut output = match create.kind {
            Some(RelationKind::Table) => output.into_table(),
            Some(RelationKind::Stream) if !output.plan.is_stream() => self.changelog(output, query.span)?,
            _ => output,
        };
        if let Some((column, span)) =
            self.time_column(&properties, &create.options, output.columns(), &output.synonyms)?
            && output.plan.is_stream()
        {
            output.plan = self.at(span, self.retimed(output.plan, output.visible, column, &properties))?;
        }
        let mut view = self.view_entry(create.name.text.clone(), output, properties)?;
        view.order = order;
        if let Some(part) = entries.first() {
            view.sorted_part = Some(part.relation.id);
            Arc::make_mut(&mut view.relation).renumber(part.relation.id + 1);
        }
        entries.push(view);
        Ok(entries)
    }

    /// Makes a top-N view that is sorted by more than it shows read another, which has those columns too.
    fn split_off_sorted_part(&self, name: &ast::Name, output: &mut Output, properties: &Properties) -> Result<Entry> {
        let shown_key = self.table_key(&output.clone().unsorted());
        let whole = Output::new(output.plan.clone(), output.plan.width());
        let part = self.view_entry(format!("{name}$sorted"), whole, properties.clone())?;
        output.plan = Plan::get(&part.relation);
        output.group_key = shown_key;
        Ok(Entry { order: output.order.clone(), is_part: true, ..part })
    }

    pub(super) fn view_entry(&self, name: String, output: Output, properties: Properties) -> Result<Entry> {
        self.check_repeatable(&output.plan)?;
        self.query_entry(name, output, properties)
    }

    /// For a plan that may be run just once.
    pub(super) fn query_entry(&self, name: String, output: Output, mut properties: Properties) -> Result<Entry> {
        let key = if output.plan.is_stream() {
            output.topic_key.clone().filter(|key| !key.is_empty())
        } else {
            self.table_key(&output)
        };
        let topic = output.topic_layout(key.as_deref());
        let Output { plan, visible, last_instant, synonyms, .. } = output;

        let types: Vec<DataType> = plan.types().into_iter().map(text_if_untyped).collect();
        let plan = cast_columns(plan, &types)?;
        let mut columns = plan.columns[..visible].to_vec();
        if plan.is_stream() {
            columns.extend(event_columns());
        }
        let plan = plan.named(columns.iter().map(|column| &column.name));

        let reads = plan.relations_read();
        properties.resolve_formats(self.first_read.map(|entry| &entry.properties));
        let may_repeat =
            |key: &Vec<usize>| self.catalog.check_has(&reads).is_ok() && plan.may_repeat(key, self.catalog);
        let id = self.catalog.environment.next_id;
        let relation = Relation {
            id,
            lineage: id,
            origin: id,
            // A view that format 1 stored keeps the plans of those that read it.
            key_may_repeat: !plan.is_stream() && !self.options.is_format_1 && key.as_ref().is_some_and(may_repeat),
            name,
            kind: plan.kind,
            columns,
            visible,
            key,
            definition: Definition::View(plan),
        };
        Ok(Entry { topic, reads, last_instant, synonyms, ..self.entry_of(relation, properties) })
    }

    fn table_key(&self, output: &Output) -> Option<Vec<usize>> {
        // A view's own part is not in the catalog yet.
        let is_known = || self.catalog.check_has(&output.plan.relations_read()).is_ok();
        output.group_key.clone().or_else(|| if is_known() { output.plan.key(self.catalog) } else { None })
    }

    /// A row of a table is computed again when it is retracted, and must come out the same.
    fn check_repeatable(&self, plan: &Plan) -> Result<()> {
        let mut repeated = plan.descendants().filter(|plan| !plan.runs_once()).flat_map(|plan| plan.node.expressions());
        if repeated.any(Expr::is_random) {
            let error = self.unsupported(self.span, "a random function in a view over a table");
            return Err(error.with_hint("call it on a stream, or in a pull query on the view"));
        }
        Ok(())
    }

    fn changelog(&self, table: Output, span: Span) -> Result<Output> {
        let Some(key) = self.table_key(&table) else {
            let error = self.invalid(span, "a stream over a table is its changelog, and this table has no key");
            let hint = "select its primary key, or its grouping columns and window; or use CREATE TABLE";
            return Err(error.with_hint(hint));
        };
        if table.columns().iter().any(|column| same_name(&column.name, DELETED)) {
            let error = self.error(ErrorKind::AlreadyExists, span, "a changelog adds the column __deleted");
            return Err(error.with_hint("give the selected one another name"));
        }
        let time = match table.last_instant {
            Some((end, offset)) => {
                ChangeTime::Row(Expr::operator(Function::Add, vec![table.plan.column(end), Expr::integer(offset)])?)
            }
            None => ChangeTime::Step(self.sources_of(&table.plan)),
        };
        let topic_key = Some(table.topic_layout(Some(&key)).key);
        let plan = Plan::new(Node::Changelog(Changelog { input: table.plan, key, time }));
        Ok(Output { topic_key, synonyms: table.synonyms, ..Output::new(plan, table.visible + 1) })
    }

    /// The sources whose records can change a plan's rows.
    fn sources_of(&self, plan: &Plan) -> Vec<RelationId> {
        let reached: BTreeSet<RelationId> = self.catalog.upstream(plan.relations_read());
        let entries = reached.into_iter().filter_map(|id| self.catalog.by_id(id));
        entries.filter(|entry| entry.is_source()).map(|source| source.relation.origin).collect()
    }

    /// Takes a stream's `ROWTIME` from one of its columns.
    pub(super) fn retimed(&self, plan: Plan, visible: usize, column: usize, properties: &Properties) -> Result<Plan> {
        let time = match (plan.column(column), properties.text("TIMESTAMP_FORMAT")) {
            (text @ Expr { data_type: DataType::Varchar, .. }, Some(format)) => {
                self.functions.built_in().call("STRINGTOTIMESTAMP", vec![text, Expr::text(format)])?
            }
            (number, _) if number.data_type.is_integer() => number.cast(&DataType::BigInt)?,
            (other, _) => self.functions.dialect().cast(other, &DataType::TimestampTz)?.cast(&DataType::BigInt)?,
        };
        let mut columns: Vec<Expr> = (0..plan.width()).map(|column| plan.column(column)).collect();
        columns[visible] = time;
        Ok(plan.project(columns))
    }
}

impl Output {
    fn topic_layout(&self, key: Option<&[usize]>) -> TopicLayout {
        let window = if self.plan.is_stream() { None } else { self.window };
        let mut key = self.topic_key.as_deref().or(key).unwrap_or_default().to_vec();
        // A record's key holds the window apart from its columns.
        if let Some((start, end)) = window {
            key.retain(|&column| column != start && column != end);
        }
        let selected = self.visible - self.appended;
        let value = (0..selected).filter(|column| !key.contains(column)).collect();
        TopicLayout { key, value, window, has_sessions: self.has_sessions }
    }
}
