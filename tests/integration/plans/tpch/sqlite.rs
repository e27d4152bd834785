//! TPC-H in SQLite, which has dates as text and decimals as doubles.

use regex::Regex;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::query;
use super::workload::{QUERIES, Query, TABLES, Table};

/// Patterns of the standard syntax that SQLite lacks, each with its own way to say the same.
const DIALECT: [(&str, &str); 7] = [
    (r"date ('[\d-]+') ([+-]) interval '(\d+)' (day|month|year)( \(3\))?", "date($1, '$2$3 $4')"),
    (r"date ('[\d-]+')", "$1"),
    (r"extract\(year from (\w+)\)", "cast(strftime('%Y', $1) as integer)"),
    (r"substring\((\w+) from (\d+) for (\d+)\)", "substr($1, $2, $3)"),
    // In doubles, 0.06 + 0.01 is less than 0.07.
    (r"(0\.\d\d [+-] 0\.01)", "round($1, 2)"),
    // Query 13 names the columns of a subquery after it.
    (r"count\(o_orderkey\)", "count(o_orderkey) as c_count"),
    (r"as c_orders \(c_custkey, c_count\)", "as c_orders"),
];

pub struct Sqlite {
    connection: Connection,
    dialect: Vec<(Regex, &'static str)>,
}

impl Sqlite {
    /// Empty tables, and the views that queries read.
    pub fn new() -> Self {
        let dialect = DIALECT.iter().map(|&(pattern, own)| (Regex::new(pattern).unwrap(), own)).collect();
        let sqlite = Self { connection: Connection::open_in_memory().unwrap(), dialect };

        let mut script = "PRAGMA case_sensitive_like = ON;".to_owned();
        for table in &TABLES {
            let column = |(name, data_type)| format!("{name} {}", affinity(data_type));
            let columns: Vec<String> = table.columns().map(column).collect();
            script += &format!("CREATE TABLE {} ({}, PRIMARY KEY ({}));", table.name, columns.join(", "), table.key);
        }
        // Without these, correlated subqueries scan a table for every row.
        script += "CREATE INDEX by_part ON lineitem (l_partkey); CREATE INDEX by_customer ON orders (o_custkey);";
        for number in QUERIES {
            script += &sqlite.translated(&query(number).setup);
        }
        sqlite.connection.execute_batch(&script).unwrap();
        sqlite
    }

    /// The fields are text, which the columns' affinities turn into numbers.
    pub fn insert(&self, table: &Table, rows: &[String]) {
        let places = vec!["?"; table.columns().count()].join(", ");
        let mut insert = self.connection.prepare(&format!("INSERT INTO {} VALUES ({places})", table.name)).unwrap();
        for row in rows {
            insert.execute(params_from_iter(row.split('|'))).unwrap();
        }
    }

    pub fn delete(&self, table: &Table, rows: &[String]) {
        let key_columns = table.key_columns();
        let places = vec!["?"; key_columns.len()].join(", ");
        let sql = format!("DELETE FROM {} WHERE ({}) = ({places})", table.name, table.key);
        let mut delete = self.connection.prepare(&sql).unwrap();
        for row in rows {
            let fields: Vec<&str> = row.split('|').collect();
            let key = key_columns.iter().map(|&column| fields[column]);
            assert_eq!(delete.execute(params_from_iter(key)).unwrap(), 1);
        }
    }

    pub fn answer(&self, query: &Query) -> Vec<Vec<Value>> {
        let mut select = self.connection.prepare(&self.translated(&query.select)).unwrap();
        let width = select.column_count();
        let rows = select.query_map((), |row| (0..width).map(|column| row.get(column)).collect()).unwrap();
        rows.map(Result::unwrap).collect()
    }

    fn translated(&self, sql: &str) -> String {
        let mut sql = sql.to_owned();
        for (pattern, own) in &self.dialect {
            sql = pattern.replace_all(&sql, *own).into_owned();
        }
        sql
    }
}

fn affinity(data_type: &str) -> &'static str {
    match data_type {
        "INT" | "BIGINT" => "INTEGER",
        "VARCHAR" | "DATE" => "TEXT",
        _ => "REAL",
    }
}
