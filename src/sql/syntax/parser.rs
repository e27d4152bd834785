//! The parser's place among the tokens, and the moves that every rule uses.

use super::ast::Name;
use super::lexer::{Token, TokenKind, unquote};
use super::{Source, Span};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::system::Schema;
use crate::value::MAX_NESTING;

/// Words that are names only in quotes.
const RESERVED: &str = "AND AS ELSE FROM HAVING INTERSECT JOIN ON OR SELECT THEN UNION WHEN WHERE";

/// Words that may be names, but begin a clause where an alias could stand.
const CLAUSES: &str = "ANTI ASOF CROSS EMIT END EXCEPT FETCH FOR FULL GROUP INNER INTO LEFT LIMIT NATURAL OFFSET ORDER \
    OUTER PARTITION PIVOT QUALIFY RETURNING RIGHT SEMI SET TABLESAMPLE UNPIVOT USING WINDOW WITH WITHIN";

/// How much of an unexpected token an error quotes.
const MAX_QUOTED_CHARACTERS: usize = 40;

/// The words that cannot be names everywhere.
pub(in crate::sql) fn keywords() -> impl Iterator<Item = &'static str> {
    RESERVED.split(' ').chain(CLAUSES.split(' '))
}

pub(super) struct Parser<'a> {
    source: &'a Source,
    /// Ends with `TokenKind::End`.
    tokens: Vec<Token>,
    position: usize,
    depth: usize,
    /// The height of the tallest expression so far among those that share a parent.
    pub(super) height: usize,
    /// The names read so far in `FROM` clauses.
    pub(super) relations: Vec<String>,
    /// The paths that have been read there.
    pub(super) files: Vec<Name>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a Source, tokens: Vec<Token>) -> Self {
        let mut tokens = without_operator_wrappers(source, tokens);
        let end = tokens.last().map_or(0, |token| token.span.end);
        tokens.push(Token { kind: TokenKind::End, span: Span { start: end, end } });
        Self { source, tokens, position: 0, depth: 0, height: 0, relations: Vec::new(), files: Vec::new() }
    }

    pub(super) fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn kind(&self) -> TokenKind {
        self.peek(0).kind
    }

    pub(super) fn span(&self) -> Span {
        self.peek(0).span
    }

    /// A token as it was written.
    pub(super) fn text(&self, ahead: usize) -> &'a str {
        self.source.slice(self.peek(ahead).span)
    }

    /// The last token that was taken.
    fn previous(&self) -> Span {
        self.tokens[self.position.saturating_sub(1)].span
    }

    pub(super) fn previous_text(&self) -> &'a str {
        self.source.slice(self.previous())
    }

    /// From `start` to the last token that was taken.
    pub(super) fn since(&self, start: Span) -> Span {
        start.to(self.previous())
    }

    pub(super) fn text_since(&self, start: Span) -> &'a str {
        self.source.slice(self.since(start))
    }

    pub(super) fn advance(&mut self) -> &'a str {
        let text = self.text(0);
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        text
    }

    /// Whether a token is this keyword or symbol.
    pub(super) fn is(&self, ahead: usize, word: &str) -> bool {
        self.text(ahead).eq_ignore_ascii_case(word)
    }

    /// Whether a token is one of these keywords or symbols, which spaces separate.
    pub(super) fn is_any(&self, ahead: usize, words: &str) -> bool {
        let text = self.text(ahead);
        words.split(' ').any(|word| text.eq_ignore_ascii_case(word))
    }

    /// Whether the next tokens are these keywords or symbols, which spaces separate.
    pub(super) fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.is(ahead, word))
    }

    /// Takes a phrase, if it comes next.
    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    /// Takes the first of these phrases that comes next, if any does.
    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Takes a phrase, or else the one that spells out the default. Tells whether it was the first.
    pub(super) fn eat_or_default(&mut self, phrase: &str, default: &str) -> bool {
        if self.eat(phrase) {
            return true;
        }
        self.eat(default);
        false
    }

    /// Takes the first of these phrases that comes next, and gives its meaning.
    pub(super) fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        for &(phrase, meaning) in choices {
            if self.eat(phrase) {
                return Some(meaning);
            }
        }
        None
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        for word in phrase.split(' ') {
            if !self.eat(word) {
                return Err(self.expected(word));
            }
        }
        Ok(())
    }

    pub(super) fn error(&self, kind: ErrorKind, span: Span, message: impl Into<String>) -> Error {
        self.source.error(kind, span, message)
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let found: String = match self.kind() {
            TokenKind::End => "the end of the statement".to_owned(),
            _ => self.text(0).chars().take_while(|c| !c.is_control()).take(MAX_QUOTED_CHARACTERS).collect(),
        };
        self.error(ErrorKind::Syntax, self.span(), format!("expected {what}, found {found}"))
    }

    /// Like `expected`, and suggests the nearest of these keywords, which spaces separate.
    pub(super) fn expected_among(&self, what: &str, keywords: &str) -> Error {
        match self.kind() {
            TokenKind::Word if !self.is_any(0, keywords) => {
                self.expected(what).suggest(self.text(0), keywords.split(' '))
            }
            _ => self.expected(what),
        }
    }

    pub(super) fn unsupported(&self, what: &str) -> Error {
        self.error(ErrorKind::Unsupported, self.span(), format!("{what} is not supported"))
    }

    /// Refuses by name any of these phrases, if it comes next.
    pub(super) fn refuse(&self, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(self.unsupported(phrase)),
            None => Ok(()),
        }
    }

    /// Runs a rule one level deeper. Every cycle of rules passes through here, which bounds the stack.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            let message = format!("SQL may nest at most {MAX_NESTING} levels");
            return Err(self.error(ErrorKind::Limit, self.span(), message));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// One or more items, with commas between them. One may also follow the last, before a bracket or the end.
    pub(super) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.list_before(|_| false, item)
    }

    /// The items of a clause, whose last comma may come before the next clause.
    pub(super) fn clause_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let is_limit = |parser: &Self| {
            parser.at("LIMIT") && matches!(parser.peek(1).kind, TokenKind::Number | TokenKind::Parameter)
        };
        let is_next_clause = |parser: &Self| {
            parser.is_any(0, "FROM WHERE HAVING UNION INTERSECT")
                || parser.is(1, "BY")
                || is_limit(parser)
                || parser.at("EMIT CHANGES")
        };
        self.list_before(is_next_clause, item)
    }

    fn list_before<T>(
        &mut self,
        ends: impl Fn(&Self) -> bool,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(",") || self.kind() == TokenKind::End || self.is_any(0, ") ] }") || ends(self) {
                return Ok(items);
            }
        }
    }

    /// Any number of items, and then the symbol that closes them.
    pub(super) fn list_until<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.list(item)? };
        if self.eat(close) { Ok(items) } else { Err(self.expected(&format!("a comma or {close}"))) }
    }

    /// One or more items in parentheses.
    pub(super) fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        if self.eat(")") { Ok(items) } else { Err(self.expected("a comma or )")) }
    }

    /// A rule that follows a phrase, if the phrase comes next.
    pub(super) fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.eat(phrase) { rule(self).map(Some) } else { Ok(None) }
    }

    pub(super) fn is_name(&self, ahead: usize) -> bool {
        match self.peek(ahead).kind {
            // The word before `BY` begins a clause, which spares reserving `GROUP`, `ORDER` and `PARTITION`.
            TokenKind::Word => !self.is_any(ahead, RESERVED) && !self.is(ahead + 1, "BY"),
            TokenKind::Quoted => true,
            _ => false,
        }
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        if self.is_name(0) { self.label() } else { Err(self.expected("a name")) }
    }

    /// A name where even a reserved word can mean nothing else.
    pub(super) fn label(&mut self) -> Result<Name> {
        let span = self.span();
        let text = match self.kind() {
            TokenKind::Word => self.advance().to_owned(),
            TokenKind::Quoted if !matches!(self.text(0), "\"\"" | "``") => self.unquoted()?,
            _ => return Err(self.expected("a name")),
        };
        Ok(Name { text, span })
    }

    /// Whether a schema's name comes next, and then a dot.
    pub(super) fn is_schema(&self) -> bool {
        self.schema_at(0).is_some()
    }

    /// Takes the schema before a name, if there is one. The name of a database may be before it, and any will do.
    pub(super) fn schema(&mut self) -> Option<Schema> {
        let ahead = if self.is(1, ".") && self.schema_at(2).is_some() { 2 } else { 0 };
        let schema = self.schema_at(ahead)?;
        self.position += ahead + 2;
        Some(schema)
    }

    fn schema_at(&self, ahead: usize) -> Option<Schema> {
        if self.is(ahead + 1, ".") { Schema::named(self.text(ahead).trim_matches(['"', '`'])) } else { None }
    }

    /// The name of a stream or table. All are in the one schema that PostgreSQL's clients know as `public`.
    pub(super) fn relation_name(&mut self) -> Result<Name> {
        let start = self.span();
        match self.qualified_name()? {
            (Schema::Public, name) => Ok(name),
            (schema, _) => Err(self.error(ErrorKind::Invalid, start, format!("{} can only be queried", schema.name()))),
        }
    }

    pub(super) fn qualified_name(&mut self) -> Result<(Schema, Name)> {
        if let Some(schema) = self.schema() {
            return Ok((schema, self.label()?));
        }
        let name = self.name()?;
        if self.at(".") {
            return Err(self.error(ErrorKind::UnknownRelation, name.span, format!("there is no schema called {name}")));
        }
        Ok((Schema::Public, name))
    }

    /// Names in parentheses, if they come next.
    pub(super) fn column_names(&mut self) -> Result<Vec<Name>> {
        if self.at("(") && !self.is_query(1) { self.parenthesized(Self::label) } else { Ok(Vec::new()) }
    }

    pub(super) fn alias(&mut self) -> Result<Option<Name>> {
        let has_alias = self.eat("AS") || (self.is_name(0) && !self.is_any(0, CLAUSES));
        if has_alias { self.label().map(Some) } else { Ok(None) }
    }

    /// A label, or one written as text.
    pub(super) fn label_or_string(&mut self) -> Result<Name> {
        let span = self.span();
        if self.kind() == TokenKind::Text { Ok(Name { text: self.string()?, span }) } else { self.label() }
    }

    /// Takes a minus sign and the number that follows it.
    pub(super) fn negative_number(&mut self) -> String {
        self.advance();
        format!("-{}", self.advance())
    }

    pub(super) fn string(&mut self) -> Result<String> {
        if self.kind() == TokenKind::Text { self.unquoted() } else { Err(self.expected("text in single quotes")) }
    }

    fn unquoted(&mut self) -> Result<String> {
        let span = self.span();
        unquote(self.advance()).ok_or_else(|| self.error(ErrorKind::Syntax, span, "this text has a bad escape"))
    }

    pub(super) fn whole_number(&mut self) -> Result<u64> {
        let number = self.text(0).parse().map_err(|_| self.expected("a whole number"))?;
        self.advance();
        Ok(number)
    }
}

/// Leaves only the operator of each `OPERATOR(pg_catalog.=)`, which is how tools keep one from being hidden.
fn without_operator_wrappers(source: &Source, tokens: Vec<Token>) -> Vec<Token> {
    let is = |token: &Token, text: &str| source.slice(token.span).eq_ignore_ascii_case(text);
    let mut kept = Vec::with_capacity(tokens.len());
    for token in tokens {
        match kept.as_slice() {
            [.., word, open, schema, dot, operator]
                if is(&token, ")")
                    && is(word, "OPERATOR")
                    && is(open, "(")
                    && is(schema, "pg_catalog")
                    && is(dot, ".") =>
            {
                let operator = *operator;
                kept.truncate(kept.len() - 5);
                kept.push(operator);
            }
            _ => kept.push(token),
        }
    }
    kept
}
