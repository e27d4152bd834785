//! TPC-H's tables and queries, from the `tpchgen` crate.

use std::fmt::Display;
use std::ops::RangeInclusive;

use millpond::{Engine, Value};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;

pub const QUERIES: RangeInclusive<usize> = 1..=22;

pub struct Table {
    pub name: &'static str,
    /// The columns of the primary key, as SQL lists them.
    pub key: &'static str,
    /// Each is a name, and a type unless it is text.
    columns: &'static str,
}

pub const TABLES: [Table; 8] = [
    Table { name: "region", key: "r_regionkey", columns: "r_regionkey BIGINT; r_name; r_comment" },
    Table { name: "nation", key: "n_nationkey", columns: "n_nationkey BIGINT; n_name; n_regionkey BIGINT; n_comment" },
    Table {
        name: "supplier",
        key: "s_suppkey",
        columns: "s_suppkey BIGINT; s_name; s_address; s_nationkey BIGINT; s_phone; s_acctbal DECIMAL(15,2); s_comment",
    },
    Table {
        name: "customer",
        key: "c_custkey",
        columns: "c_custkey BIGINT; c_name; c_address; c_nationkey BIGINT; c_phone; c_acctbal DECIMAL(15,2); \
                  c_mktsegment; c_comment",
    },
    Table {
        name: "part",
        key: "p_partkey",
        columns: "p_partkey BIGINT; p_name; p_mfgr; p_brand; p_type; p_size INT; p_container; \
                  p_retailprice DECIMAL(15,2); p_comment",
    },
    Table {
        name: "partsupp",
        key: "ps_partkey, ps_suppkey",
        columns: "ps_partkey BIGINT; ps_suppkey BIGINT; ps_availqty INT; ps_supplycost DECIMAL(15,2); ps_comment",
    },
    Table {
        name: "orders",
        key: "o_orderkey",
        columns: "o_orderkey BIGINT; o_custkey BIGINT; o_orderstatus; o_totalprice DECIMAL(15,2); o_orderdate DATE; \
                  o_orderpriority; o_clerk; o_shippriority INT; o_comment",
    },
    Table {
        name: "lineitem",
        key: "l_orderkey, l_linenumber",
        columns: "l_orderkey BIGINT; l_partkey BIGINT; l_suppkey BIGINT; l_linenumber INT; l_quantity DECIMAL(15,2); \
                  l_extendedprice DECIMAL(15,2); l_discount DECIMAL(15,2); l_tax DECIMAL(15,2); l_returnflag; \
                  l_linestatus; l_shipdate DATE; l_commitdate DATE; l_receiptdate DATE; l_shipinstruct; l_shipmode; \
                  l_comment",
    },
];

