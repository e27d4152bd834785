use super::{Finished, Scratch, in_repository};

const SHELL: &str = "shell sales.sql --input orders=orders.csv";

#[test]
fn piped_statements_may_span_lines_and_see_the_inputs() {
    let input =
        "INSERT INTO orders\nVALUES (5, 'a;\nb', 1);\nBEGIN; DELETE FROM orders; ROLLBACK;\nSELECT cents FROM revenue";
    assert_eq!(Scratch::sales().pipe(input, SHELL).success(), "cents\n1\n120\n");
}

#[test]
fn a_pipe_stops_at_its_first_error() {
    let finished = Scratch::sales().pipe("SELECT 1 AS a;\nSELECT * FROM revenu;\nSELECT 2 AS b;\n", SHELL);
    assert_eq!(finished.stdout, "a\n1\n");
    assert!(finished.failure(1).contains("did you mean revenue?"));
}

#[test]
fn explain_analyze_shows_live_state() {
    let printed = Scratch::sales().pipe("EXPLAIN ANALYZE revenue;", SHELL).success();
    assert!(printed.contains("holds 1 row") && printed.contains("largest groups: north"), "{printed}");
}

#[test]
#[ignore = "needs python3, for a pseudo-terminal"]
fn on_a_terminal_it_completes_aligns_and_updates_in_place() {
    let scratch = Scratch::sales();
    let mut python = scratch.program("python3");
    python.arg(in_repository("tests/integration/cli/terminal.py")).arg(env!("CARGO_BIN_EXE_millpond"));
    Finished::of(python.spawn().unwrap(), "").success();
    assert!(scratch.read("history").contains("SELECT * FROM revenue;"));
}

/// The contents of the tutorial's code blocks in one language.
fn tutorial_blocks(language: &str) -> Vec<&'static str> {
    let blocks = include_str!("../../../docs/tutorial.md").split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let typed = tutorial_blocks("sql");
    let orders = tutorial_blocks("csv");
    let (script, typed) = typed.split_last().unwrap();
    let scratch = Scratch::with(&[("sales.sql", script), ("orders.csv", orders[0])]);
    let as_csv = |table: &&str| -> String {
        let rows = table.lines().filter(|line| !line.starts_with('─'));
        rows.map(|row| row.split('│').map(str::trim).collect::<Vec<_>>().join(",") + "\n").collect()
    };
    let tables: Vec<String> = tutorial_blocks("text").iter().map(as_csv).collect();
    assert_eq!(scratch.pipe(&typed.concat(), "shell").success(), tables.join("\n"));

    let (command, output) = tutorial_blocks("console")[0].split_once('\n').unwrap();
    assert_eq!(scratch.run(command.strip_prefix("$ millpond ").unwrap()).success(), output);
}
