//! Scripts: their statements, and the variables in them.

use std::sync::Arc;

use super::lexer::{Lexer, Token, TokenKind, dollar_tag};
use super::parser::Parser;
use super::{ConnectionCommand, Source, Span, ast};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::with_stack_for;
use crate::value::{MAX_RECORD_BYTES, same_name};

/// The first words of every statement but a query.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "CREATE STREAM", "CREATE TABLE", "CREATE VIEW", "CREATE INDEX", "CREATE TYPE", "DROP STREAM", "DROP TABLE",
    "DROP VIEW", "DROP INDEX", "DROP TYPE", "ALTER STREAM", "ALTER TABLE", "TERMINATE", "INSERT", "UPDATE", "DELETE",
    "TRUNCATE", "BEGIN", "COMMIT", "ROLLBACK", "SHOW", "DESCRIBE", "EXPLAIN", "DEFINE", "UNDEFINE", "SET", "UNSET",
    "RESET", "ASSERT", "COPY", "DEALLOCATE", "DISCARD", "WAIT", "SAVEPOINT", "RELEASE", "DECLARE", "FETCH", "MOVE",
    "CLOSE", "UNLISTEN",
];

/// One statement of a script.
#[derive(Clone, Debug)]
pub(crate) struct Parsed {
    source: Arc<Source>,
    span: Span,
    /// `None` for a statement with `${variables}`, which is parsed once their values are known.
    tree: Option<Arc<Tree>>,
    /// Whether any statement of its script has a `KAFKA_TOPIC`.
    pub(in crate::sql) is_among_topics: bool,
}

#[derive(Debug)]
pub(in crate::sql) struct Tree {
    pub(in crate::sql) root: ast::Statement,
    /// A rough measure of the stack that parsing or binding it takes.
    pub(in crate::sql) depth: usize,
    /// The paths in its `FROM` clauses.
    pub(in crate::sql) files: Vec<ast::Name>,
    /// How many names and paths those have.
    pub(in crate::sql) inputs: usize,
}

impl Tree {
    fn parse(source: &Source, tokens: Vec<Token>) -> Result<Self> {
        let depth = estimate_depth(source, &tokens);
        with_stack_for(depth, || {
            let mut parser = Parser::new(source, tokens);
            let root = parser.whole_statement()?;
            Ok(Self { root, depth, inputs: parser.relations.len() + parser.files.len(), files: parser.files })
        })?
    }
}

/// The deepest nesting of brackets, plus the keywords that can add a level without any.
fn estimate_depth(source: &Source, tokens: &[Token]) -> usize {
    const NESTING_KEYWORDS: [&str; 3] = ["CASE", "JOIN", "SELECT"];
    let mut open = 0_usize;
    let mut most_open = 0;
    let mut keywords = 0;
    for token in tokens {
        match source.slice(token.span) {
            "(" | "[" | "{" => open += 1,
            ")" | "]" | "}" => open = open.saturating_sub(1),
            word if NESTING_KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword)) => keywords += 1,
            _ => {}
        }
        most_open = most_open.max(open);
    }
    most_open + keywords
}

/// A syntax tree, with the text that its spans point into.
pub(in crate::sql) struct Expanded {
    pub(in crate::sql) tree: Arc<Tree>,
    pub(in crate::sql) source: Arc<Source>,
    pub(in crate::sql) span: Span,
}

impl Expanded {
    /// See [`Parsed::canonical`].
    pub(in crate::sql) fn canonical(&self) -> String {
        Parsed { source: self.source.clone(), span: self.span, tree: None, is_among_topics: false }.canonical()
    }
}

/// Splits a script into statements and parses them. `origin` names it in errors.
pub(crate) fn parse(text: &str, origin: Option<&str>) -> Result<Vec<Parsed>> {
    split(text, origin, true)
}

/// The same for text whose variables have been replaced already, so whatever looks like one now is text.
pub(in crate::sql) fn parse_expanded(text: &str) -> Result<Vec<Parsed>> {
    split(text, None, false)
}

fn split(text: &str, origin: Option<&str>, may_have_variables: bool) -> Result<Vec<Parsed>> {
    let source = Arc::new(Source { text: text.to_owned(), origin: origin.map(str::to_owned), lines_before: 0 });
    let mut statements = Vec::new();
    let mut tokens: Vec<Token> = Vec::new();
    let mut has_topic = false;
    for token in Lexer::new(&source, 0) {
        let token = token?;
        let names_topic =
            |name: &Token| source.slice(name.span).trim_matches(['\'', '"', '`']).eq_ignore_ascii_case("KAFKA_TOPIC");
        has_topic |= source.slice(token.span) == "=" && tokens.last().is_some_and(names_topic);
        if source.slice(token.span) != ";" {
            tokens.push(token);
        } else if !tokens.is_empty() {
            statements.push(Parsed::new(&source, std::mem::take(&mut tokens), may_have_variables)?);
        }
    }
    if !tokens.is_empty() {
        statements.push(Parsed::new(&source, tokens, may_have_variables)?);
    }
    for statement in &mut statements {
        statement.is_among_topics = has_topic;
    }
    Ok(statements)
}

/// Whether the text ends with a whole statement, so that a prompt need not wait for more.
#[cfg(feature = "cli")]
pub(crate) fn is_complete(text: &str) -> bool {
    let source = Source { text: text.to_owned(), origin: None, lines_before: 0 };
    let mut lexer = Lexer::new(&source, 0);
    let mut has_ended = true;
    while let Some(token) = lexer.next() {
        match token {
            Ok(token) => has_ended = source.slice(token.span) == ";",
            // More text can close a quote or a comment, but mends no other error.
            Err(_) => return !lexer.is_inside_quotes(),
        }
    }
    has_ended
}

