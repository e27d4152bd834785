//! Seeded damage to CSV and JSON.

use super::super::infer_columns;
use super::*;
use crate::seeds::for_seeds;

const SOURCE: &str = "TABLE t (k BIGINT PRIMARY KEY, s VARCHAR, x DOUBLE, c DECIMAL(6, 2), at TIMESTAMP, l ARRAY<INT>)";

const CSV_HEADER: &str = "k,s,x,c,at,l,__deleted\n";
const CSV_RECORDS: &str = "1,a,1.5,2.25,2024-03-04T10:00:00,[1],\n\
    -12345678901,\"b,\"\"c\"\"\nd\",-1e3,0,1709557500000,\"[1,null]\",false\r\n\
    3,,,,,,true\n\
    4,é \"x\",NaN,.5,4 Mar 2024 1:05 PM +01:00,[],\n";

const JSON_RECORDS: &str = r#"{"k":1,"s":"a","x":1.5,"c":2.25,"at":"2024-03-04T10:00:00","l":[1]}
{"k":-12345678901,"s":"b\"\u00e9\ud83d\ude00\n","x":-1e3,"c":0,"at":1709557500000,"l":[1,null]}
{"k": 3, "other": {"deep": [{}, "é"]}, "__deleted": true}
{"k": 4, "other": [], "__deleted": false}
"#;

/// What damage is made of. All of it is UTF-8, but the last two.
const PIECES: [&[u8]; 24] = [
    b"\"",
    b",",
    b"\n",
    b"\r\n",
    b" ",
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"-",
    b".",
    b"0",
    b"e",
    b"\\u",
    b"null",
    b"99999999999999999999",
    b"\"\"",
    b"\0",
    b"/",
    b"\xc3\xa9",
    b"\xe9",
    b"\xff",
];

fn damage(text: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = text.repeat(3).into_bytes();
    for _ in 0..random.usize(1..8) {
        let start = random.usize(..bytes.len() - 4);
        let piece = if random.bool() { PIECES[random.usize(..PIECES.len())] } else { b"" };
        bytes.splice(start..start + random.usize(..4), piece.iter().copied());
    }
    bytes
}

/// Reads an input in one block and in many, which must agree. `head` is what both see first.
fn read_both_ways(source: &SourceSchema, name: &str, head: &str, body: &[u8], seed: u64) -> Vec<String> {
    let bytes = [head.as_bytes(), body].concat();
    let records = |input: FileInput| {
        open(&input, source.clone(), ReadMode::default())
            .and_then(|mut reader| read_blocks(&mut reader))
            .map(|blocks| show_all(&blocks))
    };
    let whole = records(FileInput::reader(name, Cursor::new(head.to_owned()).chain(Cursor::new(body.to_vec()))));
    let pieces = Trickle { bytes: Cursor::new(body.to_vec()), random: fastrand::Rng::with_seed(seed) };
    let trickled = records(FileInput::reader(name, Cursor::new(head.to_owned()).chain(pieces)));
    assert_eq!(whole, trickled, "seed {seed}: {}", bytes.escape_ascii());
    // Inference may fail, but not panic.
    drop(infer_columns(&piped(name, body), &Options::default()));
    whole.unwrap_or_default()
}

#[test]
fn damaged_input_reads_the_same_wherever_blocks_end() {
    let source = schema(SOURCE);
    for_seeds(150, |random| {
        let seed = random.get_seed();
        read_both_ways(&source, "a.csv", CSV_HEADER, &damage(CSV_RECORDS, random), seed);
        let items = [damage(&JSON_RECORDS.replace('\n', ",\n"), random), b"\n{}]".to_vec()].concat();
        read_both_ways(&source, "a.json", "[{\"k\":0},\n", &items, seed);
    });
}

#[test]
fn a_json_line_is_malformed_just_when_another_parser_says_so() {
    let source = schema(SOURCE);
    for_seeds(150, |random| {
        let seed = random.get_seed();
        let body = damage(JSON_RECORDS, random);
        let lines = read_both_ways(&source, "a.jsonl", "{\"k\":0,\"s\":\"é\"}\n", &body, seed);
        for (number, line) in (2..).zip(body.split(|&byte| byte == b'\n')) {
            let Some(text) = str::from_utf8(line).ok().filter(|text| !text.trim_ascii().is_empty()) else { continue };
            let is_object =
                serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() && text.trim_start().starts_with('{');
            let is_malformed = lines.iter().any(|line| line.starts_with(&format!("{number}! cannot read the record")));
            assert_ne!(is_object, is_malformed, "seed {seed}: {text}");
        }
    });
}

#[test]
fn csv_fields_are_those_that_another_library_wrote() {
    let source = schema("STREAM s (n BIGINT, a VARCHAR, b VARCHAR)");
    for_seeds(150, |random| {
        let seed = random.get_seed();
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut expected = Vec::new();
        for _ in 0..random.usize(1..20) {
            let n = random.i64(..) >> random.u32(..64);
            let mut text = || {
                (0..random.usize(1..6)).map(|_| str::from_utf8(PIECES[random.usize(..22)]).unwrap()).collect::<String>()
            };
            let a = text();
            let b = text();
            writer.write_record([&n.to_string(), &a, &b]).unwrap();
            expected.push(format!("{n} {a:?} {b:?}"));
        }
        let lines = read_both_ways(&source, "a.csv", "n,a,b\n", &writer.into_inner().unwrap(), seed);
        assert_eq!(
            lines.iter().map(|line| line.split_once(' ').unwrap().1).collect::<Vec<_>>(),
            expected,
            "seed {seed}"
        );
    });
}
