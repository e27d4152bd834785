//! Outputs, and reading them back.

use std::fs;
use std::path::Path;

use super::super::{FileWriter, WriteMode, WriteOptions, infer_columns};
use super::*;
use crate::value::{Batch, DataType, Decimal, Field, Interval};

const EVERY_TYPE: &str = "TABLE t (flag BOOLEAN, small INT, big BIGINT, x DOUBLE, cents DECIMAL(9, 2), wide DECIMAL(38, 10), \
    `a \"name\", quoted` VARCHAR, blob BYTES, day DATE, clock TIME, at TIMESTAMP, instant TIMESTAMPTZ, \
    span INTERVAL, id UUID, document JSONB, list ARRAY<ARRAY<VARCHAR>>, \
    lookup MAP<VARCHAR, STRUCT<n INT, at ARRAY<TIMESTAMP>>>, pair STRUCT<m MAP<VARCHAR, DOUBLE>, b BYTES>)";

const NAMES: &[&str] = &[
    "a.csv",
    "a.tsv",
    "a.jsonl",
    "a.json",
    "a.csv.gz",
    #[cfg(feature = "zstd")]
    "a.jsonl.zst",
    #[cfg(feature = "avro")]
    "a.avro",
    #[cfg(feature = "parquet")]
    "a.parquet",
];

pub(super) fn random_value(data_type: &DataType, random: &mut fastrand::Rng) -> Value {
    if random.u8(..6) == 0 {
        return Value::Null;
    }
    let len = random.usize(..4);
    let shift = random.u32(..64);
    match data_type {
        DataType::Null => Value::Null,
        DataType::Boolean => random.bool().into(),
        DataType::Int => random.i32(..).into(),
        DataType::BigInt => (random.i64(..) >> shift).into(),
        DataType::Double => {
            [f64::from_bits(random.u64(..)), f64::NEG_INFINITY, f64::NAN, random.f64() * 100.0][len].into()
        }
        DataType::Decimal { precision, scale } => {
            Decimal::new((random.i128(..) % 10_i128.pow((*precision).into())) >> shift, *scale).into()
        }
        DataType::Varchar => random_text(random),
        DataType::Bytes => Value::Bytes((0..len).map(|_| random.u8(..)).collect()),
        DataType::Date => Value::Date([random.i64(-719_000..2_932_897), i64::MIN, i64::MAX, 0][len]),
        DataType::Time => Value::Time(random.i64(0..86_400) * 1_000_000 + [0, 0, 1, 1000][len]),
        DataType::Timestamp | DataType::TimestampTz => {
            let micros = random.i64(-62_000_000_000_000_000..253_402_300_800_000_000);
            Value::from_i64([micros, micros / 1000 * 1000, i64::MIN, i64::MAX][len], data_type)
        }
        DataType::Interval => {
            Interval::new(random.i32(-99..99), random.i32(-2..2), random.i64(..) >> shift.max(8)).unwrap().into()
        }
        DataType::Uuid => Value::Uuid(random.u128(..).to_be_bytes()),
        DataType::Json | DataType::Jsonb => {
            Value::Json(["1.50", "\"a, \\\"b\\\"\"", "[]", "{\"a\": [true, null]}"][len].into())
        }
        DataType::Array(element) => Value::Array((0..len).map(|_| random_value(element, random)).collect()),
        DataType::Map(_, value) => {
            Value::map((0..len).map(|_| (random_text(random), random_value(value, random))).collect())
        }
        DataType::Struct(fields) => {
            Value::Struct(fields.iter().map(|field| random_value(&field.data_type, random)).collect())
        }
    }
}

fn random_text(random: &mut fastrand::Rng) -> Value {
    let pieces = ["a", " ", ",", "\t", "\"", "\n", "\r", "\\", "é", "😀", "\0", "NULL", "=", "\u{feff}", "1", "{"];
    (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>().into()
}

fn batch(fields: &[Field], rows: &[Vec<Value>]) -> Batch {
    Batch::from_values(&fields.iter().map(|field| field.data_type.clone()).collect::<Vec<_>>(), rows)
}

fn create(path: &Path, fields: &[Field], options: WriteOptions) -> FileWriter {
    FileWriter::create(path, fields, options).unwrap()
}

fn write(path: &Path, fields: &[Field], rows: &[Vec<Value>]) {
    let mut writer = create(path, fields, WriteOptions::default());
    for rows in rows.chunks(50) {
        writer.write(&batch(fields, rows)).unwrap();
    }
    writer.finish().unwrap();
}

fn rows_of(path: &Path, declaration: &str) -> Vec<Vec<Value>> {
    let blocks =
        read_blocks(&mut open(&FileInput::path(path), schema(declaration), ReadMode::default()).unwrap()).unwrap();
    let rows = |records: &Records| {
        assert!(records.rejected.is_empty(), "{}: {:?}", path.display(), records.rejected[0]);
        (0..records.batch.len()).map(|row| records.batch.row_values(row)).collect::<Vec<_>>()
    };
    blocks.iter().flat_map(|block| rows(&block.parts[0])).collect()
}

#[test]
fn every_output_reads_back_as_the_same_table() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    for (declaration, count) in [(EVERY_TYPE, 200), ("TABLE t (a VARCHAR)", 60), ("TABLE t (a VARCHAR, b VARCHAR)", 0)]
    {
        let fields = declare(declaration).0.visible_columns().to_vec();
        let mut row = || fields.iter().map(|field| random_value(&field.data_type, &mut random)).collect();
        let mut rows: Vec<Vec<Value>> = (0..count).map(|_| row()).collect();
        rows.extend(vec![vec![Value::Null; fields.len()]; 3]);
        for (name, rows) in NAMES.iter().flat_map(|name| [(name, &rows[..]), (name, &[])]) {
            let path = folder.path().join(name);
            write(&path, &fields, rows);
            let read = rows_of(&path, declaration);
            assert_eq!(read.len(), rows.len(), "{name}");
            for (read, written) in read.iter().zip(rows) {
                assert_eq!(read, written, "{name}");
            }
        }
    }
}

