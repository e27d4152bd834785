from datetime import timedelta

import polars
import pytest
from conftest import ORDERS, REVENUE, append, totals, until

import millpond

HEADER = "id,shop,cents\n"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text(HEADER + "1,north,900\n2,north,300\n3,south,450\n")
    return path


def test_a_replay_is_stepped_through(db, path):
    orders = db.table("orders", like=path, key="id")
    revenue = db.view("revenue", REVENUE)
    seen = [
        (commit.rows, commit.changes["revenue"].added, len(revenue)) for commit in orders.replay(path, commit_every=2)
    ]
    assert seen == [(2, [{"shop": "north", "total": 1200}], 1), (1, [{"shop": "south", "total": 450}], 2)]


def test_a_table_stays_as_it_is_during_a_replay(db, path):
    orders = db.table("orders", like=path, key="id")
    commits = orders.replay(path)
    next(commits)
    with pytest.raises(millpond.UsageError, match="while a file is read"):
        orders.drop()
    commits.close()
    assert len(orders) == 1
    orders.drop()


def test_an_unreadable_record_stops_a_load_or_is_warned_of(db, path):
    append(path, "4,east,many\n5,east,1\n")
    columns = {"id": "INT", "shop": "VARCHAR", "cents": "INT"}
    with pytest.raises(millpond.DataError, match="orders.csv:5"):
        db.table("orders", path, columns=columns)
    with pytest.warns(millpond.ProblemWarning, match="orders.csv:5.*left out"):
        assert len(db.table("orders", path, columns=columns, on_error="skip")) == 4
    with pytest.raises(millpond.StorageError, match="missing.csv"):
        db.table("missing", path.with_name("missing.csv"))


def test_a_files_options_and_warnings(db, path):
    append(path, "4,east,NA\n")
    with pytest.warns(millpond.ProblemWarning, match="NA"):
        db.table("guessed", path)
    with pytest.warns(millpond.ProblemWarning, match="NA"):
        db.sql(f"SELECT * FROM '{path}'")
    assert db.table("told", path, key="id", null="NA")[4]["cents"] is None


def test_a_file_is_followed_across_restarts_with_nothing_read_twice(path, tmp_path):
    for added, total in [(1, 451), (10, 461)]:
        with millpond.connect(tmp_path / "state") as db:
            db.stream("orders", path, follow=True)
            revenue = db.view("revenue", REVENUE)
            assert revenue["north"]["total"] == 1200
            append(path, f"4,south,{added}\n")
            until(lambda revenue=revenue, total=total: revenue["south"]["total"] == total)


def test_a_followed_file_that_fails_raises_in_the_next_call(db, path):
    orders = db.table("orders", path, key="id", follow=True)
    append(path, "4,east,1\n5,east,many\n")
    with pytest.raises(millpond.DataError, match="orders.csv:6"):
        db.wait(60)
    assert len(orders) == 4


def test_following_can_be_stopped(db, path):
    orders = db.table("orders", path, key="id", follow=True)
    with pytest.raises(millpond.UsageError, match="has an input already"):
        orders.follow(path)
    orders.unfollow()
    orders.drop()
    assert list(db) == []


def test_run_replays_frames_and_paths(path, tmp_path):
    script = f"CREATE TABLE revenue AS {REVENUE};"
    report = millpond.run(script, {"orders": polars.DataFrame(ORDERS)})
    assert (totals(report.results["revenue"]), report.stats["records"]) == ({"north": 1200, "south": 450}, 3)

    (tmp_path / "script.sql").write_text(script)
    millpond.run(tmp_path / "script.sql", {"orders": path}, changes={"revenue": tmp_path / "out.csv"}, commit_every=2)
    assert (tmp_path / "out.csv").read_text() == "shop,total,__commit,__diff\nnorth,1200,0,1\nsouth,450,1,1\n"


@pytest.mark.parametrize("span", [timedelta(minutes=90), [timedelta(minutes=90)]])
def test_run_does_not_take_durations_for_numbers(span):
    with pytest.raises(millpond.DataError, match="duration"):
        millpond.run("SELECT * FROM t", {"t": polars.DataFrame({"span": [span]})})


def test_messages_name_pythons_keywords(path):
    append(path, "4,east,0\n")
    with pytest.raises(millpond.DataError, match='on_error="skip"'):
        millpond.run("CREATE TABLE shares AS SELECT 1 / cents FROM orders;", {"orders": path})


def test_a_refused_edit_names_the_keyword_that_allows_it(path, tmp_path):
    script = "CREATE STREAM sales (id INT, shop VARCHAR, cents INT); CREATE TABLE top AS SELECT {}(cents) FROM sales;"
    millpond.run(script.format("MAX"), {"sales": path}, state=tmp_path / "state")
    with pytest.raises(millpond.StorageError) as refusal:
        millpond.run(script.format("MIN"), {"sales": path}, state=tmp_path / "state")
    assert refusal.value.hint == 'put it back, or accept the loss with rebuild=["top"]'
    millpond.run(script.format("MIN"), {"sales": path}, state=tmp_path / "state", rebuild=["top"])


def test_the_study_finds_the_cost_of_a_multiset():
    sales = polars.DataFrame({"shop": "north", "cents": range(3000)})
    study = millpond.study("SELECT shop, MAX(cents) FROM sales GROUP BY shop", {"sales": sales}, turns=1)
    [comparison] = study.comparisons
    assert comparison["multiset"]["peak_state_bytes"] > comparison["cheapest"]["peak_state_bytes"]
    assert "append-only" in repr(study) and study.svg.startswith("<svg")
