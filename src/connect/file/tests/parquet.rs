//! Parquet files in layouts that other programs write, and millpond does not.

use std::sync::Arc;

use ::parquet::column::writer::ColumnWriter;
use ::parquet::data_type::{ByteArray, Int96};
use ::parquet::file::properties::WriterProperties;
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;

use super::super::infer_columns;
use super::*;

/// The values of a leaf.
enum Stored<'a> {
    Ints(&'a [i32]),
    /// Julian days.
    Int96(&'a [u32]),
    Bytes(&'a [&'a [u8]]),
}

/// A file of one row group. Each leaf has its values, definition levels and repetition levels.
fn file_of(fields: &str, leaves: &[(Stored<'_>, &[i16], &[i16])]) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for (values, definitions, repetitions) in leaves {
        let definitions = stated(definitions);
        let repetitions = stated(repetitions);
        let mut column = group.next_column().unwrap().unwrap();
        let written = match (column.untyped(), values) {
            (ColumnWriter::Int32ColumnWriter(leaf), Stored::Ints(ints)) => {
                leaf.write_batch(ints, definitions, repetitions)
            }
            (ColumnWriter::Int96ColumnWriter(leaf), Stored::Int96(days)) => {
                let times: Vec<Int96> = days.iter().map(|&day| vec![0, 0, day].into()).collect();
                leaf.write_batch(&times, definitions, repetitions)
            }
            (ColumnWriter::ByteArrayColumnWriter(leaf), Stored::Bytes(cells)) => {
                let cells: Vec<ByteArray> = cells.iter().map(|cell| cell.to_vec().into()).collect();
                leaf.write_batch(&cells, definitions, repetitions)
            }
            (ColumnWriter::FixedLenByteArrayColumnWriter(leaf), Stored::Bytes(cells)) => {
                let cells: Vec<_> = cells.iter().map(|cell| cell.to_vec().into()).collect();
                leaf.write_batch(&cells, definitions, repetitions)
            }
            _ => panic!("the values do not match the leaf"),
        };
        written.unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// Levels that are always zero are not given.
fn stated(levels: &[i16]) -> Option<&[i16]> {
    if levels.is_empty() { None } else { Some(levels) }
}

fn inferred_types(file: &[u8]) -> Vec<String> {
    let columns = infer_columns(&piped("a.parquet", file), &Options::default()).unwrap();
    columns.iter().map(|column| column.data_type.to_string()).collect()
}

fn legacy_lists() -> Vec<u8> {
    file_of(
        "repeated int32 bare;
         optional group two (LIST) { repeated int32 item; }
         optional group structs (LIST) { repeated group array { required int32 x; } }",
        &[
            (Stored::Ints(&[1, 2]), &[1, 1, 0], &[0, 1, 0]),
            (Stored::Ints(&[3]), &[2, 0], &[0, 0]),
            (Stored::Ints(&[4]), &[1, 2], &[0, 0]),
        ],
    )
}

const LEGACY_LISTS: &str = "STREAM s (bare ARRAY<INT>, two ARRAY<INT>, structs ARRAY<STRUCT<x INT>>)";

#[test]
fn lists_of_older_writers_are_arrays() {
    let file = legacy_lists();
    assert_eq!(inferred_types(&file), ["ARRAY<INT>", "ARRAY<INT>", "ARRAY<STRUCT<x INT>>"]);
    assert_lines(read(LEGACY_LISTS, "a.parquet", file), &["1: [1,…2] [3] []", "2: [] NULL […4…]"]);
}

#[test]
fn annotations_give_types_and_lose_nothing() {
    let long_minus_one = [0xff; 20];
    let file = file_of(
        "required int96 at;
         required fixed_len_byte_array(16) code (UUID);
         required fixed_len_byte_array(12) span (INTERVAL);
         required binary suit (ENUM);
         required binary cents (DECIMAL(9, 2));
         required int32 big (UINT_32);
         required fixed_len_byte_array(16) plain;",
        &[
            (Stored::Int96(&[5_373_484]), &[], &[]),
            (Stored::Bytes(&[&[0xab; 16]]), &[], &[]),
            (Stored::Bytes(&[&[14, 0, 0, 0, 3, 0, 0, 0, 250, 0, 0, 0]]), &[], &[]),
            (Stored::Bytes(&[b"club"]), &[], &[]),
            (Stored::Bytes(&[&long_minus_one]), &[], &[]),
            (Stored::Ints(&[-1]), &[], &[]),
            (Stored::Bytes(&[b"sixteen letters."]), &[], &[]),
        ],
    );
    assert_eq!(inferred_types(&file), ["TIMESTAMP", "UUID", "INTERVAL", "VARCHAR", "DECIMAL(9, 2)", "BIGINT", "BYTES"]);
    let source = "STREAM s (at TIMESTAMP, code VARCHAR, span INTERVAL, suit VARCHAR, cents DECIMAL(9, 2), big BIGINT, plain VARCHAR)";
    let expected = "1: 9999-12-31T00:00:00.000 \"abababab-abab-abab-abab-abababababab\" 1…year…2…mons…3…days…00:00:00.25 \"club\" \
        -0.01 4294967295 \"sixteen letters.\"";
    assert_lines(read(source, "a.parquet", file), &[expected]);
}

#[test]
fn a_column_that_nothing_keeps_is_not_read() {
    let fields = "required binary name (UTF8); required int32 n;";
    let file = file_of(fields, &[(Stored::Bytes(&[b"\xff"]), &[], &[]), (Stored::Ints(&[7]), &[], &[])]);
    let source = || schema("STREAM s (n INT, name VARCHAR)");
    assert_lines(read_input(&piped("a.parquet", &file), source()), &["error: a.parquet: …as Parquet…UTF-8…"]);
    assert_lines(read_input(&piped("a.parquet", &file), source().reading(&[0])), &["1: 7 NULL"]);
    assert_lines(read_input(&piped("a.parquet", &file), source().reading(&[])), &["1: NULL NULL"]);
}

#[test]
fn damage_to_a_plain_file_makes_no_panic() {
    check_damage(LEGACY_LISTS, "a.parquet", &legacy_lists());
}
