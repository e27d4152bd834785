//! Random window functions, each as SQL and as a closure.

use super::data::Row;
use super::domain::{Cell, Domain};
use super::queries::{Generator, Query};
use super::scalars::Aggregate;
use super::{pick, sort_key, sorted};

/// A partition in order of `b`, and then of its columns. Functions read `c`.
struct Partition {
    rows: Vec<Row>,
    descending: bool,
}

type Compute = dyn Fn(&Partition, usize) -> Cell;

/// A call, and its result for the row at a position.
struct Function {
    sql: String,
    /// Whether that is a number, and not a value of the domain.
    gives_number: bool,
    compute: Box<Compute>,
}

impl Function {
    fn number(sql: String, compute: impl Fn(&Partition, usize) -> i64 + 'static) -> Self {
        Self { sql, gives_number: true, compute: Box::new(move |partition, at| Some(compute(partition, at))) }
    }

    fn value(sql: String, compute: impl Fn(&Partition, usize) -> Cell + 'static) -> Self {
        Self { sql, gives_number: false, compute: Box::new(compute) }
    }
}

impl Partition {
    fn key(&self, position: usize) -> (bool, i64) {
        sort_key(self.rows[position][1], self.descending)
    }

    fn count(&self, wanted: impl Fn(usize) -> bool) -> i64 {
        (0..self.rows.len()).filter(|&position| wanted(position)).count() as i64
    }
}

#[derive(Clone, Copy)]
struct Frame {
    is_range: bool,
    start: Option<i64>,
    end: Option<i64>,
}

impl Frame {
    fn sql(self) -> String {
        let bound = |offset: Option<i64>, side: &str| match offset {
            None => format!("UNBOUNDED {side}"),
            Some(0) => "CURRENT ROW".to_owned(),
            Some(offset) => format!("{} {}", offset.abs(), if offset < 0 { "PRECEDING" } else { "FOLLOWING" }),
        };
        let unit = if self.is_range { "RANGE" } else { "ROWS" };
        format!("{unit} BETWEEN {} AND {}", bound(self.start, "PRECEDING"), bound(self.end, "FOLLOWING"))
    }

    fn values(self, partition: &Partition, current: usize) -> Vec<Cell> {
        let place = |position: usize, offset: i64| match partition.key(position) {
            _ if !self.is_range => (false, position as i64 + offset),
            (true, _) => (true, 0),
            (false, value) => (false, value + offset),
        };
        let is_inside = |&other: &usize| {
            self.start.is_none_or(|start| place(other, 0) >= place(current, start))
                && self.end.is_none_or(|end| place(other, 0) <= place(current, end))
        };
        (0..partition.rows.len()).filter(is_inside).map(|position| partition.rows[position][2]).collect()
    }
}

impl Generator {
    /// A function of `c`, or of places, for each `a` in order of `b`. It may be filtered, as a top-N is.
    pub fn over(&mut self, outer: &[String], depth: u32) -> Query {
        let input = self.query(outer, depth);
        let (_, alias) = self.enter(outer);
        let is_partitioned = self.rng.bool();
        let descending = self.rng.bool();
        let partition = if is_partitioned { "PARTITION BY a " } else { "" };
        let window = format!("{partition}ORDER BY b{} NULLS LAST", if descending { " DESC" } else { "" });

        // The first function may have a bound, and either may be shown.
        let functions = [self.window_function(&window), self.window_function(&window)];
        let highest = if self.rng.bool() { Some(self.rng.i64(1..4)) } else { None };
        let shown = self.rng.usize(..2);
        let wrapper = if functions[shown].gives_number { self.domain.clone() } else { Domain::Numbers };

        let c = wrapper.wrap_sql(&functions[shown].sql);
        let mut sql = format!("SELECT a, b, {c} AS c FROM {}", input.item(&alias));
        if let Some(highest) = highest {
            let first = &functions[0];
            let number = if first.gives_number { first.sql.clone() } else { self.domain.number_sql(&first.sql) };
            sql += &format!(" QUALIFY {number} <= {highest}");
        }

        Query::new(sql, move |data, outer| {
            let group = |row: &Row| if is_partitioned { row[0] } else { None };
            let mut rows = input.run(data, outer);
            rows.sort_by_key(|row| (group(row), sort_key(row[1], descending), row.map(|cell| sort_key(cell, false))));
            let mut results = Vec::new();
            for rows in rows.chunk_by(|a, b| group(a) == group(b)) {
                let partition = Partition { rows: rows.to_vec(), descending };
                for (at, &[a, b, _]) in rows.iter().enumerate() {
                    let result = |function: usize| (functions[function].compute)(&partition, at);
                    if highest.is_none_or(|highest| result(0).is_some_and(|first| first <= highest)) {
                        results.push([a, b, wrapper.wrap(result(shown))]);
                    }
                }
            }
            results
        })
    }

