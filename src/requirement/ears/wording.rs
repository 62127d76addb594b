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
    find(&VAGUE, words).into_iter().map(|(phrase, index)| (phrase, words[index].line)).collect()
}

/// What was left for the author to fill in.
pub fn placeholders(words: &[Word]) -> Vec<(String, usize)> {
    let found = find(&PLACEHOLDER, words).into_iter().filter(|(_, index)| !is_spoken_of(words, *index));
    found.map(|(phrase, index)| (phrase, words[index].line)).collect()
}

/// Whether a TODO or TBD is a thing that the sentence is about, as in "list each TODO", and no gap in it.
fn is_spoken_of(words: &[Word], index: usize) -> bool {
    const NAMING: [&str; 6] = ["word", "marked", "as", "contain", "contains", "containing"];
    const DETERMINERS: [&str; 13] =
        ["a", "an", "the", "each", "every", "all", "any", "no", "new", "that", "this", "its", "their"];
    const BEFORE_A_GAP: [&str; 11] =
        ["shall", "not", "within", "below", "above", "under", "over", "than", "least", "most", "after"];
    const AFTER_A_GAP: [&str; 12] = [
        "shall",
        "ms",
        "milliseconds",
        "seconds",
        "minutes",
        "hours",
        "days",
        "percent",
        "times",
        "mb",
        "when",
        "then",
    ];
    let word = &words[index];
    let before = &words[..index];
    let follows = |choices: &[&str]| before.last().is_some_and(|it| it.is(choices) && !it.text.ends_with(':'));
    let mut neighbours = before.iter().rev().take(2).chain(words[index + 1..].iter().take(2));
    let is_listed =
        neighbours.any(|it| it.is(&["todo", "fixme"]) && it.bare() != word.bare()) && !follows(&BEFORE_A_GAP);
    let next =
        words.get(index + 1).filter(|next| next.text.starts_with(char::is_alphabetic) && word.text == word.bare());
    let is_adjective = next.is_some_and(|next| !next.is(&AFTER_A_GAP)) && !follows(&BEFORE_A_GAP);
    let is_noun = follows(&DETERMINERS) || follows(&["status", "state"]) || is_adjective;
    let names_it = follows(&NAMING) || is_listed || (word.is(&["todo"]) && is_noun);
    word.is(&["todo", "tbd"]) && !word.text.ends_with(':') && names_it
}

/// Each phrase, and the index of its first word.
fn find(regex: &Regex, words: &[Word]) -> Vec<(String, usize)> {
    let prose: Vec<_> = words.iter().map(|word| if word.text.contains('`') { "code" } else { &word.text }).collect();
    let text = prose.join(" ");
    let mut found = Vec::new();
    let mut start = 0;
    while let Some(phrase) = regex.captures_at(&text, start).and_then(|parts| parts.get(1)) {
        let before = &text[..phrase.start()];
        // What stands in quotes is a message or a name.
        if before.trim_start_matches(['"', '“']).matches(['"', '“', '”']).count() % 2 == 0 {
            let index = before.matches(' ').count();
            found.extend((index < words.len()).then(|| (phrase.as_str().to_owned(), index)));
        }
        start = phrase.end();
    }
    found
}
