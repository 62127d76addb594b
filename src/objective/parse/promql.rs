//! The one way to call promql-parser.

use std::convert::Infallible;
use std::time::Duration;

use lrpar::{Lexeme, Lexer};
use promql_parser::label::MatchOp;
use promql_parser::parser::token::{
    T_ADD, T_COLON, T_EQL_REGEX, T_LEFT_BRACKET, T_NEQ_REGEX, T_OFFSET, T_STRING, T_SUB,
};
use promql_parser::parser::{self, Expr, MatrixSelector};
use promql_parser::util::unquote_string;
use promql_parser::util::visitor::{ExprVisitorMut, walk_expr_mut};
use regex::Regex;

use super::pattern;

/// The parser compiles patterns in Rust's dialect, where `\w` is all of Unicode and `\w{1,64}` takes
/// megabytes. So it is shown only a number for each pattern.
pub fn parse_promql(text: &str) -> Result<Expr, String> {
    let tokens: Vec<_> = parser::lexer(text)?.iter().flatten().collect();
    let mut patterns = Patterns(Vec::new());
    let mut numbered = String::new();
    let mut copied = 0;
    for [first, second, token] in tokens.array_windows() {
        let span = token.span();
        let source = text.get(span.start()..span.end()).unwrap_or_default();
        match (first.tok_id(), second.tok_id()) {
            (_, T_EQL_REGEX | T_NEQ_REGEX) if token.tok_id() == T_STRING => {
                let written = unquote_string(source)?;
                let regex = pattern::compile(&written)?;
                // The parser refuses a selector that would match every series.
                let or_empty = if regex.is_match("") { "|" } else { "" };
                numbered += &format!("{}\"{}{or_empty}\"", &text[copied..span.start()], patterns.0.len());
                copied = span.end();
                patterns.0.push((regex, written));
            }
            // The parser would panic.
            (_, T_LEFT_BRACKET | T_COLON | T_OFFSET) | (T_OFFSET, T_ADD | T_SUB) if is_no_duration(source) => {
                return Err(format!("{source} is out of range for a duration"));
            }
            _ => {}
        }
    }
    let mut expression = parser::parse(&(numbered + &text[copied..]))?;
    let Ok(_) = walk_expr_mut(&mut patterns, &mut expression);
    Ok(expression)
}

fn is_no_duration(number: &str) -> bool {
    number.parse().is_ok_and(|seconds| Duration::try_from_secs_f64(seconds).is_err())
}

/// Puts each pattern, compiled and as written, in the place of its number.
struct Patterns(Vec<(Regex, String)>);

impl ExprVisitorMut for Patterns {
    type Error = Infallible;

    fn pre_visit(&mut self, expression: &mut Expr) -> Result<bool, Infallible> {
        let matchers = match expression {
            Expr::VectorSelector(vs) | Expr::MatrixSelector(MatrixSelector { vs, .. }) => &mut vs.matchers,
            // The walk leaves out the first argument of `topk` and its like.
            Expr::Aggregate(aggregate) => {
                return aggregate.param.as_mut().map_or(Ok(true), |it| walk_expr_mut(self, it));
            }
            _ => return Ok(true),
        };
        for matcher in matchers.matchers.iter_mut().chain(matchers.or_matchers.iter_mut().flatten()) {
            if let MatchOp::Re(regex) | MatchOp::NotRe(regex) = &mut matcher.op
                && let Ok(number) = matcher.value.trim_end_matches('|').parse::<usize>()
                && let Some(pattern) = self.0.get(number)
            {
                (*regex, matcher.value) = pattern.clone();
            }
        }
        Ok(true)
    }
}