impl Parsed {
    /// There must be at least one token.
    fn new(source: &Arc<Source>, tokens: Vec<Token>, may_have_variables: bool) -> Result<Self> {
        let span = tokens[0].span.to(tokens[tokens.len() - 1].span);
        let has_variable = |token: &Token| source.slice(token.span).contains("${") && !is_dollar_quoted(source, token);
        let has_variables = may_have_variables && source.slice(span).contains("${") && tokens.iter().any(has_variable);
        let tree = if has_variables { None } else { Some(Arc::new(Tree::parse(source, tokens)?)) };
        Ok(Self { source: source.clone(), span, tree, is_among_topics: false })
    }

    /// The statement as it was written.
    pub(crate) fn text(&self) -> &str {
        self.source.slice(self.span)
    }

    /// The statement without regard to spacing, comments or the case of its words.
    pub(crate) fn canonical(&self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }

    /// Whether this name, in any case, stands in it.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.tokens().any(|token| same_name(self.source.slice(token.span).trim_matches(['"', '`']), name))
    }

    fn tokens(&self) -> impl Iterator<Item = Token> {
        let tokens = Lexer::new(&self.source, self.span.start).map_while(Result::ok);
        tokens.take_while(|token| token.span.end <= self.span.end)
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.tokens().map(|token| match token.kind {
            TokenKind::Word => self.source.slice(token.span).to_uppercase(),
            _ => self.source.slice(token.span).to_owned(),
        })
    }

    /// What kind of statement it is, such as `CREATE TABLE` or `INSERT`.
    pub(crate) fn command(&self) -> &'static str {
        let is_modifier =
            |word: &String| matches!(word.as_str(), "OR" | "REPLACE" | "SOURCE" | "MATERIALIZED" | "UNIQUE");
        let words: Vec<String> = self.words().filter(|word| !is_modifier(word)).take(2).collect();
        match words[0].as_str() {
            "START" => "BEGIN",
            "END" => "COMMIT",
            "ABORT" => "ROLLBACK",
            "LIST" => "SHOW",
            first => {
                let both = words.join(" ");
                COMMANDS.iter().copied().find(|&known| known == first || known == both).unwrap_or("SELECT")
            }
        }
    }

    pub(crate) fn writes_rows(&self) -> bool {
        matches!(self.command(), "INSERT" | "UPDATE" | "DELETE" | "TRUNCATE")
    }

    /// Whether it changes neither rows nor definitions.
    pub(crate) fn is_read(&self) -> bool {
        match self.command() {
            "SELECT" | "SHOW" | "DESCRIBE" | "EXPLAIN" | "BEGIN" | "WAIT" => true,
            "COPY" => !self.canonical().contains(" FROM STDIN"),
            _ => false,
        }
    }

    /// What it asks of a client's connection. Variables are the engine's, so none is replaced.
    pub(crate) fn connection_command(&self) -> Option<ConnectionCommand> {
        self.expand(|_| None).ok()?.tree.root.connection_command()
    }

    /// Points an error at this statement, unless it has a place already.
    pub(crate) fn locate(&self, error: Error) -> Error {
        self.source.locate(error, self.span)
    }

    /// Replaces the statement's variables with their values.
    pub(in crate::sql) fn expand<'a>(&self, variable: impl Fn(&str) -> Option<&'a str>) -> Result<Expanded> {
        if let Some(tree) = &self.tree {
            return Ok(Expanded { tree: tree.clone(), source: self.source.clone(), span: self.span });
        }
        // Text in dollar quotes stays as it is.
        let mut text = String::new();
        let mut start = self.span.start;
        let quoted = self.tokens().filter(|token| is_dollar_quoted(&self.source, token)).map(|token| token.span);
        for kept in quoted.chain([Span { start: self.span.end, end: self.span.end }]) {
            let limit = (self.text().len() + MAX_RECORD_BYTES).saturating_sub(text.len());
            text += &substitute(&self.source.text[start..kept.start], &variable, limit)
                .map_err(|error| self.locate(error))?;
            text += self.source.slice(kept);
            start = kept.end;
        }
        let source =
            Source { text, origin: self.source.origin.clone(), lines_before: self.source.line_of(self.span.start) - 1 };
        let tokens = Lexer::new(&source, 0).collect::<Result<Vec<_>>>()?;
        if let Some(unknown) = tokens.iter().find(|token| token.kind == TokenKind::Variable) {
            let error = source.error(ErrorKind::Invalid, unknown.span, "this variable has no value");
            return Err(error.with_hint("give it one first, with DEFINE name = 'value'"));
        }
        let tree = Tree::parse(&source, tokens)?;
        Ok(Expanded { tree: tree.into(), span: Span { start: 0, end: source.text.len() }, source: source.into() })
    }
}

fn is_dollar_quoted(source: &Source, token: &Token) -> bool {
    dollar_tag(source.slice(token.span)).is_some()
}

/// Replaces each `${name}` that has a value. `$${name}` stands for the text `${name}`.
fn substitute<'a>(text: &str, variable: impl Fn(&str) -> Option<&'a str>, limit: usize) -> Result<String> {
    let mut pieces = text.split("${");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    let mut escaped = result.ends_with('$');
    for piece in pieces {
        if escaped {
            result.push('{');
            result.push_str(piece);
        } else if let Some((name, rest)) = piece.split_once('}')
            && let Some(value) = variable(name)
        {
            result.push_str(value);
            result.push_str(rest);
        } else {
            result.push_str("${");
            result.push_str(piece);
        }
        if result.len() > limit {
            let message = format!("the variables of this statement add more than {} MiB to it", MAX_RECORD_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        escaped = piece.ends_with('$');
    }
    Ok(result)
}
