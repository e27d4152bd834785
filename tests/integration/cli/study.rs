use serde_json::Value;

use super::{Finished, Scratch, in_repository};

#[test]
fn the_manuals_command_prints_what_the_manual_shows_but_for_its_figures() {
    let shown = include_str!("../../../docs/study.md").split("```").nth(1).unwrap();
    let (command, output) = shown.strip_prefix("console\n$ millpond ").unwrap().split_once('\n').unwrap();
    let scratch = Scratch::with(&[]);
    std::fs::create_dir(scratch.path("datasets")).unwrap();
    for file in
        ["flights.sql", "flight_changes.csv", "airlines.csv", "planes.csv"].map(|name| format!("datasets/{name}"))
    {
        std::fs::copy(in_repository(&file), scratch.path(&file)).unwrap();
    }
    let words = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
    assert_eq!(words(&scratch.run(&format!("{command} --turns 1")).success()), words(output));
}

#[test]
fn it_sweeps_a_pipe_and_writes_json_and_a_chart() {
    let sales: String = (0..3000).map(|n| format!("{},{n}\n", n % 3)).collect();
    let script = "CREATE TABLE \"<b>\" WITH (STRATEGY='multiset') AS SELECT shop, MAX(cents) FROM sales GROUP BY 1;
                  CREATE TABLE plain AS SELECT * FROM sales;
                  SELECT SUM(cents) FROM sales";
    let scratch = Scratch::with(&[]);
    let arguments = "study --input sales=- --workers 1,2 --commit-every 7,1000 --turns 1 --json - --svg state.svg";
    let printed = Finished::of(scratch.with_sql(arguments, script), &format!("shop,cents\n{sales}")).success();

    let comparisons: Vec<Value> = serde_json::from_str(&printed).unwrap();
    assert_eq!(comparisons.len(), 8);
    assert_eq!(comparisons[4]["aggregates"][0]["call"], "SUM(cents)");
    for (comparison, number) in comparisons.iter().zip(0..) {
        let (view, strategy) = if number < 4 { ("<b>", "append-only") } else { ("query_1", "invertible") };
        assert!(comparison["view"] == view && comparison["aggregates"][0]["strategy"] == strategy, "{comparison}");
        assert!(comparison["workers"] == 1 + number % 2 && comparison["records"] == 3000, "{comparison}");
        let [cheapest, multiset] =
            ["cheapest", "multiset"].map(|side| comparison[side]["peak_state_bytes"].as_u64().unwrap());
        assert!(multiset > 4 * cheapest, "{comparison}");
        let samples = comparison["multiset"]["state"].as_array().unwrap().len();
        assert!(if comparison["commit_size"] == 7 { (100..300).contains(&samples) } else { samples == 3 }, "{samples}");
    }
    let chart = scratch.read("state.svg");
    assert!(chart.contains("&lt;b&gt;") && !chart.contains("<b>"));
}

#[test]
fn what_cannot_be_studied_is_refused_before_anything_is_lost() {
    let scratch = Scratch::sales();
    let study = |flags: &str| scratch.run(&format!("study sales.sql --input orders=orders.csv {flags}"));
    assert!(study("--json orders.csv").failure(1).contains("is an input"));
    assert!(study("--view orders").failure(1).contains("no aggregate"));
    assert!(study("--view revenu").failure(2).contains("did you mean revenue?"));
    assert!(study("--turns 1").success().contains("Retractions come from table orders."));
}

#[test]
fn only_the_commits_of_inputs_have_a_latency() {
    let scratch = Scratch::with(&[("one.csv", "n\n1\n")]);
    let study = |script| Finished::of(scratch.with_sql("study --turns 1 --commit-every 10", script), "").success();
    assert!(study("SELECT MAX(n) FROM 'one.csv'").contains("commit latency"));
    let own = study("CREATE TABLE t (n INT); CREATE TABLE m AS SELECT MAX(n) FROM t; INSERT INTO t VALUES (1)");
    assert!(own.contains("state at its peak") && !own.contains("commit latency"), "{own}");
}
