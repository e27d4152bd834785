//! Random queries, each as SQL and as a closure. Every query has the columns `a`, `b` and `c`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;

use super::data::{Data, Row, TABLES};
use super::domain::{Cell, Domain};
use super::scalars::{Aggregate, COLUMNS, Scalar};
use super::{pick, sort_key};

type Compute<T> = Rc<dyn Fn(&Data, &[Row]) -> Vec<T>>;

/// Given the rows of the enclosing scopes, a query gives its rows.
#[derive(Clone)]
pub struct Query {
    pub sql: String,
    compute: Compute<Row>,
}

/// `FROM` and `WHERE`. Given the rows of the enclosing scopes, it gives them again with each choice of its own rows.
pub struct From {
    pub sql: String,
    compute: Compute<Vec<Row>>,
}

impl Query {
    pub fn new(sql: String, compute: impl Fn(&Data, &[Row]) -> Vec<Row> + 'static) -> Self {
        Self { sql, compute: Rc::new(compute) }
    }

    pub fn run(&self, data: &Data, outer: &[Row]) -> Vec<Row> {
        (self.compute)(data, outer)
    }

    /// The query as an item of `FROM`.
    pub fn item(&self, alias: &str) -> String {
        match self.sql.strip_prefix("SELECT * FROM ").filter(|name| TABLES.contains(name)) {
            Some(table) => format!("{table} {alias}"),
            None => format!("({}) {alias}", self.sql),
        }
    }
}

impl From {
    fn new(sql: String, compute: impl Fn(&Data, &[Row]) -> Vec<Vec<Row>> + 'static) -> Self {
        Self { sql, compute: Rc::new(compute) }
    }

    pub fn scopes(&self, data: &Data, outer: &[Row]) -> Vec<Vec<Row>> {
        (self.compute)(data, outer)
    }

    fn filter(self, condition: Scalar) -> Self {
        Self::new(format!("{} WHERE {}", self.sql, condition.sql), move |data, outer| {
            self.scopes(data, outer).into_iter().filter(|rows| condition.holds(data, rows)).collect()
        })
    }
}

fn with(rows: &[Row], row: Row) -> Vec<Row> {
    [rows, &[row]].concat()
}

const NULLS: Row = [None; 3];

pub struct Generator {
    pub rng: Rng,
    /// That of every column.
    pub domain: Domain,
    aliases: usize,
}

impl Generator {
    pub fn new(seed: u64, domain: &Domain) -> Self {
        // Another sequence than that of the data, which has the same seed.
        Self { rng: Rng::with_seed(!seed), domain: domain.clone(), aliases: 0 }
    }

    /// The scope with one more alias.
    pub fn enter(&mut self, scope: &[String]) -> (Vec<String>, String) {
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        ([scope, std::slice::from_ref(&alias)].concat(), alias)
    }

    pub fn query(&mut self, outer: &[String], depth: u32) -> Query {
        let Some(depth) = depth.checked_sub(1) else { return self.table() };
        match self.rng.u8(..12) {
            0..5 => self.select(outer, depth),
            5 | 6 => self.aggregate(outer, depth),
            7 => self.set_operation(outer, depth),
            8 => self.top(outer, depth),
            9 => self.over(outer, depth),
            10 => self.recursion(outer, depth),
            _ => self.table(),
        }
    }

    fn table(&mut self) -> Query {
        let table = self.rng.usize(..TABLES.len());
        Query::new(format!("SELECT * FROM {}", TABLES[table]), move |data, _| data.0[table].clone())
    }

    /// An input that is shallower than its query may be, to keep recomputation cheap.
    fn input(&mut self, outer: &[String], depth: u32) -> Query {
        let depth = self.rng.u32(..=depth);
        self.query(outer, depth)
    }