impl Table {
    /// Each column's name and type.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.columns.split("; ").map(|column| column.split_once(' ').unwrap_or((column, "VARCHAR")))
    }

    /// The positions of the key.
    pub fn key_columns(&self) -> Vec<usize> {
        self.columns_for("")
    }

    /// The positions of the key, and of the columns that `sql` names.
    pub fn columns_for(&self, sql: &str) -> Vec<usize> {
        let is_used = |name: &str| self.key.contains(name) || names(sql, name);
        self.columns().enumerate().filter(|(_, (name, _))| is_used(name)).map(|(position, _)| position).collect()
    }

    pub fn declaration(&self, columns: &[usize]) -> String {
        let all: Vec<String> = self.columns().map(|(name, data_type)| format!("{name} {data_type}")).collect();
        let columns: Vec<&str> = columns.iter().map(|&column| all[column].as_str()).collect();
        format!("CREATE TABLE {} ({}, PRIMARY KEY ({}))", self.name, columns.join(", "), self.key)
    }

    /// The table's rows, with `|` between fields.
    pub fn generate<'a>(&self, scale: f64, text: &'a TextPool) -> Box<dyn Iterator<Item = String> + 'a> {
        fn lines<'a>(rows: impl Iterator<Item: Display> + 'a) -> Box<dyn Iterator<Item = String> + 'a> {
            Box::new(rows.map(|row| row.to_string().trim_end_matches('|').to_owned()))
        }
        let words = Distributions::static_default();
        match self.name {
            "region" => lines(RegionGenerator::new_with_distributions_and_text_pool(words, text).iter()),
            "nation" => lines(NationGenerator::new_with_distributions_and_text_pool(words, text).iter()),
            "supplier" => {
                lines(SupplierGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text).iter())
            }
            "customer" => {
                lines(CustomerGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text).iter())
            }
            "part" => lines(PartGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text).iter()),
            "partsupp" => lines(PartSuppGenerator::new_with_text_pool(scale, 1, 1, text).iter()),
            "orders" => lines(OrderGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text).iter()),
            _ => lines(LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text).iter()),
        }
    }

    /// Inserts rows as one step, into a table that has these columns.
    pub fn insertion(&self, columns: &[usize], rows: &[String]) -> Write {
        let values = |row: &String| {
            let fields: Vec<&str> = row.split('|').collect();
            columns.iter().map(|&column| Value::from(fields[column])).collect()
        };
        let name = self.name;
        let rows: Vec<Vec<Value>> = rows.iter().map(values).collect();
        Box::new(move |engine| engine.insert_all(name, rows).map(drop))
    }

    /// Deletes the keys of rows as one step.
    pub fn deletion(&self, rows: &[String]) -> Write {
        let columns = self.key_columns();
        let key = |row: &String| {
            let fields: Vec<&str> = row.split('|').collect();
            columns.iter().map(|&column| fields[column].parse().ok()).collect()
        };
        let name = self.name;
        let keys: Vec<Vec<Option<i64>>> = rows.iter().map(key).collect();
        Box::new(move |engine| engine.delete_all(name, keys).map(drop))
    }
}

/// A change that is ready to be made, so that preparing it need not be timed.
pub type Write = Box<dyn FnOnce(&mut Engine) -> millpond::Result<()>>;

/// Whether `sql` has this word.
pub fn names(sql: &str, word: &str) -> bool {
    sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(|other| other == word)
}

/// For each query, the parameters of its published answer, and its limit on rows.
const PARAMETERS: [(&str, Option<u32>); 22] = [
    ("90", None),
    ("15|BRASS|EUROPE", Some(100)),
    ("BUILDING|1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA|1994-01-01", None),
    ("1994-01-01|0.06|24", None),
    ("FRANCE|GERMANY", None),
    ("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY|0.0001", None),
    ("MAIL|SHIP|1994-01-01", None),
    ("special|requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", None),
    ("Brand#23|MED BOX", None),
    ("300", Some(100)),
    ("Brand#12|Brand#23|Brand#34|1|10|20", None),
    ("forest|1994-01-01|CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13|31|23|29|30|18|17", None),
];

pub struct Query {
    /// A view that the query reads, or nothing.
    pub setup: String,
    pub select: String,
}

impl Query {
    /// Query 1 to 22, with the published parameters unless others are given.
    pub fn new(number: usize, parameters: Option<&str>) -> Self {
        let (published, limit) = PARAMETERS[number - 1];
        let mut text = tpchgen::q_and_a::queries::query(number as i32).unwrap_or_default().replace(":s", "0");
        let parameters: Vec<&str> = parameters.unwrap_or(published).split('|').collect();
        // From the last, so that `:1` does not match the start of `:10`.
        for (position, value) in parameters.iter().enumerate().rev() {
            text = text.replace(&format!(":{}", position + 1), value);
        }
        let statement = |start| text.split(';').map(str::trim).find(|statement| statement.starts_with(start));
        let limit = limit.map_or(String::new(), |limit| format!(" limit {limit}"));
        Self {
            setup: statement("create").map_or(String::new(), |view| format!("{view};")),
            select: format!("{}{limit}", statement("select").unwrap_or_default()),
        }
    }

    pub fn as_view(&self, name: &str) -> String {
        format!("{} CREATE TABLE {name} AS {};", self.setup, self.select)
    }
}
