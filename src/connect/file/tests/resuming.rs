//! Positions, and files that grow.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use super::super::Position;
use super::*;
use crate::ErrorKind;

const SOURCE: &str = "STREAM s (id INT, name VARCHAR)";

fn blocks_from(path: &Path, resume: Option<Position>) -> Result<Vec<DecodedBlock>> {
    let resume = resume.map(|position| Position::from_text(&position.to_text()).unwrap());
    read_blocks(&mut open(&FileInput::path(path), schema(SOURCE), ReadMode { positions: true, resume, follow: false })?)
}

fn append(path: &Path, text: impl AsRef<[u8]>) {
    OpenOptions::new().append(true).create(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The position after each record, rejected ones too.
fn positions(blocks: &[DecodedBlock]) -> Vec<Position> {
    let of_block = |block: &DecodedBlock| {
        let mut rows = 0;
        let mut rejected = 0;
        let after = |line: &String| {
            *(if line.contains('!') { &mut rejected } else { &mut rows }) += 1;
            block.position_after(0, rows, rejected)
        };
        show(&block.parts[0]).iter().map(after).collect::<Vec<_>>()
    };
    blocks.iter().flat_map(of_block).collect()
}

/// Resumes after every record, as the files stand, and again once they have been written anew.
pub(super) fn check_every_position(path: &Path, records: usize) {
    let blocks = blocks_from(path, None).unwrap();
    let all = show_all(&blocks);
    assert_eq!(all.len(), records, "{all:?}");
    for _ in 0..2 {
        for (used, position) in positions(&blocks).into_iter().enumerate() {
            assert_eq!(show_all(&blocks_from(path, Some(position)).unwrap()), all[used + 1..], "{}", path.display());
        }
        for file in FileInput::path(path).paths().unwrap() {
            fs::copy(&file, file.with_file_name("copy"))
                .and_then(|_| fs::rename(file.with_file_name("copy"), file))
                .unwrap();
        }
    }
}

#[test]
fn reading_resumes_after_any_record() {
    let folder = tempfile::tempdir().unwrap();
    let csv = "title\r\nid,name\r\n1,\"a\nb\"\r\nx,bad\r\n\r\n3,c";
    let files: [(&str, &[u8]); 5] = [
        ("part1.csv", csv.as_bytes()),
        ("part2.csv.gz", &gzip(csv)),
        ("part3.jsonl", b"{\"id\":1,\"name\":\"\xe9\"}\nbad\n\n{\"id\":3}\n"),
        ("part4.json", b"[{\"id\":1}, 7, {\"id\":\n3}]"),
        ("part5.csv", b"id,name\r1,a\r2,b\r3,c\r"),
    ];
    for (name, bytes) in files {
        append(&folder.path().join(name), bytes);
        check_every_position(&folder.path().join(name), 3);
    }
    check_every_position(&folder.path().join("part*"), 15);
}

#[test]
fn a_file_may_grow_but_not_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    let long = "x".repeat(200_000);
    let text = format!("id,name\n1,{long}\n2,{long}\n3,{long}\n4,d");
    append(&path, &text);
    let read = positions(&blocks_from(&path, None).unwrap());
    assert_lines(show_all(&blocks_from(&path, Some(read[2])).unwrap()), &["5: 4 \"d\""]);

    append(&path, "\n5,e\n");
    assert_lines(show_all(&blocks_from(&path, Some(read[3])).unwrap()), &["6: 5 \"e\""]);
    fs::write(&path, text.replace("4,d", "4,mended")).unwrap();
    assert_lines(show_all(&blocks_from(&path, Some(read[2])).unwrap()), &["5: 4 \"mended\""]);

    for changed in [text.replace("2,x", "2,y"), text.replace("4,d", "4,dd"), text[..1000].to_owned(), String::new()] {
        fs::write(&path, changed).unwrap();
        assert_eq!(blocks_from(&path, Some(read[3])).err().map(|error| error.kind()), Some(ErrorKind::State));
    }
}

/// Reads a followed input until it has given `count` records and has caught up.
fn follow(reader: &mut FileReader, count: usize) -> Vec<String> {
    let mut lines = show_all(&read_blocks(reader).unwrap());
    while lines.len() < count {
        lines.extend(show_all(&read_blocks(reader).unwrap()));
    }
    lines
}

#[test]
fn half_a_line_is_not_yet_a_record() {
    let folder = tempfile::tempdir().unwrap();
    let first = folder.path().join("1.csv");
    let second = folder.path().join("2.csv.gz");
    let mode = ReadMode { follow: true, ..ReadMode::default() };
    let mut reader = open(&FileInput::path(folder.path().join("*")), schema(SOURCE), mode).unwrap();
    assert_lines(follow(&mut reader, 0), &[]);
    append(&first, "id,name\n1,a\n2,\"b\n");
    assert_lines(follow(&mut reader, 1), &["2: 1 \"a\""]);
    append(&first, "c\"\n3,d");
    assert_lines(follow(&mut reader, 1), &["3: 2 \"b\\nc\""]);
    append(&second, gzip("name,id\ne,4\n"));
    assert_lines(follow(&mut reader, 2), &["5: 3 \"d\"", "2: 4 \"e\""]);
    append(&second, gzip("f,5\n"));
    assert_lines(follow(&mut reader, 1), &["3: 5 \"f\""]);
    fs::write(&second, "").unwrap();
    assert!(read_blocks(&mut reader).err().unwrap().message().contains("cut short or replaced"));
}
