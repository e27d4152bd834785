//! `FROM 'path'`, and inputs that no statement declares.

use millpond::{Engine, ErrorKind, Outcome};

use super::{Folder, engine, failure, lines, printed, select};

const SALES: &str = "shop,cents\nsouth,7\nnorth,5\nnorth,1\nnorth,5\nwest,\n";

fn folder() -> Folder {
    Folder::with(&[("sales.csv", SALES), ("shops.jsonl", "{\"shop\":\"north\"}\n{\"shop\":\"east\"}\n")])
}

fn answer(engine: &mut Engine, sql: &str) -> Vec<String> {
    let Outcome::Rows(rows) = engine.run(sql, ()).unwrap() else { panic!("{sql}") };
    lines(&rows)
}

#[test]
fn a_file_answers_as_a_declared_table_does_however_it_is_read() {
    let queries = [
        "SELECT shop, COUNT(*), MAX(cents) FROM SALES GROUP BY 1 ORDER BY 1",
        "SELECT s.* FROM SALES s JOIN (SELECT shop, AVG(cents) AS mean FROM SALES GROUP BY 1) USING (shop) WHERE cents < mean",
        "SELECT * FROM SALES WHERE cents = (SELECT MIN(cents) FROM SALES)",
        "SELECT shops.shop, sales.cents FROM SALES FULL JOIN SHOPS ON sales.shop = shops.shop ORDER BY 1, 2",
        "SELECT shop, RANK() OVER (ORDER BY cents) FROM SALES ORDER BY 1, 2 LIMIT 3 OFFSET 1",
        "SELECT shop FROM SALES EXCEPT SELECT shop FROM SHOPS ORDER BY 1",
        "WITH big AS (SELECT * FROM SALES WHERE cents > 1) SELECT COUNT(*) FROM big a, big b",
        "SELECT DISTINCT shop FROM SALES UNION ALL SELECT 'x' ORDER BY 1",
    ];
    for query in queries {
        let folder = folder();
        let with = |sales: &str, shops: &str| query.replace("SALES", sales).replace("SHOPS", shops);
        let declared = "CREATE TABLE sales WITH (PATH='sales.csv'); CREATE TABLE shops WITH (PATH='shops.jsonl');";
        let expected = printed(folder.replay(&format!("{declared} {}", with("sales", "shops"))));
        assert!(!expected.is_empty());

        let by_path = with("'sales.csv'", "'shops.jsonl'");
        assert_eq!(printed(folder.replay(&by_path)), expected, "{query}");
        assert_eq!(printed(folder.resumed(&by_path)), expected, "{query}");
        assert_eq!(printed(folder.resumed(&by_path)), expected, "{query}");
        let mut by_name = folder.replay(&with("sales", "shops")).input("sales", folder.path("sales.csv"));
        if query.contains("SHOPS") {
            by_name = by_name.input("shops", folder.path("shops.jsonl"));
        }
        assert_eq!(printed(by_name), expected, "{query}");

        let [sales, shops] = ["sales.csv", "shops.jsonl"].map(|name| format!("'{}'", folder.path(name).display()));
        let in_session = answer(&mut engine(""), &with(&sales, &shops));
        assert_eq!(in_session.iter().map(|row| format!("-: {row}")).collect::<Vec<_>>(), expected, "{query}");
    }
}

#[test]
fn a_plain_query_keeps_the_order_of_the_file() {
    assert_eq!(
        printed(folder().replay("SELECT * FROM 'sales.csv' LIMIT 3")),
        ["-: south,7", "-: north,5", "-: north,1"]
    );
}

#[test]
fn paths_that_differ_only_in_case_or_come_from_variables_are_told_apart() {
    let folder = Folder::with(&[("a.csv", "n\n1\n"), ("A.csv", "n\n2\n")]);
    let script = "DEFINE f = 'A'; SELECT x.n, y.n FROM 'a.csv' x, '${f}.csv' y";
    assert_eq!(printed(folder.replay(script)), ["-: 1,2"]);
}

#[test]
fn diffs_are_applied_and_tombstones_ask_for_a_key() {
    let folder = Folder::with(&[
        ("diffs.csv", "n,__diff\n1,2\n2,1\n1,-1\n2,-1\n"),
        ("upserts.csv", "id,n,__deleted\n1,2,\n1,3,\n"),
    ]);
    assert_eq!(printed(folder.replay("SELECT * FROM 'diffs.csv'")), ["-: 1"]);
    assert_eq!(answer(&mut engine(""), &format!("FROM '{}'", folder.path("diffs.csv").display())), ["1"]);
    let error = folder.replay("SELECT * FROM 'upserts.csv'").run().unwrap_err();
    assert!(error.hint().unwrap().contains("PRIMARY KEY") && error.to_string().contains("^^^"), "{error}");
}

#[test]
fn an_undeclared_input_can_be_written_to_and_a_misspelt_one_is_refused() {
    let folder = folder();
    let replay = |script, name| folder.replay(script).input(name, folder.path("sales.csv"));
    assert_eq!(printed(replay("DELETE FROM sales WHERE cents > 1; SELECT COUNT(*) FROM sales", "sales")), ["-: 2"]);

    let script = "CREATE TABLE sales (shop VARCHAR, cents INT);";
    for error in [replay(script, "sale").run().unwrap_err(), replay(script, "sale").start().unwrap_err()] {
        assert_eq!(error.hint(), Some("did you mean sales?"));
    }
    let (mut engine, _running) = replay("", "later").start().unwrap();
    assert_eq!(select(&mut engine, "SELECT SUM(cents) FROM later"), ["18"]);
}

#[test]
fn a_session_reads_the_file_afresh_and_keeps_it_only_for_a_view() {
    let folder = folder();
    let file = format!("'{}'", folder.path("sales.csv").display());
    let mut engine = engine("CREATE TABLE copy (shop VARCHAR, cents INT);");
    let count = format!("SELECT COUNT(*) FROM {file}");
    assert_eq!(answer(&mut engine, &count), ["5"]);
    folder.append("sales.csv", "east,2\n");
    assert_eq!(answer(&mut engine, &count), ["6"]);
    let copy = format!("INSERT INTO copy SELECT * FROM {file} WHERE cents < $1");
    assert_eq!(engine.transaction(|tx| tx.write(&copy, (5,))).unwrap().0, 2);
    assert_eq!(engine.relations().len(), 1);

    assert_eq!(engine.query(&count, ()).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(failure(&mut engine.restricted_session(), &count), ErrorKind::Unsupported);
    engine.execute(&format!("CREATE TABLE total AS SELECT SUM(cents) FROM {file}")).unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["20"]);
}
