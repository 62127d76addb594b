//! The patterns of `=~` and `!~`, which mean what they mean to Prometheus: RE2, matching a whole value.

use std::convert::Infallible;
use std::sync::LazyLock;

use lrpar::{Lexeme, Lexer};
use promql_parser::label::MatchOp;
use promql_parser::parser::token::{T_EQL_REGEX, T_NEQ_REGEX, T_STRING};
use promql_parser::parser::{self, Expr, MatrixSelector};
use promql_parser::util::unquote_string;
use promql_parser::util::visitor::{ExprVisitorMut, walk_expr_mut};
use regex::{Captures, Regex};

/// Use this in place of the parser's own `parse`, which compiles patterns in Rust's dialect. There `\w` is
/// all of Unicode, and `\w{1,64}` takes megabytes. So the parser is shown only a number for each pattern.
pub fn parse_promql(text: &str) -> Result<Expr, String> {
    let tokens: Vec<_> = parser::lexer(text)?.iter().flatten().collect();
    let mut patterns = Patterns(Vec::new());
    let mut numbered = String::new();
    let mut copied = 0;
    for [operator, string] in tokens.array_windows() {
        if matches!(operator.tok_id(), T_EQL_REGEX | T_NEQ_REGEX) && string.tok_id() == T_STRING {
            let span = string.span();
            let written = unquote_string(&text[span.start()..span.end()])?;
            let regex = compile(&written)?;
            // The parser refuses a selector that would match every series.
            let or_empty = if regex.is_match("") { "|" } else { "" };
            numbered += &format!("{}\"{}{or_empty}\"", &text[copied..span.start()], patterns.0.len());
            copied = span.end();
            patterns.0.push((regex, written));
        }
    }
    let mut expression = parser::parse(&(numbered + &text[copied..]))?;
    let Ok(_) = walk_expr_mut(&mut patterns, &mut expression);
    Ok(expression)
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

fn compile(written: &str) -> Result<Regex, String> {
    let pattern = from_re2(written);
    // Checked by itself, so that `a)|(b` can't step out of the anchors.
    let is_whole = regex_syntax::ast::parse::Parser::new().parse(&pattern).is_ok();
    let regex = Regex::new(&format!("^(?s:{pattern})$")).ok().filter(|_| is_whole);
    regex.ok_or_else(|| format!("illegal regex for {written}"))
}

/// Respells what RE2 and the regex crate read differently.
fn from_re2(pattern: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        crate::pattern(concat!(
            r"(?s)\\Q(?<quoted>.*?)(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.",
            r"|(?<open>\[\^?)(?<class>\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*)\]",
            r"|(?<repeat>\{[0-9]+(?:,[0-9]*)?\})|\{",
        ))
    });
    let respell = |part: &Captures<'_>| match (part.name("quoted"), part.name("class")) {
        (Some(quoted), _) => regex::escape(quoted.as_str()),
        (_, Some(class)) => format!("{}{}]", &part["open"], class_from_re2(class.as_str())),
        _ if part.name("repeat").is_some() => part[0].to_owned(),
        _ => atom_from_re2(&part[0]),
    };
    PART.replace_all(pattern, respell).into_owned()
}

/// In RE2, classes don't nest, and `&&`, `--` and `~~` are no operators.
fn class_from_re2(class: &str) -> String {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        let character = r"\\x\{[^}]*\}|\\x..|\\.|.";
        let set = r"\[:\^?[a-z]+:\]|\\[dDsSwW]|\\[pP](?:\{[^}]*\}|.)";
        crate::pattern(&format!("(?s){set}|(?<from>{character})-(?<to>{character})|{character}"))
    });
    let respell = |item: &Captures<'_>| match item.name("from") {
        Some(from) => format!("{}-{}", atom_from_re2(from.as_str()), atom_from_re2(&item["to"])),
        None => atom_from_re2(&item[0]),
    };
    ITEM.replace_all(class, respell).into_owned()
}

/// An escape, a named class, or a character that stands for itself.
fn atom_from_re2(atom: &str) -> String {
    match atom {
        r"\d" => "[0-9]".into(),
        r"\D" => "[^0-9]".into(),
        r"\w" => "[0-9A-Za-z_]".into(),
        r"\W" => "[^0-9A-Za-z_]".into(),
        r"\s" => r"[\t\n\f\r ]".into(),
        r"\S" => r"[^\t\n\f\r ]".into(),
        r"\b" | r"\B" => format!("(?-u:{atom})"),
        r"\<" | r"\>" => atom[1..].into(),
        _ if atom.len() == 1 => regex::escape(atom),
        _ => atom.into(),
    }
}
