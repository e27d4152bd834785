use super::{Scratch, in_repository};

#[test]
fn the_demo_runs_anywhere_and_saves_a_script_that_runs() {
    let scratch = Scratch::with(&[]);
    let demo = scratch.run("demo").success();
    let (_, after_timing) = demo.split_once(" ms.\n").unwrap();
    insta::assert_snapshot!(after_timing);

    scratch.run("demo --save flights").success();
    assert!(scratch.run("explain flights/flights.sql").success().contains("multiset"));
    assert!(scratch.run("demo --save flights").failure(1).contains("flights"));
}

#[test]
fn explain_prints_text_or_a_graph() {
    let scratch = Scratch::sales();
    assert!(scratch.run("explain sales.sql").success().contains("invertible"));
    assert!(scratch.run("explain sales.sql --dot").success().starts_with("digraph"));
}

#[test]
fn compact_keeps_each_keys_newest_record() {
    let scratch = Scratch::with(&[("log.csv", "id,at,__deleted\n1,9,false\n2,1,false\n1,5,false\n2,2,true\n")]);
    assert_eq!(scratch.run("compact log.csv --key id").success(), "id,at,__deleted\n1,5,false\n2,,true\n");
    assert_eq!(scratch.run("compact log.csv --key id --version at --drop-tombstones").success(), "id,at\n1,9\n");
    scratch.run("compact log.csv").failure(2);
}

#[test]
fn diff_writes_the_changelog_between_two_tables() {
    let scratch = Scratch::with(&[("old.csv", "x,y,n\n1,1,x\n1,2,y\n2,1,z\n"), ("new.csv", "x,y,n\n1,1,x\n1,2,w\n")]);
    assert_eq!(scratch.run("diff old.csv new.csv --key x,y").success(), "x,y,n,__deleted\n1,2,w,false\n2,1,z,true\n");
}

#[test]
fn test_runs_each_case_of_each_file_and_shows_the_failures() {
    let cases = "\
CREATE STREAM s (n INT);
CREATE STREAM doubled AS SELECT n * 2 AS n FROM s;
--@test: doubles
INSERT INTO s VALUES (2);
ASSERT VALUES doubled (n) VALUES (4);
--@test: a wrong expectation
INSERT INTO s VALUES (3);
ASSERT VALUES doubled (n) VALUES (7);
--@test: refuses a second s
--@expected.message: already
CREATE STREAM s (n INT);
--@test: does not fail as it should
--@expected.error: SomeException
";
    let scratch =
        Scratch::with(&[("tests/a/cases.sql", cases), ("tests/plain.sql", "SELECT 1;"), ("tests/notes.txt", "")]);
    let finished = scratch.run("test tests");
    insta::assert_snapshot!(finished.stdout);
    assert_eq!(finished.failure(1), "error: 2 of 5 tests failed\n");
    assert_eq!(scratch.run("test tests/plain.sql").success(), "ok    tests/plain.sql\n1 test passed\n");
}

#[test]
fn every_command_has_an_example_and_every_flag_is_in_the_manual() {
    let scratch = Scratch::with(&[]);
    let manual = ["cli", "server", "study"].map(|page| in_repository(&format!("docs/{page}.md")));
    let manual = manual.map(|path| std::fs::read_to_string(path).unwrap());
    let overview = scratch.run("--help").success();
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"run"));
    for command in commands {
        let help = scratch.run(&format!("{command} --help")).success();
        assert!(help.contains("\nExample"), "{command}");
        for flag in help.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with("--"))
        {
            assert!(manual.iter().any(|page| page.contains(flag)), "{command} {flag}");
        }
    }
}

#[test]
fn completions_know_the_flags() {
    assert!(Scratch::with(&[]).run("completions bash").success().contains("--commit-every"));
}