    /// Up to three inputs, joined and perhaps filtered, with the scope that they make.
    pub fn filtered(&mut self, outer: &[String], depth: u32) -> (Vec<String>, From) {
        let (mut scope, alias) = self.enter(outer);
        let first = self.input(outer, depth);
        let mut from = From::new(format!("FROM {}", first.item(&alias)), move |data, outer| {
            first.run(data, outer).into_iter().map(|row| with(outer, row)).collect()
        });
        // A subquery is mostly correlated, and has fewer joins.
        let mut conditions = Vec::new();
        if !outer.is_empty() && self.rng.u8(..4) > 0 {
            conditions.push(self.join_condition(&scope));
        }
        let joins: &[usize] = if outer.is_empty() { &[0, 0, 0, 1, 1, 2] } else { &[0, 0, 0, 1] };
        for _ in 0..pick(&mut self.rng, joins) {
            let kind = pick(&mut self.rng, &["CROSS", "CROSS", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "LATERAL"]);
            (scope, from) = self.join(from, kind, outer, &scope, depth.min(1));
            if kind == "CROSS" {
                conditions.push(self.join_condition(&scope));
            }
        }
        if self.rng.bool() {
            conditions.push(self.condition(&scope, depth));
        }
        if let Some(condition) = conditions.into_iter().reduce(Scalar::and) {
            from = from.filter(condition);
        }
        (scope, from)
    }

    /// `scope` is the outer one with the left side's aliases.
    fn join(
        &mut self,
        left: From,
        kind: &'static str,
        outer: &[String],
        scope: &[String],
        depth: u32,
    ) -> (Vec<String>, From) {
        let is_lateral = kind == "LATERAL";
        let right = if is_lateral { self.query(scope, 1) } else { self.input(outer, depth) };
        let (joined, alias) = self.enter(scope);
        let condition = if is_lateral || kind == "CROSS" { None } else { Some(self.join_condition(&joined)) };
        let sql = match &condition {
            Some(condition) => format!("{} {kind} JOIN {} ON {}", left.sql, right.item(&alias), condition.sql),
            None if is_lateral => format!("{} CROSS JOIN LATERAL ({}) {alias}", left.sql, right.sql),
            None => format!("{} CROSS JOIN {}", left.sql, right.item(&alias)),
        };

        let left_padding = vec![NULLS; scope.len() - outer.len()];
        let compute = move |data: &Data, outer: &[Row]| {
            let matches = |rows: &Vec<Row>| condition.as_ref().is_none_or(|condition| condition.holds(data, rows));
            let lefts = left.scopes(data, outer);
            let shared = if is_lateral { Vec::new() } else { right.run(data, outer) };
            let mut pairs = Vec::new();
            for rows in &lefts {
                let rights = if is_lateral { right.run(data, rows) } else { shared.clone() };
                let before = pairs.len();
                pairs.extend(rights.into_iter().map(|row| with(rows, row)).filter(matches));
                if pairs.len() == before && matches!(kind, "LEFT" | "FULL") {
                    pairs.push(with(rows, NULLS));
                }
            }
            if matches!(kind, "RIGHT" | "FULL") {
                for row in shared {
                    if !lefts.iter().any(|rows| matches(&with(rows, row))) {
                        pairs.push([outer, &left_padding, &[row]].concat());
                    }
                }
            }
            pairs
        };
        (joined, From::new(sql, compute))
    }

    fn select(&mut self, outer: &[String], depth: u32) -> Query {
        let (scope, from) = self.filtered(outer, depth);
        let values = [0, 0, depth].map(|depth| self.value(&scope, depth));
        let is_distinct = self.rng.u8(..5) == 0;
        let [a, b, c] = values.each_ref().map(|value| &value.sql);
        let distinct = if is_distinct { "DISTINCT " } else { "" };
        let sql = format!("SELECT {distinct}{a} AS a, {b} AS b, {c} AS c {}", from.sql);
        Query::new(sql, move |data, outer| {
            let row = |rows: Vec<Row>| values.each_ref().map(|value| value.of(data, &rows));
            let rows = from.scopes(data, outer).into_iter().map(row);
            if is_distinct { BTreeSet::from_iter(rows).into_iter().collect() } else { rows.collect() }
        })
    }

