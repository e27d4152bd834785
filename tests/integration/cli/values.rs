//! Values in files that must not be rounded, wrapped or let through in silence.

use crate::connect::support::Job;

fn job(script: &str, records: &str) -> Job {
    let job = Job::new(script);
    job.write("t.csv", records);
    job
}

#[test]
fn a_count_past_63_bits_is_an_error() {
    let too_many = "a count of rows is more than 9223372036854775807";
    let cases = [
        ("SELECT COUNT(*) AS n FROM t", too_many),
        ("SELECT COUNT(k) AS n FROM t", too_many),
        ("SELECT g, COUNT(*) AS n FROM t GROUP BY g", too_many),
        ("SELECT g FROM t", too_many),
        ("SELECT k, COUNT(*) OVER () AS n FROM t", "the limit is 1073741824"),
    ];
    for (query, error) in cases {
        let script = format!("CREATE TABLE t (k INT, g INT) WITH (PATH='t.csv'); CREATE TABLE v AS {query};");
        let job = job(&script, &format!("k,g,__diff\n1,0,{0}\n2,0,{0}\n", i64::MAX));
        job.fails(&["--changes=v=v.csv"], error);
    }
}

#[test]
fn digits_past_the_microsecond_are_dropped_unless_rows_would_merge() {
    let records = "at,n\n2024-01-01 00:00:00.000001001,1\n2024-01-01 00:00:00.000001002,2\n";
    let stream = job("CREATE STREAM t (at TIMESTAMP, n INT) WITH (PATH='t.csv');", records);
    stream.succeeds(&["--output=t=out.csv"]);
    assert_eq!(stream.read("out.csv"), "at,n\n2024-01-01T00:00:00.000001,1\n2024-01-01T00:00:00.000001,2\n");

    let table = job("CREATE TABLE t (at TIMESTAMP PRIMARY KEY, n INT) WITH (PATH='t.csv');", records);
    table.fails(&["--output=t=out.csv"], "microsecond");
}

#[test]
fn a_record_that_breaks_a_constraint_is_rejected() {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR NOT NULL, units INT CHECK (units > 0),
                      shop VARCHAR DEFAULT 'north') WITH (PATH='t.csv');";
    let job = job(script, "id,name,units\n1,tea,2\n2,,2\n3,jam,0\n4,oil,\n");
    job.succeeds(&["--output=t=out.csv", "--on-error=skip", "--rejects=rejects.jsonl"]);
    assert_eq!(job.read("out.csv"), "id,name,units,shop\n1,tea,2,north\n4,oil,,north\n");
    assert_eq!(job.read("rejects.jsonl").lines().count(), 2);
}

#[test]
fn schemas_of_other_databases_load_as_they_are() {
    let script = "CREATE TABLE t (
                      id integer NOT NULL PRIMARY KEY, hit SMALLINT NOT NULL, flag CHAR NOT NULL, url TEXT NOT NULL,
                      code character varying(12), seen TIMESTAMP NOT NULL, day Date NOT NULL
                  ) WITH (PATH='t.csv');
                  CREATE TABLE v AS SELECT MIN(at.code) AS character FROM t AS at;";
    let job = job(script, "id,hit,flag,url,code,seen,day\n1,2,y,u,c,2013-07-15 10:00:00,2013-07-15\n");
    job.succeeds(&["--output=v=out.csv"]);
    assert_eq!(job.read("out.csv"), "character\nc\n");
}