#[test]
fn binary_files_declare_their_columns_and_fit_other_types() {
    let folder = tempfile::tempdir().unwrap();
    let fields = declare(EVERY_TYPE).0.visible_columns().to_vec();
    for path in
        NAMES.iter().filter(|name| matches!(**name, "a.avro" | "a.parquet")).map(|name| folder.path().join(name))
    {
        write(&path, &fields, &[]);
        let inferred = infer_columns(&FileInput::path(&path), &Options::default()).unwrap();
        let changed = inferred.iter().zip(&fields).filter(|(inferred, written)| inferred != written);
        let changed: Vec<_> = changed.map(|(field, _)| format!("{} {}", field.name, field.data_type)).collect();
        // Parquet's own intervals have no sign and no microseconds, and neither format tells the kinds of JSON apart.
        let span = if path.ends_with("a.parquet") { &["span VARCHAR"][..] } else { &[] };
        assert_eq!(
            (inferred.len(), changed),
            (fields.len(), [span, &["document JSON"]].concat().iter().map(ToString::to_string).collect())
        );

        let pair = [Field::new("ID", DataType::BigInt), Field::new("name", DataType::Double)];
        write(&path, &pair, &[1_i64, 1 << 40, 3].map(|id| vec![id.into(), 0.5.into()]));
        let lines = read_input(&FileInput::path(&path), schema("STREAM s (id INT, name VARCHAR)"));
        assert_lines(lines, &["1: 1 \"0.5\"", "2! column id: …declare a BIGINT", "3: 3 \"0.5\""]);
        super::resuming::check_every_position(&path, 3);

        let bytes = fs::read(&path).unwrap();
        let cut = read("STREAM s (id BIGINT)", path.to_str().unwrap(), &bytes[..bytes.len() - 5]);
        assert_lines(cut, &["error: …cannot read the file as …"]);
    }
}

#[cfg(feature = "parquet")]
#[test]
fn row_groups_come_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let fields = [Field::new("n", DataType::BigInt)];
    let path = folder.path().join("a.parquet");
    let numbers = (0..140_000).collect::<Vec<i64>>();
    let mut writer = create(&path, &fields, WriteOptions::default());
    writer.write(&Batch::new(vec![crate::value::Column::big_ints(numbers.clone())], numbers.len())).unwrap();
    writer.finish().unwrap();
    assert!(rows_of(&path, "STREAM s (n BIGINT)").iter().map(|row| row[0].as_i64().unwrap()).eq(numbers));
}

#[test]
fn formulas_stay_text_for_a_spreadsheet() {
    let folder = tempfile::tempdir().unwrap();
    let fields = [Field::new("=a", DataType::Varchar), Field::new("n", DataType::Int)];
    let path = folder.path().join("a.csv");
    let mut writer = create(&path, &fields, WriteOptions { spreadsheet_safe: true, ..WriteOptions::default() });
    writer.write(&batch(&fields, &["=1+1", " @x", "a-b"].map(|text| vec![text.into(), (-1).into()]))).unwrap();
    writer.finish().unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "'=a,n\n'=1+1,-1\n' @x,-1\na-b,-1\n");
}

#[test]
fn a_whole_file_appears_only_when_it_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let fields = [Field::new("n", DataType::Int)];
    let path = folder.path().join("a.csv");
    fs::write(&path, "old").unwrap();
    let mut writer = create(&path, &fields, WriteOptions::default());
    writer.flush().unwrap();
    drop(writer);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_growing_file_grows_by_commits_and_resumes_at_one() {
    let folder = tempfile::tempdir().unwrap();
    let fields = [Field::new("n", DataType::Int)];
    let commit = |writer: &mut FileWriter, n: i32| {
        writer.write(&batch(&fields, &[vec![n.into()]])).and_then(|()| writer.flush()).unwrap()
    };
    for path in NAMES.iter().filter(|name| **name != "a.parquet").map(|name| folder.path().join(name)) {
        let in_mode = |mode| WriteOptions { mode, ..WriteOptions::default() };
        let mut writer = create(&path, &fields, in_mode(WriteMode::Growing));
        let length = commit(&mut writer, 1);
        let longest = commit(&mut writer, 2222);
        writer.write(&batch(&fields, &[vec![3.into()]])).unwrap();
        assert_eq!(rows_of(&path, "STREAM s (n INT)"), [[1.into()], [2222.into()]]);

        commit(&mut create(&path, &fields, in_mode(WriteMode::Resume { length })), 4);
        assert_eq!(rows_of(&path, "STREAM s (n INT)"), [[1.into()], [4.into()]]);
        assert!(FileWriter::create(&path, &fields, in_mode(WriteMode::Resume { length: longest + 9 })).is_err());
    }
}
