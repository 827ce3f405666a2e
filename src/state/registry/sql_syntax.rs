//! Parses a SQL statement, and tells whether it only reads. The statement is never sent to a database.

use sqlparser::ast::{Expr, Query, SetExpr, Statement, UnaryOperator, Value};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::state::claims::catalog::Engine;
use crate::state::codes::{self, Reason};
use crate::state::values::json::{Json, decimal, negated};

/// The parser builds a long chain of operators as a tree that deep, and drops it by recursion.
const MOST_OPERATORS: usize = 2000;

/// Fails with the reason why the statement cannot be checked.
pub(super) type Checkable<T> = Result<T, Reason>;

pub(super) fn not_checkable(why: &str) -> Reason {
    codes::STATEMENT_NOT_CHECKABLE.because(format!("The statement cannot be checked, because {why}"))
}

/// Whether a text is SQL, as opposed to words that a search tool is given.
pub(crate) fn is_sql(text: &str, engine: Engine) -> bool {
    const FIRST_WORDS: [&str; 12] = [
        "select", "with", "insert", "replace", "update", "delete", "merge", "create", "alter", "drop", "truncate",
        "begin",
    ];
    let may_be =
        text.trim_start().starts_with(['-', '/', '(']) || FIRST_WORDS.iter().any(|word| begins_with(text, word));
    // `select a plan` parses too, as the column `a` under the name `plan`.
    let is_a_bare_phrase = begins_with(text, "select")
        && text.chars().all(|c| c.is_alphabetic() || c == ' ')
        && !text.to_lowercase().contains(" from ");
    may_be && !is_a_bare_phrase && parse(text, engine).is_ok()
}

pub(crate) fn begins_with(text: &str, word: &str) -> bool {
    text.trim_start().split(|c: char| !c.is_alphabetic()).next().is_some_and(|first| first.eq_ignore_ascii_case(word))
}

pub(super) fn parse(sql: &str, engine: Engine) -> Checkable<Vec<Statement>> {
    let own: &dyn Dialect = match engine {
        Engine::Sqlite => &SQLiteDialect {},
        Engine::Postgres => &PostgreSqlDialect {},
        Engine::Mysql => &MySqlDialect {},
    };
    let tokens = Tokenizer::new(own, sql).tokenize().map_err(|_| not_checkable("it does not parse"))?;
    let mut statements = tokens.split(|token| *token == Token::SemiColon);
    if statements.any(|tokens| tokens.iter().filter(|token| may_be_an_operator(token)).count() > MOST_OPERATORS) {
        return Err(not_checkable(&format!("it has more than {MOST_OPERATORS} keywords and operators")));
    }
    let statements = Parser::parse_sql(own, sql).or_else(|_| Parser::parse_sql(&GenericDialect, sql));
    statements.ok().filter(|statements| !statements.is_empty()).ok_or_else(|| not_checkable("it does not parse"))
}

fn may_be_an_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => {
            ![Keyword::NoKeyword, Keyword::NULL, Keyword::TRUE, Keyword::FALSE].contains(&word.keyword)
        }
        Token::Number(..)
        | Token::SingleQuotedString(_)
        | Token::Whitespace(_)
        | Token::Comma
        | Token::LParen
        | Token::RParen => false,
        _ => true,
    }
}

/// Whether a text only asks SQLite about its tables, or turns on its foreign keys. The parser knows few of these forms.
pub(super) fn only_has_harmless_pragmas(sql: &str) -> bool {
    const PRAGMAS: [&str; 8] = [
        "database_list",
        "foreign_key_list",
        "foreign_keys",
        "index_info",
        "index_list",
        "table_info",
        "table_list",
        "table_xinfo",
    ];
    let is_harmless = |statement: &str| {
        let mut words = statement.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        begins_with(statement, "pragma") && words.nth(1).is_some_and(|name| PRAGMAS.contains(&&*name.to_lowercase()))
    };
    sql.trim_end().trim_end_matches(';').split(';').all(is_harmless)
}

pub(super) fn writes_nothing(statement: &Statement) -> bool {
    match statement {
        Statement::Query(query) => only_selects(query),
        Statement::Explain { statement, .. } => writes_nothing(statement),
        other => matches!(
            other,
            Statement::StartTransaction { .. }
                | Statement::Commit { .. }
                | Statement::ExplainTable { .. }
                | Statement::ShowColumns { .. }
                | Statement::ShowCreate { .. }
                | Statement::ShowTables { .. }
        ),
    }
}

fn only_selects(query: &Query) -> bool {
    fn body_only_selects(body: &SetExpr) -> bool {
        match body {
            SetExpr::Select(select) => select.into.is_none(),
            SetExpr::Query(query) => only_selects(query),
            SetExpr::SetOperation { left, right, .. } => body_only_selects(left) && body_only_selects(right),
            SetExpr::Values(_) | SetExpr::Table(_) => true,
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => false,
        }
    }
    let mut named = query.with.iter().flat_map(|with| &with.cte_tables);
    named.all(|table| only_selects(&table.query)) && body_only_selects(&query.body)
}

/// Returns the value of an expression that is a literal.
pub(super) fn literal(expression: &Expr) -> Option<Json> {
    match expression {
        Expr::Value(value) => of_value(&value.value),
        Expr::TypedString(typed) => of_value(&typed.value.value),
        // A cast of a number may round it. A cast of a string only says how the store reads it.
        Expr::Cast { expr, .. } => literal(expr).filter(|value| !matches!(value, Json::Number(_))),
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => literal(inner),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match literal(expr)? {
            Json::Number(digits) => Some(negated(&digits)),
            _ => None,
        },
        _ => None,
    }
}

fn of_value(value: &Value) -> Option<Json> {
    match value {
        Value::Null => Some(Json::Null),
        Value::Boolean(truth) => Some(Json::Bool(*truth)),
        // SQL spells some numbers that JSON does not, such as `.5`.
        Value::Number(digits, _) => Some(Json::Number(decimal(digits)?.to_string().into())),
        Value::DollarQuotedString(text) => Some(text.value.as_str().into()),
        Value::SingleQuotedString(text)
        | Value::DoubleQuotedString(text)
        | Value::EscapedStringLiteral(text)
        | Value::NationalStringLiteral(text) => Some(text.as_str().into()),
        _ => None,
    }
}
