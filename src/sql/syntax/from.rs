//! `FROM`, joins, and ksqlDB's `WINDOW` clause.

use super::ast::{Constraint, FromItem, Join, Joined, Name, Rows, TimeWindow, WindowedRows, Within};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::plan::{JoinKind, WindowShape};
use crate::sql::system::Schema;

impl Parser<'_> {
    pub(super) fn joined(&mut self) -> Result<Joined> {
        let first = self.table_reference()?;
        let mut joins = Vec::new();
        while self.is_any(0, "JOIN INNER LEFT RIGHT FULL OUTER CROSS NATURAL ASOF SEMI ANTI") {
            joins.push(self.join()?);
        }
        Ok(Joined { first, joins })
    }

    fn table_reference(&mut self) -> Result<FromItem> {
        let start = self.span();
        let rows = self.rows()?;
        let span = self.since(start);
        self.refuse(&["WITH ORDINALITY", "FOR SYSTEM_TIME"])?;
        let alias = self.alias()?;
        let columns = if alias.is_some() { self.column_names()? } else { Vec::new() };
        self.refuse(&["TABLESAMPLE", "USING SAMPLE", "PIVOT", "UNPIVOT", "MATCH_RECOGNIZE"])?;
        Ok(FromItem { rows, alias, columns, span })
    }

    fn rows(&mut self) -> Result<Rows> {
        let lateral = self.eat("LATERAL");
        if self.at("(") && self.is_query(1) {
            let query = self.nested(Self::query_in_parentheses)?;
            return Ok(if lateral { Rows::Lateral(query) } else { Rows::Query(query) });
        }
        if self.eat("(") {
            let joined = self.nested(|parser| parser.joined().map(Box::new))?;
            self.expect(")")?;
            return Ok(Rows::Joined(joined));
        }
        if self.kind() == TokenKind::Text {
            let span = self.span();
            let path = Name { text: self.string()?, span };
            self.files.push(path.clone());
            return Ok(Rows::File(path));
        }
        if self.eat("TABLE (") {
            let rows = self.nested(Self::rows)?;
            self.expect(")")?;
            return Ok(rows);
        }
        if self.is_any(0, "SESSION CUMULATE") && self.is(1, "(") && self.is(2, "TABLE") {
            return Err(self.unsupported(&format!("{} as a table function", self.text(0).to_uppercase())));
        }
        if let Some(hops) = self.choose(&[("TUMBLE (", false), ("HOP (", true)]) {
            return self.nested(|parser| parser.windowed_rows(hops));
        }
        let (schema, name) = self.qualified_name()?;
        if self.eat("(") {
            return Ok(Rows::Function(name, self.nested(|parser| parser.list_until(")", Self::expr))?));
        }
        if schema != Schema::Public {
            return Ok(Rows::System(schema, name));
        }
        self.relations.push(name.text.clone());
        Ok(Rows::Named(name))
    }

    /// The arguments of `TUMBLE(TABLE rows, DESCRIPTOR(time), size [, offset])`, or of `HOP`, whose slide comes before
    /// its size. The words `TABLE` and `DESCRIPTOR` may be left out.
    fn windowed_rows(&mut self, hops: bool) -> Result<Rows> {
        if self.is(1, "=>") {
            return Err(self.unsupported("an argument given by name"));
        }
        self.eat("TABLE");
        let input = self.table_reference()?;
        self.expect(",")?;
        if self.at("DESCRIPTOR (") {
            self.advance();
        }
        let time = self.expr()?;
        let mut next = || {
            self.expect(",")?;
            self.expr()
        };
        let slide = if hops { Some(next()?) } else { None };
        let size = next()?;
        let offset = self.after(",", Self::expr)?;
        self.expect(")")?;
        Ok(Rows::Windowed(WindowedRows { input, time, slide, size, offset }.into()))
    }

    fn join(&mut self) -> Result<Join> {
        let start = self.span();
        let natural = self.eat("NATURAL");
        let as_of = self.eat("ASOF");
        let cross = self.eat("CROSS");
        let kind = if cross { JoinKind::Inner } else { self.join_kind() };
        self.expect("JOIN")?;
        let span = self.since(start);
        let right = self.table_reference()?;
        let mut within = self.after("WITHIN", Self::within)?;
        let constraint = if natural {
            Constraint::Natural
        } else if cross {
            Constraint::None
        } else if self.eat("USING") {
            Constraint::Using(self.parenthesized(Self::label)?)
        } else if self.eat("ON") {
            Constraint::On(self.expr()?)
        } else {
            return Err(self.expected_among("ON or USING", "WITHIN USING"));
        };
        if within.is_none() {
            within = self.after("WITHIN", Self::within)?;
        }
        Ok(Join { right, kind, as_of, within, constraint, span })
    }

    fn join_kind(&mut self) -> JoinKind {
        let kinds = [
            ("SEMI", JoinKind::Semi),
            ("ANTI", JoinKind::Anti),
            ("INNER", JoinKind::Inner),
            ("LEFT OUTER", JoinKind::Left),
            ("LEFT", JoinKind::Left),
            ("RIGHT OUTER", JoinKind::Right),
            ("RIGHT", JoinKind::Right),
            ("FULL OUTER", JoinKind::Full),
            ("FULL", JoinKind::Full),
            ("OUTER", JoinKind::Full),
        ];
        self.choose(&kinds).unwrap_or(JoinKind::Inner)
    }

    fn within(&mut self) -> Result<Within> {
        let is_pair = self.eat("(");
        let before = self.duration()?;
        let mut after = before;
        if is_pair {
            self.expect(",")?;
            after = self.duration()?;
            self.expect(")")?;
        }
        Ok(Within { before, after, grace: self.after("GRACE PERIOD", Self::duration)? })
    }

    pub(super) fn time_window(&mut self) -> Result<TimeWindow> {
        const SHAPES: &str = "TUMBLING HOPPING SESSION";
        let start = self.span();
        self.advance();
        // ksqlDB lets a window have a name, which nothing can use.
        if self.is_any(1, SHAPES) {
            self.name()?;
        }
        if !self.is_any(0, SHAPES) {
            return Err(self.expected_among("TUMBLING, HOPPING or SESSION", SHAPES));
        }
        let shape = self.window_shape()?;
        let mut window = TimeWindow { shape, grace: None, retention: None, span: start };
        while self.eat(",") {
            self.window_option(&mut window)?;
        }
        self.expect(")")?;
        window.span = self.since(start);
        Ok(window)
    }

    fn window_shape(&mut self) -> Result<WindowShape> {
        if self.eat("SESSION") {
            self.expect("(")?;
            return Ok(WindowShape::Session { gap: self.positive_duration()? });
        }
        let hopping = self.advance().eq_ignore_ascii_case("HOPPING");
        self.expect("( SIZE")?;
        let size = self.positive_duration()?;
        let mut advance = size;
        if hopping {
            self.expect(", ADVANCE BY")?;
            advance = self.positive_duration()?;
        }
        Ok(WindowShape::Hopping { size, advance, time_zone: None })
    }

    fn window_option(&mut self, window: &mut TimeWindow) -> Result<()> {
        if window.grace.is_none() && self.eat("GRACE") {
            self.expect("PERIOD")?;
            window.grace = Some(self.duration()?);
        } else if window.retention.is_none() && self.eat("RETENTION") {
            window.retention = Some(self.duration()?);
        } else if let WindowShape::Hopping { time_zone: zone @ None, .. } = &mut window.shape
            && self.eat_any(&["TIMEZONE", "TIME ZONE"])
        {
            *zone = Some(self.string()?);
        } else {
            let is_session = matches!(window.shape, WindowShape::Session { .. });
            let options = if is_session { "GRACE PERIOD or RETENTION" } else { "GRACE PERIOD, RETENTION or TIMEZONE" };
            return Err(self.expected_among(&format!("one {options}"), "GRACE RETENTION TIMEZONE"));
        }
        Ok(())
    }

    fn positive_duration(&mut self) -> Result<i64> {
        let start = self.span();
        match self.duration()? {
            0 => Err(self.error(ErrorKind::Invalid, self.since(start), "this length of time must be more than zero")),
            duration => Ok(duration),
        }
    }
}
