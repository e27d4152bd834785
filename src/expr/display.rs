//! Expressions as SQL text, for `explain` and for messages.

use super::ambient::is_random_function;
use super::{Expr, ExprKind, Function};
use crate::value::{DataType, Dialect, Field, Value};
use crate::wording::quote_text;

/// How tightly an expression binds, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Negation,
    /// A name, a literal or a call.
    Atom,
}

impl Function {
    /// What stands between the arguments of an infix operator.
    pub(crate) fn symbol(&self) -> Option<&str> {
        Some(match self {
            Self::And => "AND",
            Self::Or => "OR",
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Same => "IS NOT DISTINCT FROM",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Named(name) if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') => name,
            _ => return None,
        })
    }

    fn precedence(&self) -> Precedence {
        match self {
            Self::Or => Precedence::Or,
            Self::And => Precedence::And,
            Self::Not => Precedence::Not,
            Self::Add | Self::Subtract => Precedence::Sum,
            Self::Multiply | Self::Divide | Self::Remainder => Precedence::Product,
            Self::Named(name) if name == "+" || name == "-" => Precedence::Sum,
            Self::Named(name) if name == "*" || name == "/" => Precedence::Product,
            Self::Negate => Precedence::Negation,
            Self::IsNull | Self::In | Self::Like => Precedence::Comparison,
            _ if self.symbol().is_some() => Precedence::Comparison,
            _ => Precedence::Atom,
        }
    }
}

impl Expr {
    /// The expression as SQL, with its columns named after `columns`.
    pub(crate) fn display(&self, columns: &[Field]) -> String {
        Printer { columns, variables: 0 }.print(self)
    }
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    columns: &'a [Field],
    /// How many lambda parameters are in scope.
    variables: usize,
}

impl Printer<'_> {
    /// Prints an operand of `outer`, in brackets unless it binds more tightly.
    fn operand(self, expr: &Expr, outer: &Function) -> String {
        let precedence = match &expr.kind {
            ExprKind::Call { function, .. } => function.precedence(),
            _ => Precedence::Atom,
        };
        let text = self.print(expr);
        if precedence == Precedence::Atom || precedence > outer.precedence() { text } else { format!("({text})") }
    }

    fn print(self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Literal(value) => literal(value),
            ExprKind::Column(at) => self.columns.get(*at).map_or_else(|| format!("#{at}"), |field| field.name.clone()),
            ExprKind::Outer { depth, column } => format!("outer{depth}.#{column}"),
            ExprKind::Parameter(at) => format!("${}", at + 1),
            ExprKind::Variable(at) => format!("x{}", at + 1),
            ExprKind::Lambda { parameters, body } => {
                let inner = Self { variables: self.variables + parameters.len(), ..self };
                let names: Vec<_> = (self.variables..inner.variables).map(|at| format!("x{}", at + 1)).collect();
                format!("({}) => {}", names.join(", "), inner.print(body))
            }
            ExprKind::Call { function, arguments } => self.call(function, arguments, &expr.data_type),
        }
    }

    fn call(self, function: &Function, arguments: &[Expr], data_type: &DataType) -> String {
        let operand = |at: usize| self.operand(&arguments[at], function);
        let plain = |at: usize| self.print(&arguments[at]);
        let list = |from: usize| (from..arguments.len()).map(plain).collect::<Vec<_>>().join(", ");
        let pairs = || (0..arguments.len() / 2).map(|pair| (plain(2 * pair), plain(2 * pair + 1)));
        match (function, function.symbol()) {
            (_, Some(symbol)) => (0..arguments.len()).map(operand).collect::<Vec<_>>().join(&format!(" {symbol} ")),
            (Function::Not, _) => format!("NOT {}", operand(0)),
            (Function::Negate, _) => format!("-{}", operand(0)),
            (Function::IsNull, _) => format!("{} IS NULL", operand(0)),
            (Function::In, _) => format!("{} IN ({})", operand(0), list(1)),
            (Function::Like, _) if arguments.len() > 2 => {
                format!("{} LIKE {} ESCAPE {}", operand(0), operand(1), operand(2))
            }
            (Function::Like, _) => format!("{} LIKE {}", operand(0), operand(1)),
            (Function::Case, _) => {
                let branches: String = pairs().map(|(when, then)| format!("WHEN {when} THEN {then} ")).collect();
                format!("CASE {branches}ELSE {} END", plain(arguments.len() - 1))
            }
            (Function::Cast(Dialect::Standard), _) => format!("CAST({} AS {data_type})", plain(0)),
            (Function::Cast(Dialect::Ksqldb), _) => format!("KSQLDB.CAST({} AS {data_type})", plain(0)),
            (Function::TryCast(Dialect::Standard), _) => format!("TRY_CAST({} AS {data_type})", plain(0)),
            (Function::TryCast(Dialect::Ksqldb), _) => format!("KSQLDB.TRY_CAST({} AS {data_type})", plain(0)),
            (Function::Fit, _) => format!("CAST({} AS {data_type} EXACTLY)", plain(0)),
            (Function::Field(at), _) => format!("{}->{}", operand(0), field_name(&arguments[0].data_type, *at)),
            (Function::Subscript, _) => format!("{}[{}]", operand(0), plain(1)),
            (Function::MakeArray, _) => format!("ARRAY[{}]", list(0)),
            (Function::MakeMap, _) => format!("MAP({})", assignments(pairs())),
            (Function::MakeStruct, _) => {
                let fields = (0..arguments.len()).map(|at| (field_name(data_type, at).to_owned(), plain(at)));
                format!("STRUCT({})", assignments(fields))
            }
            // The arguments of a random function only keep columns in the plan.
            (Function::Named(name), _) if is_random_function(name) => format!("{name}()"),
            (Function::Named(name), _) => format!("{name}({})", list(0)),
            (Function::Fail, _) => format!("ERROR({})", list(0)),
            _ => format!("COALESCE({})", list(0)),
        }
    }
}

fn assignments(pairs: impl Iterator<Item = (String, String)>) -> String {
    pairs.map(|(name, value)| format!("{name} := {value}")).collect::<Vec<_>>().join(", ")
}

fn field_name(data_type: &DataType, at: usize) -> &str {
    if let DataType::Struct(fields) = data_type { &fields[at].name } else { "" }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Text(text) => quote_text(text),
        Value::Boolean(truth) => truth.to_string().to_uppercase(),
        Value::Date(_) => format!("DATE '{value}'"),
        Value::Time(_) => format!("TIME '{value}'"),
        Value::Timestamp(_) => format!("TIMESTAMP '{value}'"),
        Value::TimestampTz(_) => format!("TIMESTAMPTZ '{value}'"),
        Value::Interval(_) => format!("INTERVAL '{value}'"),
        Value::Uuid(_) => format!("UUID '{value}'"),
        Value::Json(text) => format!("JSON {}", quote_text(text)),
        Value::Array(items) => format!("ARRAY[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}
