//! Markdown in which users' text stays text.

use crate::text::printable;

pub fn table<const COLUMNS: usize>(header: [&str; COLUMNS], rows: Vec<[String; COLUMNS]>) -> String {
    let line = |cells: [String; COLUMNS]| format!("| {} |", cells.map(|cell| plain(&cell)).join(" | "));
    let top = [line(header.map(str::to_owned)), format!("|{}", "---|".repeat(COLUMNS))];
    top.into_iter().chain(rows.into_iter().map(line)).collect::<Vec<_>>().join("\n")
}

/// In a fence that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

/// Text that Markdown shows as it is, and in which a code host finds no mention, reference or link.
pub fn plain(text: &str) -> String {
    let escaped = printable(text).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.");
    let mut plain = String::new();
    let mut characters = escaped.chars().peekable();
    while let Some(c) = characters.next() {
        let is_inside_a_word =
            plain.ends_with(char::is_alphanumeric) && characters.peek().is_some_and(|next| next.is_alphanumeric());
        match c {
            '@' | '#' => plain.extend([c, '\u{200b}']),
            '_' if is_inside_a_word => plain.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => plain.extend(['\\', c]),
            _ => plain.push(c),
        }
    }
    plain
}
