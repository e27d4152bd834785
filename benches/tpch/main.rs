//! TPC-H's 22 queries as views at scale factor 1: checked against the published answers, and then kept current.
//!
//!     cargo bench --bench tpch [-- [replay] QUERY...]
//!
//! Each query runs in a process of its own, on the tables and columns that it names. A commit deletes 0.01% of the
//! orders with their line items, and the next puts them back. Commits follow one another with no pause, and are
//! timed together, so that what the engine puts off is counted too.
//! DuckDB (`pip install duckdb`) recomputes the query from tables in memory, on as many threads.
//!
//! With `replay`, `replay.py` runs the command on Parquet files instead. `workload` prints the queries for other benchmarks.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod workload;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use millpond::{Engine, Value};
use serde_json::json;
use tpchgen::text::TextPool;
use workload::{QUERIES, Query, TABLES, Table, names};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const COMMITS: usize = 40;
const ONE_ORDER_IN: usize = 10_000;
/// Published numbers have two places, and query 17's is three hundredths off the exact one.
const TOLERANCE: f64 = 0.05;

fn main() -> Result<()> {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("tpch");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut numbers: Vec<usize> =
        arguments.iter().filter_map(|word| word.parse().ok()).filter(|n| QUERIES.contains(n)).collect();
    if arguments.iter().any(|word| word == "--one") {
        return maintain(numbers[0], &folder);
    }
    if numbers.is_empty() {
        numbers.extend(QUERIES);
    }
    if arguments.iter().any(|word| word == "replay") {
        return replay(&numbers, &folder.join("replay"));
    }
    if arguments.iter().any(|word| word == "workload") {
        println!("{}", describe_workload(&numbers));
        return Ok(());
    }
    generate(&folder)?;
    let recomputed = duckdb_millis(&numbers, &folder)?;
    println!("| Query | Load (s) | Peak memory (GB) | Commit (ms) | DuckDB (ms) | Ratio |\n|---|---|---|---|---|---|");
    let mut log_ratios = Vec::new();
    for (number, duckdb) in numbers.into_iter().zip(recomputed) {
        let figures = numbers_from(Command::new(std::env::current_exe()?).args(["--one", &number.to_string()]))?;
        match figures[..] {
            [load, memory, commit] => {
                let ratio = duckdb / commit;
                println!("| {number} | {load:.1} | {memory:.2} | {commit:.2} | {duckdb:.0} | {ratio:.0} |");
                log_ratios.push(ratio.ln());
            }
            [load, memory] => println!("| {number} | {load:.1} | {memory:.2} | reads no orders | {duckdb:.0} | |"),
            _ => return Err(format!("query {number} gave the figures {figures:?}").into()),
        }
    }
    let mean_ratio = (log_ratios.iter().sum::<f64>() / log_ratios.len() as f64).exp();
    println!("\nAll match the published answers. Geometric mean of the ratios: {mean_ratio:.0}");
    Ok(())
}

fn describe_workload(numbers: &[usize]) -> serde_json::Value {
    let describe = |&number: &usize| {
        let query = Query::new(number, None);
        let view = query.as_view(&format!("q{number}"));
        let tables: Vec<&str> = TABLES.iter().map(|table| table.name).filter(|table| names(&view, table)).collect();
        json!({
            "number": number,
            "view": view,
            "tables": tables,
            "duckdb_setup": query.setup,
            "duckdb_select": for_duckdb(&query),
        })
    };
    let queries: Vec<_> = numbers.iter().map(describe).collect();
    json!({ "keys": TABLES.map(|table| [table.name, table.key]), "queries": queries })
}

fn replay(numbers: &[usize], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("workload.json"), describe_workload(numbers).to_string())?;
    let status = python("replay.py").arg(env!("CARGO_BIN_EXE_millpond")).arg(folder).status()?;
    if status.success() { Ok(()) } else { Err(format!("replay.py: {status}").into()) }
}

fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/tpch").join(script));
    command
}

/// DuckDB does not read an interval's precision.
fn for_duckdb(query: &Query) -> String {
    query.select.replace("day (3)", "day")
}

fn path_of(table: &Table, folder: &Path) -> PathBuf {
    folder.join(table.name).with_extension("csv")
}

fn generate(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for table in TABLES.iter().filter(|table| !path_of(table, folder).exists()) {
        eprintln!("generating {}", table.name);
        let mut file = BufWriter::new(File::create(folder.join("partial"))?);
        writeln!(file, "{}", table.columns().map(|(name, _)| name).collect::<Vec<_>>().join("|"))?;
        for row in table.generate(1.0, TextPool::get_or_init_default()) {
            writeln!(file, "{row}")?;
        }
        file.flush()?;
        fs::rename(folder.join("partial"), path_of(table, folder))?;
    }
    Ok(())
}

fn numbers_from(command: &mut Command) -> Result<Vec<f64>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>()?)
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', "''"))
}

