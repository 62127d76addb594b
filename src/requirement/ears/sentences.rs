//! Where sentences end. People wrap them over lines, and also write one a line without a full stop.

use super::prose::Word;

const ABBREVIATIONS: [&str; 8] = ["etc", "approx", "incl", "cf", "no", "min", "max", "u.s"];
const CONDITIONS: [&str; 5] = ["when", "whenever", "while", "where", "if"];
const OPENERS: [&str; 7] = ["the", "a", "an", "each", "every", "all", "given"];
/// No sentence ends with one of these.
const LOOSE_ENDS: [&str; 14] =
    ["and", "or", "but", "then", "that", "the", "a", "an", "of", "to", "for", "with", "shall", "not"];
/// A run of words that is longer than this is no sentence, and is cut.
const MAX_WORDS: usize = 400;

pub fn split(mut words: &[Word]) -> Vec<&[Word]> {
    let mut sentences = Vec::new();
    while !words.is_empty() {
        let ahead = &words[..words.len().min(MAX_WORDS)];
        let stop = (1..ahead.len()).find(|&next| ends_with_a_stop(&ahead[..next], &ahead[next])).unwrap_or(ahead.len());
        let end = (1..stop).find(|&next| ahead[next].starts_line && starts_anew(&ahead[..next], &ahead[next..stop]));
        let sentence;
        (sentence, words) = words.split_at(end.unwrap_or(stop));
        sentences.push(sentence);
    }
    sentences
}

fn ends_with_a_stop(before: &[Word], next: &Word) -> bool {
    before.last().is_some_and(|last| {
        let is_shortened = last.is(&ABBREVIATIONS) && !next.text.starts_with(char::is_uppercase) && !next.is(&["the"]);
        let is_quoting =
            || before.iter().map(|word| word.text.matches(['"', '“', '”']).count()).sum::<usize>() % 2 == 1;
        let goes_on = || {
            last.is(&["e.g", "i.e", "vs"])
                || (next.text == "SHALL" && !has(before, &["shall"]))
                || (is_quoting() && !next.starts_line)
                || (last.text.ends_with(['"', '”']) && next.text.starts_with(char::is_lowercase) && !next.starts_line)
        };
        let joins_two =
            last.text.ends_with(';') && has(before, &["shall"]) && (next.is(&CONDITIONS) || next.is(&["the"]));
        joins_two
            || (last.text.trim_end_matches(['"', '”', '\'', ')']).ends_with(['.', '!', '?'])
                && !is_shortened
                && !goes_on())
    })
}

fn has(words: &[Word], choices: &[&str]) -> bool {
    words.iter().any(|word| word.is(choices))
}

/// Whether the line that `after` begins with starts a sentence, though `before` has no full stop.
fn starts_anew(before: &[Word], after: &[Word]) -> bool {
    let (Some(first), Some(last), Some(next)) = (before.first(), before.last(), after.first()) else { return false };
    let line = &after[..after.iter().skip(1).position(|word| word.starts_line).map_or(after.len(), |end| end + 1)];
    let is_opener = next.is(&CONDITIONS) || next.is(&OPENERS);
    let is_capital = next.text.starts_with(char::is_uppercase);
    if last.is(&LOOSE_ENDS) || last.text.ends_with(',') || next.is(&["and", "or", "but", "then", "shall"]) {
        false
    } else if is_scenario(before) && !has(before, &["then"]) {
        !next.is(&["when"]) && has(line, &["shall"])
    } else if has(before, &["shall", "should", "must"]) || is_scenario(before) {
        next.is(&["given"])
            || has(line, &["shall", "should", "must"])
            || (is_opener && is_capital && has(after, &["shall"]))
    } else {
        // What came before is a label, or a remark.
        is_opener && is_capital && !has(before, &CONDITIONS) && !first.is(&["the"])
    }
}

/// Whether it opens with `Given`, perhaps after a label.
pub fn is_scenario(words: &[Word]) -> bool {
    let after_labels = words.windows(2).take(6).filter(|pair| pair[0].text.ends_with(':')).map(|pair| &pair[1]);
    words.first().into_iter().chain(after_labels).any(|word| word.is(&["given"]))
}
