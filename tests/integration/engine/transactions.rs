//! What a transaction sees, and when its `COMMIT` is refused.

use millpond::ErrorKind;

use super::{Folder, engine, failure, select};

const BANK: &str = "
    CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);
    CREATE TABLE total AS SELECT SUM(cents) AS cents FROM accounts;
    INSERT INTO accounts VALUES (1, 100), (2, 0), (3, 0);";

#[test]
fn a_commit_fails_exactly_if_another_has_changed_what_it_read_or_wrote() {
    let withdraw = "UPDATE accounts SET cents = cents - 100 WHERE id = 1 AND cents >= 100";
    let cases = [
        (withdraw, withdraw, true),
        (withdraw, "UPDATE accounts SET cents = 5 WHERE id = 2", false),
        ("UPDATE accounts SET cents = 7 WHERE id = 1", "UPDATE accounts SET cents = 5 WHERE id = 1", true),
        ("INSERT INTO accounts VALUES (4, 1)", "INSERT INTO accounts VALUES (4, 2)", true),
        ("INSERT INTO accounts VALUES (4, 1)", "INSERT INTO accounts VALUES (5, 2)", false),
        ("DELETE FROM accounts WHERE cents = 0", "INSERT INTO accounts VALUES (4, 0)", true),
        ("DELETE FROM accounts WHERE cents = 0", "INSERT INTO accounts VALUES (4, 9)", false),
        ("SELECT * FROM total; INSERT INTO accounts VALUES (4, 1)", "INSERT INTO accounts VALUES (5, 2)", true),
        ("SELECT * FROM total; INSERT INTO accounts VALUES (4, 1)", "INSERT INTO accounts VALUES (5, 0)", false),
        ("SELECT * FROM accounts", "DELETE FROM accounts", false),
        (
            "UPDATE accounts SET cents = CAST(RANDOM() * 1e9 AS BIGINT) WHERE id = 1",
            "DELETE FROM accounts WHERE id = 2",
            false,
        ),
        ("CREATE TABLE more (n INT)", "CREATE TABLE more (n BIGINT)", true),
        ("CREATE TABLE more (n INT); INSERT INTO more VALUES (1)", "CREATE TABLE other (n BIGINT)", false),
    ];
    for (own, others, conflicts) in cases {
        let mut first = engine(BANK);
        first.execute(&format!("BEGIN; {own}")).unwrap();
        let mut second = first.session();
        second.execute(others).unwrap();
        let before = select(&mut second, "SELECT * FROM accounts");

        let outcome = first.execute("COMMIT");
        assert_eq!(
            outcome.err().map(|error| error.kind()),
            conflicts.then_some(ErrorKind::Conflict),
            "{own} / {others}"
        );
        assert!(!first.in_transaction());
        if conflicts {
            assert_eq!(select(&mut first, "SELECT * FROM accounts"), before, "{own}");
        }
    }
}

#[test]
fn what_a_transaction_has_read_of_its_own_writes_is_what_it_commits() {
    let mut first =
        engine("CREATE TABLE users (id INT PRIMARY KEY, token VARCHAR); INSERT INTO users VALUES (1, NULL), (2, NULL)");
    first.execute("BEGIN; UPDATE users SET token = UUID() WHERE id < 3").unwrap();
    let seen = select(&mut first, "SELECT token FROM users WHERE id < 3");
    first.session().execute("INSERT INTO users VALUES (3, 'x')").unwrap();
    first.execute("COMMIT").unwrap();
    assert_ne!(seen[0], seen[1]);
    assert_eq!(select(&mut first, "SELECT token FROM users WHERE id < 3"), seen);
}

#[test]
fn definitions_are_part_of_a_transaction() {
    let mut engine = engine(BANK);
    let changes = "BEGIN; INSERT INTO accounts VALUES (4, 1); ALTER TABLE accounts ADD note VARCHAR DEFAULT 'old';
        INSERT INTO accounts VALUES (5, 2, 'new'); CREATE VIEW notes AS SELECT note, COUNT(*) AS n FROM accounts GROUP BY note;
        DROP VIEW total;";
    let notes = "SELECT * FROM notes ORDER BY note";
    engine.execute(changes).unwrap();
    assert_eq!(select(&mut engine, notes), ["new,1", "old,4"]);
    assert_eq!(select(&mut engine.session(), "SELECT * FROM total"), ["100"]);
    engine.execute("ROLLBACK").unwrap();
    assert_eq!(failure(&mut engine, notes), ErrorKind::UnknownRelation);
    assert_eq!(select(&mut engine, "SELECT * FROM accounts WHERE id > 2"), ["3,0"]);

    engine.execute(&format!("{changes} COMMIT")).unwrap();
    assert_eq!(select(&mut engine.session(), notes), ["new,1", "old,4"]);
}

#[test]
fn a_script_rolls_its_definitions_back_too() {
    let folder = Folder::with(&[]);
    let script = format!(
        "{BANK} BEGIN; DROP VIEW total; CREATE TABLE more (n INT); INSERT INTO more VALUES (1); ROLLBACK; SELECT * FROM total;"
    );
    for _ in 0..2 {
        assert_eq!(super::printed(folder.resumed(&script)), ["-: 100"]);
    }
}

#[test]
fn an_update_may_move_keys_but_not_onto_another_row() {
    let mut engine = engine(BANK);
    assert_eq!(failure(&mut engine, "UPDATE accounts SET id = 2 WHERE id = 1"), ErrorKind::Unique);
    assert_eq!(failure(&mut engine, "UPDATE accounts SET id = 9"), ErrorKind::Unique);
    engine.execute("UPDATE accounts SET id = id + 1").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM accounts"), ["2,100", "3,0", "4,0"]);
}

#[test]
fn a_failed_write_aborts_its_transaction() {
    let mut engine = engine(BANK);
    engine.execute("BEGIN; UPDATE accounts SET cents = 0 WHERE id = 1").unwrap();
    assert!(engine.insert("accounts", &(2, "much")).is_err());
    assert_eq!(failure(&mut engine, "SELECT 1"), ErrorKind::Aborted);
    assert_eq!(failure(&mut engine, "COMMIT"), ErrorKind::Aborted);
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["100"]);
}

#[test]
fn a_commit_is_visible_and_durable_when_it_returns() {
    let folder = Folder::with(&[]);
    let mut engine = folder.stored().build().unwrap();
    engine.execute(&format!("{BANK} BEGIN; INSERT INTO accounts VALUES (4, 1); COMMIT")).unwrap();
    assert_eq!(super::lines(&engine.reader().snapshot().query("SELECT * FROM total", ()).unwrap()), ["101"]);
    drop(engine);
    assert_eq!(select(&mut folder.stored().build().unwrap(), "SELECT * FROM total"), ["101"]);
}
