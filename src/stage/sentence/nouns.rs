//! The words of a phrase that can go into a name.

use super::amount::is_number;
use super::words::*;

const FILLERS: &str = "the a an its their his her our your this these those all any every each both is are be been being have has \
    stay stays remain remains keep kept grow rise rising go get drop fall take takes total overall level levels it they them one \
    another such other able always can use sla slo target guarantee consistent stable smooth sustained appropriate concurrently";
/// They say nothing of which system or which work is meant.
pub const GENERAL: &str = "system service application app platform product server software request requests call calls user users incoming \
    results";
const MOST_WORDS: usize = 4;

pub fn any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

pub fn without(words: &[String], list: &str) -> Vec<String> {
    words.iter().filter(|word| !is_among(word, list)).cloned().collect()
}

pub fn and(words: &[String], more: &str) -> Vec<String> {
    words.iter().map(String::as_str).chain(more.split_whitespace()).map(str::to_owned).collect()
}

/// The words that name a thing, without those that only say more about it. `the latency of checkout` is `checkout latency`.
pub fn nouns(text: &str) -> Vec<String> {
    let words_of = |phrase: &String| {
        let is_adverb = |word: &str| {
            word.ends_with("ly") && !is_among(word, RECURRING) && !is_among(word, "reply supply assembly anomaly")
        };
        let words =
            phrase.split_whitespace().filter(|it| !is_among(it, OPENERS) && !is_among(it, FILLERS) && !is_adverb(it));
        let words: Vec<_> = words.collect();
        let last = words[words.len().saturating_sub(MOST_WORDS)..].join(" ");
        (first_word(phrase).to_owned(), and(&[], &last.replace(|c: char| !c.is_alphanumeric(), " ")))
    };
    let phrases: Vec<_> = phrases(text).iter().map(words_of).filter(|(_, words)| !words.is_empty()).collect();
    let is_quantity = |words: &[String]| [TIMES, AGES, MEASURES, QUALITIES].iter().any(|list| any(words, list));
    let main = phrases
        .iter()
        .position(|(_, words)| any(words, TIMES))
        .or(phrases.iter().position(|(_, words)| is_quantity(words)));
    let main = main.or(phrases.iter().position(|(_, words)| !without(words, GENERAL).is_empty())).unwrap_or(0);
    let Some((_, words)) = phrases.get(main) else { return Vec::new() };
    let whose = phrases.get(main + 1).filter(|(opener, _)| is_among(opener, "of for")).or(phrases[..main].first());
    whose.filter(|_| is_quantity(words)).map_or(words.clone(), |(_, whose)| [&whose[..], words].concat())
}

/// `uploads and downloads` are timed together, so the name has both.
pub fn listed_nouns(text: &str) -> Vec<String> {
    let first = nouns(text);
    let phrases = phrases(text);
    let listed = phrases.iter().skip(1).take_while(|it| is_among(first_word(it), ", and or"));
    let all: Vec<_> = phrases.first().into_iter().chain(listed).flat_map(|it| nouns(it)).collect();
    if first.iter().all(|it| all.contains(it)) { all } else { first }
}

/// What the time that a verb takes is called.
pub fn time_of(verb: &str) -> Option<&'static str> {
    let names = [
        ("respond answer reply return serve handle", "response time"),
        ("load render open display appear", "load time"),
        ("process", "processing time"),
        ("start boot launch", "startup time"),
        ("deliver send sent", "delivery time"),
        ("complete finish take run last execute occur perform done", "duration"),
    ];
    names.into_iter().find(|(verbs, _)| is_form_of(verb, verbs)).map(|(_, name)| name)
}

/// The words after a number, as far as they name one thing, and the rest.
pub fn split_noun(tail: &str) -> (&str, &str) {
    let (noun, _) = split_before(tail, |word| word == "up" || is_among(word, OPENERS) || is_number(word));
    let words: Vec<_> = noun.split(' ').collect();
    let end =
        words.windows(2).position(|pair| is_plural(pair[0]) && !is_plural(pair[1]) && !is_among(pair[1], MEASURES));
    tail.split_at(end.map_or(noun.len(), |end| words[..=end].join(" ").len()))
}