    /// Each group's key, an aggregate and its number of rows. With no `GROUP BY`, a constant stands for the key.
    fn aggregate(&mut self, outer: &[String], depth: u32) -> Query {
        const CONSTANT: Cell = Some(1);
        let (scope, from) = self.filtered(outer, depth);
        let [key, value] = [outer.len(), scope.len() - 1].map(|row| Scalar::column(&scope, row, self.rng.usize(..3)));
        let is_grouped = self.rng.u8(..3) > 0;
        let aggregate = pick(&mut self.rng, &Aggregate::ALL);
        let filter = if self.rng.bool() { Some(self.condition(&scope, 0)) } else { None };
        let fewest_rows = self.rng.usize(..3);
        let domain = self.domain.clone();
        let wrapper = aggregate.wrapper(&domain);

        let mut call = aggregate.call(&value.sql, &domain);
        if let Some(filter) = &filter {
            call += &format!(" FILTER (WHERE {})", filter.sql);
        }
        let a = if is_grouped { key.sql.clone() } else { domain.literal(CONSTANT) };
        let b = wrapper.wrap_sql(&call);
        let c = domain.wrap_sql("COUNT(*)");
        let group_by = if is_grouped { format!(" GROUP BY {a}") } else { String::new() };
        let sql =
            format!("SELECT {a} AS a, {b} AS b, {c} AS c {}{group_by} HAVING COUNT(*) >= {fewest_rows}", from.sql);

        Query::new(sql, move |data, outer| {
            let mut groups: BTreeMap<Cell, Vec<Cell>> = BTreeMap::new();
            if !is_grouped {
                groups.insert(CONSTANT, Vec::new());
            }
            for rows in from.scopes(data, outer) {
                let group = if is_grouped { key.of(data, &rows) } else { CONSTANT };
                // A row that the filter leaves out still counts in `COUNT(*)`.
                let passes = filter.as_ref().is_none_or(|filter| filter.holds(data, &rows));
                groups.entry(group).or_default().push(if passes { value.of(data, &rows) } else { None });
            }
            groups.retain(|_, cells| cells.len() >= fewest_rows);
            let row = |(group, cells): (Cell, Vec<Cell>)| {
                let count = domain.wrap(Some(cells.len() as i64));
                [group, wrapper.wrap(aggregate.of(cells)), count]
            };
            groups.into_iter().map(row).collect()
        })
    }

    fn set_operation(&mut self, outer: &[String], depth: u32) -> Query {
        let left = self.query(outer, depth);
        let right = self.input(outer, depth);
        let operator = pick(&mut self.rng, &["UNION", "INTERSECT", "EXCEPT"]);
        let (all, most_copies) = pick(&mut self.rng, &[("", 1), (" ALL", usize::MAX)]);
        Query::new(format!("({}) {operator}{all} ({})", left.sql, right.sql), move |data, outer| {
            let (left, right) = (left.run(data, outer), right.run(data, outer));
            let copies = |row: &Row| {
                let count = |rows: &[Row]| rows.iter().filter(|other| *other == row).count().min(most_copies);
                match operator {
                    "UNION" => (count(&left) + count(&right)).min(most_copies),
                    "INTERSECT" => count(&left).min(count(&right)),
                    _ => count(&left).saturating_sub(count(&right)),
                }
            };
            BTreeSet::from_iter(left.iter().chain(&right)).into_iter().flat_map(|row| vec![*row; copies(row)]).collect()
        })
    }

    fn top(&mut self, outer: &[String], depth: u32) -> Query {
        let input = self.query(outer, depth);
        let (_, alias) = self.enter(outer);
        let column = self.rng.usize(..3);
        let descending = self.rng.bool();
        let limit = self.rng.usize(..4);
        let offset = self.rng.usize(..2);
        let order = format!("{}{} NULLS LAST", COLUMNS[column], if descending { " DESC" } else { "" });
        let sql = format!("SELECT * FROM {} ORDER BY {order} LIMIT {limit} OFFSET {offset}", input.item(&alias));
        Query::new(sql, move |data, outer| {
            let mut rows = input.run(data, outer);
            rows.sort_by_key(|row| (sort_key(row[column], descending), row.map(|cell| sort_key(cell, false))));
            rows.into_iter().skip(offset).take(limit).collect()
        })
    }

    /// The paths from `a` to `b`, with the `c` of their first edge.
    fn recursion(&mut self, outer: &[String], depth: u32) -> Query {
        let start = self.input(outer, depth);
        let edges = self.table();
        let (_, name) = self.enter(outer);
        let step = format!("SELECT p.a, e.b, p.c FROM {name} p JOIN {} ON p.b = e.a", edges.item("e"));
        let sql = format!("WITH RECURSIVE {name} AS (({}) UNION {step}) SELECT a, b, c FROM {name}", start.sql);
        Query::new(sql, move |data, outer| {
            let edges = edges.run(data, outer);
            let mut paths = BTreeSet::new();
            let mut pending = start.run(data, outer);
            while let Some(path @ [from, to, c]) = pending.pop() {
                if paths.insert(path) && to.is_some() {
                    pending.extend(edges.iter().filter(|edge| edge[0] == to).map(|edge| [from, edge[1], c]));
                }
            }
            paths.into_iter().collect()
        })
    }
}
