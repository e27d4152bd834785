from html.parser import HTMLParser

NASTY = '<script>alert("x")</script>\x1b[2J'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_users_text_stays_text(db):
    table = db.table(NASTY, [{NASTY: NASTY}])
    stream = db.stream("events", like=table)
    view = db.view("v", f"SELECT * FROM events WHERE \"{NASTY.replace(chr(34), 2 * chr(34))}\" = '{NASTY}'")
    changes = next(table.changes())
    for shown in (table, db.sql("SHOW TABLES"), changes, view, view.explain(), db.explain()):
        page = Page(shown)
        assert "script" not in page.tags
        assert "<script>" in "".join(page.texts)
        assert "\x1b" not in repr(shown)
    assert "\x1b" not in repr(stream) + repr(db)


def test_a_long_table_shows_its_start_and_its_count(db):
    table = db.table("numbers", {"n": range(1500)}, key="n")
    page = Page(table)
    assert page.tags.count("tr") == 21
    assert page.texts[:4] == ["numbers: 1,500 rows, of which 20 are shown", "n", "BIGINT", "0"]


def test_a_view_and_its_plan_as_text(revenue):
    assert repr(revenue).splitlines() == [
        "revenue: 2 rows",
        " shop  │ total",
        "───────┼───────",
        " north │  1200",
        " south │   450",
    ]
    assert "└─ Aggregate by shop" in repr(revenue.explain())
