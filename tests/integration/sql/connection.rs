//! What an engine makes of the statements that concern a client's connection.

use millpond::ErrorKind;

use super::transcript::Session;

#[test]
fn an_engine_keeps_settings_as_properties() {
    let mut session = Session::new(1);
    session.run("SET session = 1; SET local.a TO 'x', y; SET b = 2; RESET b").unwrap();
    assert_eq!(session.run("SHOW PROPERTIES").unwrap(), ["name | value", "local.a | x, y", "session | 1"]);
}

#[test]
fn an_engine_refuses_what_only_a_connection_can_answer() {
    let mut session = Session::new(1);
    for text in ["DISCARD ALL", "DEALLOCATE ALL", "SET TIME ZONE 'UTC'", "SET LOCAL a = 1", "SET a = 5 s"] {
        assert_eq!(session.run(text).unwrap_err().kind(), ErrorKind::Unsupported, "{text}");
    }
    assert_eq!(session.run("SHOW timezone").unwrap_err().kind(), ErrorKind::Syntax);
    assert!(session.run("SHOW STREMS").unwrap_err().hint().unwrap().contains("STREAMS"));
    assert!(session.run("SET a = 1 SELECT 1").unwrap_err().hint().unwrap().contains("semicolon"));
}
