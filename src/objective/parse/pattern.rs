//! The patterns of `=~` and `!~`, which mean what they mean to Prometheus: RE2, matching a whole value.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub fn compile(written: &str) -> Result<Regex, String> {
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