fn duckdb_millis(numbers: &[usize], folder: &Path) -> Result<Vec<f64>> {
    let mut script = format!("SET threads = {};", std::thread::available_parallelism()?);
    for table in &TABLES {
        let columns: Vec<String> = table.columns().map(|(name, data_type)| format!("{name} {data_type}")).collect();
        let name = table.name;
        let path = quoted(&path_of(table, folder));
        script +=
            &format!("CREATE TABLE {name} ({}); COPY {name} FROM {path} (DELIMITER '|', HEADER);", columns.join(", "));
    }
    let queries: Vec<Query> = numbers.iter().map(|&number| Query::new(number, None)).collect();
    script.extend(queries.iter().map(|query| query.setup.as_str()));
    numbers_from(python("recompute.py").arg(script).args(queries.iter().map(for_duckdb)))
}

/// Prints the seconds to load, the peak gigabytes, and the mean milliseconds of a commit if orders matter.
fn maintain(number: usize, folder: &Path) -> Result<()> {
    let view = Query::new(number, None).as_view("answer");
    let tables: Vec<&Table> = TABLES.iter().filter(|table| names(&view, table.name)).collect();
    let declare = |table: &&Table| {
        let path = quoted(&path_of(table, folder));
        format!("{} WITH (PATH={path}, DELIMITER='|');", table.declaration(&table.columns_for(&view)))
    };
    let mut engine = Engine::builder().build()?;
    let started = Instant::now();
    engine.execute(&(tables.iter().map(declare).collect::<String>() + &view))?;
    check_answer(number, &mut engine)?;
    let load = started.elapsed().as_secs_f64();
    let changing: Vec<&Table> =
        tables.into_iter().filter(|table| ["orders", "lineitem"].contains(&table.name)).collect();
    let commit = if changing.is_empty() {
        String::new()
    } else {
        time_commits(&mut engine, &changing, &view, folder)?.to_string()
    };
    check_answer(number, &mut engine)?;
    println!("{load} {} {commit}", peak_gigabytes());
    Ok(())
}

fn time_commits(engine: &mut Engine, tables: &[&Table], view: &str, folder: &Path) -> Result<f64> {
    let batches: Vec<Vec<Vec<String>>> = tables.iter().map(|table| batches_of(table, folder)).collect::<Result<_>>()?;
    // An even commit deletes a batch, and the next puts it back.
    let writes_of = |commit: usize| -> Vec<_> {
        let write = |(table, batches): (&&Table, &Vec<Vec<String>>)| {
            let rows = &batches[commit / 2];
            if commit.is_multiple_of(2) {
                table.deletion(rows)
            } else {
                table.insertion(&table.columns_for(view), rows)
            }
        };
        tables.iter().zip(&batches).map(write).collect()
    };
    let commits: Vec<_> = (0..COMMITS).map(writes_of).collect();

    let mut ends = Vec::new();
    for writes in commits {
        for write in writes {
            write(engine)?;
        }
        engine.commit()?;
        ends.push(Instant::now());
    }
    Ok((ends[COMMITS - 1] - ends[0]).as_secs_f64() * 1e3 / (COMMITS - 1) as f64)
}

/// Separate sets of orders, or their line items, each spread over the whole table. Both files are in order of orders.
fn batches_of(table: &Table, folder: &Path) -> Result<Vec<Vec<String>>> {
    let mut batches = vec![Vec::new(); COMMITS / 2];
    let mut orders = 0;
    let mut last_order = String::new();
    for row in BufReader::new(File::open(path_of(table, folder))?).lines().skip(1) {
        let row = row?;
        let order = row.split('|').next().unwrap_or_default();
        if order != last_order {
            orders += 1;
            last_order = order.to_owned();
        }
        if let Some(batch) = batches.get_mut(orders % ONE_ORDER_IN) {
            batch.push(row);
        }
    }
    Ok(batches)
}

/// A view has no order, so each of its rows must match a published row of its own.
fn check_answer(number: usize, engine: &mut Engine) -> Result<()> {
    let published = tpchgen::q_and_a::answers_sf1::answer(number as i32).unwrap_or_default().trim().lines().skip(1);
    let mut expected: Vec<Vec<&str>> = published.map(|row| row.split('|').map(str::trim).collect()).collect();
    for row in engine.query("SELECT * FROM answer", ())?.iter() {
        let texts: Vec<String> = row.iter().map(Value::to_string).collect();
        let agrees = |((value, text), field): ((&Value, &String), &&str)| match value {
            Value::Double(_) | Value::Decimal(_) => {
                value.as_f64().zip(field.parse::<f64>().ok()).is_some_and(|(a, b)| (a - b).abs() <= TOLERANCE)
            }
            // The crate's copy of this answer has only the first four of the six columns of each part's key.
            Value::Int(_) if number == 11 => format!("{text:>6}")[..4].trim() == *field,
            _ => text.trim() == *field,
        };
        let found = expected
            .iter()
            .position(|fields| fields.len() == row.len() && row.iter().zip(&texts).zip(fields).all(agrees));
        let Some(position) = found else {
            return Err(format!("query {number}: {texts:?} is not in the published answer").into());
        };
        expected.swap_remove(position);
    }
    match expected.first() {
        Some(row) => Err(format!("query {number} lacks {row:?}").into()),
        None => Ok(()),
    }
}

/// Not a number where the system does not tell.
fn peak_gigabytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok());
    kibibytes.map_or(f64::NAN, |kibibytes| kibibytes * 1024.0 / 1e9)
}
