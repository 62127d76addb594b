//! The keys that people give requirements in Markdown, and what they say of type and domain.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;
use crate::requirement::ears::prose::{Word, joined};
use crate::requirement::{Key, Type, alias, tags};
use crate::stage::NewRequirement;

/// A key that starts with one of these is a requirement's.
const PREFIXES: [&str; 14] = ["REQ", "FR", "NFR", "BR", "DR", "TR", "SR", "UR", "EARS", "US", "RF", "RNF", "SRS", "NF"];
/// These number something else.
const OTHER_PREFIXES: [&str; 24] = [
    "AC", "ADR", "AES", "ARM", "CVE", "CWE", "ES", "GPT", "HTTP", "IEC", "IEEE", "ISO", "OQ", "P", "PHASE", "Q", "RFC",
    "RSA", "SHA", "STEP", "TC", "TLS", "UTF", "V",
];

#[derive(Clone, Debug)]
pub struct OldKey {
    /// As an alias.
    pub text: String,
    /// Whether its form leaves no doubt that it is a requirement's, as FR-1 does and M1 does not.
    pub is_sure: bool,
    /// Whether punctuation, bold type or a cell parts it from the text.
    pub is_set_off: bool,
}

impl OldKey {
    pub fn of(word: &str) -> Option<Self> {
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:[A-Z][A-Z0-9]*[-_.])*[A-Z]*[0-9]+(?:[.-][0-9]+)*[a-z]?$"));
        let text = word.trim_matches(|c: char| !c.is_alphanumeric()).replace(['‑', '‐', '–'], "-");
        let text = alias(&text).filter(|_| KEY.is_match(&text) && text.starts_with(char::is_uppercase))?;
        let prefix = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_sure = PREFIXES.contains(&prefix) || text.split('-').any(|part| part == "REQ");
        (!OTHER_PREFIXES.contains(&prefix)).then_some(Self { text, is_sure, is_set_off: true })
    }

    /// The key that `words` are about, and the words without it. `FR-1 needs FR-2` only mentions one.
    pub fn opening(words: &[Word]) -> Option<(Self, &[Word])> {
        let start = words.iter().take(3).position(|word| word.text.contains(char::is_alphabetic))?;
        let (word, after) = words[start..].split_first()?;
        let mut key = Self::of(&word.text)?;
        let rest = without_marks(after);
        key.is_set_off = word.text.ends_with([':', '：', '.', ')', ']'])
            || rest.len() < after.len()
            || after.first().is_none_or(|next| word.is_bold && !next.is_bold);
        let is_mention = word.text.ends_with(',')
            || rest.first().is_some_and(|next| Self::of(&next.text).is_some_and(|next| next.is_sure))
            || (!key.is_set_off && rest.first().is_some_and(|next| next.text.starts_with(char::is_lowercase)));
        (!is_mention).then_some((key, rest))
    }

    /// A heading may also end with its key, or be `Requirement 3`, which gets `prefix` in front.
    pub fn of_heading<'a>(words: &'a [Word], prefix: &str) -> Option<(Self, &'a [Word])> {
        static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)^[\W\d]*(?<kind>[a-z-]+ )?(?:requirement|requisito|anforderung|exigence|要件|需求|요구사항) ?#?",
                r"(?<number>[0-9]+(?:\.[0-9]+)*)(?:[ :：.)]|$)",
            ))
        });
        let numbered = || {
            let text = joined(words);
            let parts = NUMBERED.captures(&text)?;
            let kind = parts.name("kind").map_or("", |kind| kind.as_str());
            let text = alias(&format!("{}-{}", tags::prefix_of(&format!("{prefix} {kind}")), &parts["number"]))?;
            let rest = words.get(parts[0].split_whitespace().count()..)?;
            Some((Self { text, is_sure: true, is_set_off: true }, without_marks(rest)))
        };
        let closing = || {
            let (last, rest) = words.split_last().filter(|(last, _)| last.text.starts_with(['(', '[', '@']))?;
            let number = rest.iter().take_while(|word| !word.text.contains(char::is_alphabetic)).count();
            Some((Self::of(&last.text).filter(|key| key.is_sure)?, &rest[number..]))
        };
        let after_label = || Self::opening(words.split_first().filter(|(first, _)| first.is(&["requirement"]))?.1);
        numbered().or_else(|| Self::opening(words)).or_else(after_label).or_else(closing)
    }
}

/// Without the dashes, colons and symbols that they start with.
pub fn without_marks(words: &[Word]) -> &[Word] {
    let is_mark = |word: &&Word| !word.text.contains(|c: char| c.is_alphanumeric() || "<>≤≥".contains(c));
    &words[words.iter().take_while(is_mark).count()..]
}

/// As many of a name's words as a domain has room for.
pub fn domain_of(name: &str) -> Option<String> {
    let name = name.trim_start_matches(|c: char| !c.is_alphabetic());
    let mut starts = std::iter::successors(Some(name), |name| Some(name.rsplit_once('-')?.0));
    starts.find(|start| Key::is_domain(start)).map(str::to_owned).or_else(|| NewRequirement::domain_of(name))
}

/// What an old key says of the new one.
#[derive(Default)]
pub struct Hints {
    pub kind: Option<Type>,
    pub domain: Option<String>,
    pub sequence: Option<u16>,
}

impl Hints {
    pub fn of(old: &str) -> Self {
        if let Some(key) = Key::parse(old).filter(|key| Key::is_domain(key.domain())) {
            return Self { kind: Some(key.kind()), domain: Some(key.domain().into()), sequence: Some(key.sequence()) };
        }
        let name = old.trim_end_matches(|c: char| !c.is_alphabetic());
        let mut parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| *part != "REQ").collect();
        let kind = parts.first().and_then(|first| match *first {
            "F" | "FR" | "RF" | "US" => Some(Type::Functional),
            "NFR" | "NF" | "RNF" => Some(Type::NonFunctional),
            "BR" => Some(Type::BusinessRule),
            _ => None,
        });
        if kind.is_some() || parts.first().is_some_and(|first| PREFIXES.contains(first)) {
            parts.remove(0);
        }
        let domain = match parts.join("-") {
            short if short.len() == 2 => format!("{short}-REQ"),
            domain => domain,
        };
        let sequence = old[name.len()..].trim_start_matches(['-', '_', '.']).parse().ok();
        Self { kind, domain: domain_of(&domain), sequence }
    }
}