    fn frame(&mut self) -> Frame {
        let is_range = self.rng.bool();
        // The distance between two positions in a list is not that between their values.
        let reach = if is_range && matches!(self.domain, Domain::Listed(_)) { 0 } else { 2 };
        let mut bounds = [self.rng.i64(-reach..=reach), self.rng.i64(-reach..=reach)];
        bounds.sort_unstable();
        let [start, end] = bounds.map(|bound| if self.rng.u8(..3) == 0 { None } else { Some(bound) });
        Frame { is_range, start, end }
    }

    fn window_function(&mut self, window: &str) -> Function {
        let frame = self.frame();
        let n = self.rng.usize(1..4);
        let plain = format!("OVER ({window})");
        let framed = format!("OVER ({window} {})", frame.sql());
        match self.rng.u8(..13) {
            0 => Function::number(format!("ROW_NUMBER() {plain}"), |_, at| at as i64 + 1),
            1 => Function::number(format!("RANK() {plain}"), |partition, at| {
                partition.count(|other| partition.key(other) < partition.key(at)) + 1
            }),
            2 => Function::number(format!("DENSE_RANK() {plain}"), |partition, at| {
                let starts_peers = |other: usize| other == 0 || partition.key(other) != partition.key(other - 1);
                partition.count(|other| other <= at && starts_peers(other))
            }),
            3 => Function::number(format!("NTILE({n}) {plain}"), move |partition, at| {
                let tiles = sorted((0..partition.rows.len()).map(|dealt| dealt % n).collect());
                tiles[at] as i64 + 1
            }),
            4 => Function::value(format!("LAG(c, {n}) {plain}"), move |partition, at| {
                partition.rows[at.checked_sub(n)?][2]
            }),
            5 => Function::value(format!("LEAD(c, {n}, a) {plain}"), move |partition, at| {
                partition.rows.get(at + n).map_or(partition.rows[at][0], |row| row[2])
            }),
            6 => Function::value(format!("NTH_VALUE(c, {n}) {framed}"), move |partition, at| {
                *frame.values(partition, at).get(n - 1)?
            }),
            7 => Function::value(format!("LAST_VALUE(c) {framed}"), move |partition, at| {
                *frame.values(partition, at).last()?
            }),
            8 => Function::number(format!("CAST(FLOOR(CUME_DIST() {plain} * 8) AS BIGINT)"), |partition, at| {
                let through = partition.count(|other| partition.key(other) <= partition.key(at));
                (through as f64 / partition.rows.len() as f64 * 8.0) as i64
            }),
            _ => {
                let aggregate = pick(&mut self.rng, &Aggregate::ALL);
                Function {
                    sql: format!("{} {framed}", aggregate.call("c", &self.domain)),
                    gives_number: aggregate.gives_number(),
                    compute: Box::new(move |partition, at| aggregate.of(frame.values(partition, at))),
                }
            }
        }
    }
}
