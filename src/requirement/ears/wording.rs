//! Words that leave a requirement open to argument.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::Word;
use crate::pattern;

static VAGUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:^|[\s(])(as (?:\w+ as possible|needed|necessary|appropriate|required)",
        r"|(?:if|where|when) (?:possible|necessary|needed|appropriate|applicable|practical)",
        r"|and/or|etc|and so on|user[- ]friendly|real[- ]time|high[- ]performance|best effort|a lot|a few|up[- ]to[- ]date",
        r"|(?:quick|slow|rapid|prompt|immediate|instant|efficient|effective|appropriate|adequate|sufficient|proper|graceful",
        r"|seamless|smooth|intuitive|robust|significant|approximate|rough|periodic|regular|frequent|usual|optimal|minimal)ly",
        r"|fast|quick|slow|soon|timely|efficient|appropriate|adequate|sufficient|enough|proper|seamless|intuitive|robust",
        r"|reasonabl[ey]|acceptabl[ey]|suitabl[ey]|reliabl[ey]|eas(?:y|ily)|simple|flexible|scalable|performant|responsive",
        r"|optimal|minimal|(?:minimi|maximi|optimi)[sz]e|good|better|large|small|several|many|some|various|often|normally)",
        r"(?:[\s.,;:!?)]|$)",
    ))
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|\s)(\[[a-z][a-z ,/]+\]|<[a-z]+ [a-z ]+>|(?i:[<\[](?:system|action|trigger|response|state|feature|condition)[>\]])|TBD|TODO|\?\?\?)(?:[\s.,;:]|$)",
    )
});

/// Each vague phrase, and its line.
pub fn vague(words: &[Word]) -> Vec<(String, usize)> {
    find(&VAGUE, words)
}

/// What was left for the author to fill in.
pub fn placeholders(words: &[Word]) -> Vec<(String, usize)> {
    find(&PLACEHOLDER, words)
}

fn find(regex: &Regex, words: &[Word]) -> Vec<(String, usize)> {
    let prose: Vec<_> = words.iter().map(|word| if word.text.starts_with('`') { "code" } else { &word.text }).collect();
    let text = prose.join(" ");
    let mut found = Vec::new();
    let mut start = 0;
    while let Some(phrase) = regex.captures_at(&text, start).and_then(|parts| parts.get(1)) {
        let before = &text[..phrase.start()];
        // What stands in quotes is a message or a name.
        if before.trim_start_matches(['"', '“']).matches(['"', '“', '”']).count() % 2 == 0 {
            found.extend(words.get(before.matches(' ').count()).map(|word| (phrase.as_str().to_owned(), word.line)));
        }
        start = phrase.end();
    }
    found
}
