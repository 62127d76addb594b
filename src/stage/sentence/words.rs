//! The words that the reader knows, and asking whether a text has them.

/// Each starts a phrase of its own.
pub const OPENERS: &str = ", ; : . ( ) — of for to in on at by with from into onto over across through throughout via using within \
    between among against per and or but nor as so than that which who whose where when whenever if unless until once while \
    during under without after before upon even excluding except including regardless given plus based measured";
/// Each starts a clause that says when something holds.
pub const SUBORDINATORS: &str = "when whenever if unless until once while excluding except";
/// Each starts a phrase that says under what circumstances.
pub const CIRCUMSTANCES: &str =
    "( during under without after before upon even excluding except including regardless using via";
pub const NEGATIONS: &str = "no not never none neither nor prevent avoid cannot";
pub const COMPARING: &str =
    "than below above beyond exceed exceeds exceeding least less more fewer < > <= >= = between within";
/// Each says how many, or how often, without a number.
pub const HEDGES: &str = "most majority typically usually generally almost nearly half dozen lakh lakhs lac lacs crore crores hundreds thousands millions percentile \
    percentiles quantile average mean median budget % plus whichever";
pub const PERIODS: &str =
    "second seconds minute minutes hour hours day days week weeks month months quarter year years";
pub const RECURRING: &str = "hourly daily weekly monthly quarterly yearly";
/// With one of these, a percentage is a change from some other value.
pub const CHANGES: &str = "reduce reduced reduction reducing improve improved improvement improving increase increased decrease \
    decreased improvements reductions increases yoy growth gain gains savings save saving speedup faster slower smaller larger higher lower better worse fewer less \
    more degrade degradation regress regression deviate deviation vary variance compared relative versus vs baseline";
pub const REFERENCES: &str = "baseline previous prior last yesterday old former normal usual expected other";

/// Verbs that leave it to their object to say what is measured.
pub const KEEPING: &str = "keep maintain have be stay remain hold achieve reach meet provide give offer ensure guarantee \
    target attain allow let permit exceed sustain prevent avoid grow rise go drop fall";
pub const USING: &str = "use consume occupy utilize utilise require need";
pub const ALLOWING: &str = "allow permit accept let enable";
pub const BEARING: &str = "support handle sustain accommodate withstand serve manage process ingest host capacity";
/// With one of these, a sentence says what happens at a limit, and not that the limit is kept.
pub const REACTING: &str = "alert notify warn reject refuse deny block abort cancel terminate kill flag trigger lock ban suspend \
    discard ignore skip escalate highlight display show report mark truncate validate check verify";

pub const TIMES: &str =
    "latency latencies time times duration durations overhead turnaround ttfb lcp fcp tti inp fid paint";
/// A time that stands still between events, and so is a gauge.
pub const AGES: &str = "lag delay age staleness freshness drift skew";
pub const OUTAGES: &str =
    "down downtime unavailable unavailability outage outages offline interrupted interruption interruptions";
pub const UP: &str = "available up operational accessible online reachable running usable functional operate";
pub const SUCCESSES: &str = "availability reliability success successful successfully succeed succeeds";
pub const FAILURES: &str = "error errors fail fails failed failure failures unsuccessful unavailability";
/// Shares of which more is better.
pub const QUALITIES: &str = "accuracy coverage hit durability compliance precision recall completeness validity uniqueness consistency \
    accurate complete valid unique consistent";
/// Other nouns that name a quantity.
pub const MEASURES: &str = "rate rates ratio usage utilization utilisation consumption overhead cpu gpu memory ram heap disk storage \
    space footprint size loss throughput bandwidth depth length count number score occupancy backlog efficiency capacity battery";
pub const EVENTS: &str = "time cases requests calls queries transactions operations responses users attempts";
/// Those who are each given a limit of their own.
pub const ACTORS: &str = "user client customer tenant account ip";
pub const SYSTEMS: &str = "system service application app platform product server software api database engine backend";
pub const PLACES: &str = "route endpoint region zone host node instance server pod container service device shard partition queue \
    worker core key";

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// The first word of `text` that is in `list`.
pub fn first_among<'a>(text: &'a str, list: &str) -> Option<&'a str> {
    text.split_whitespace().find(|word| is_among(word, list))
}

pub fn has(text: &str, list: &str) -> bool {
    first_among(text, list).is_some()
}

/// Whether `word` is a regular form of one of `verbs`.
pub fn is_form_of(word: &str, verbs: &str) -> bool {
    verbs.split_whitespace().any(|verb| {
        let ending = word.strip_prefix(verb.strip_suffix('e').filter(|stem| stem.len() > 1).unwrap_or(verb));
        let ending = ending.map(|it| it.strip_prefix(&verb[verb.len() - 1..]).filter(|it| it.len() > 1).unwrap_or(it));
        word == verb || ending.is_some_and(|it| is_among(it, "s es ed ing"))
    })
}

pub fn first_form_of<'a>(text: &'a str, verbs: &str) -> Option<&'a str> {
    text.split_whitespace().find(|word| is_form_of(word, verbs))
}

pub fn has_form_of(text: &str, verbs: &str) -> bool {
    first_form_of(text, verbs).is_some()
}

pub fn is_quantity(word: &str) -> bool {
    [TIMES, AGES, MEASURES, FAILURES, QUALITIES, "uptime downtime availability reliability jitter network timeouts"]
        .iter()
        .any(|list| is_among(word, list))
}

pub fn is_plural(word: &str) -> bool {
    word.ends_with('s') && !["ss", "us", "is"].iter().any(|ending| word.ends_with(ending))
}

pub fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

pub fn last_word(text: &str) -> &str {
    text.split_whitespace().next_back().unwrap_or_default()
}

/// `text` up to the first word that `is_start` accepts, and from that word on.
pub fn split_before(text: &str, is_start: impl Fn(&str) -> bool) -> (&str, &str) {
    let mut offset = 0;
    for word in text.split(' ') {
        if !word.is_empty() && is_start(word) {
            return text.split_at(offset);
        }
        offset += word.len() + 1;
    }
    (text, "")
}

/// What follows the last comma or closing bracket.
pub fn open_clause(text: &str) -> &str {
    [" ,", " )"].iter().filter_map(|mark| text.rfind(mark)).max().map_or(text, |at| &text[at..])
}

/// Each phrase of `text`, with the word that opens it.
pub fn phrases(text: &str) -> Vec<String> {
    let mut phrases: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match phrases.last_mut().filter(|_| !is_among(word, OPENERS)) {
            Some(phrase) => *phrase = format!("{phrase} {word}"),
            None => phrases.push(word.to_owned()),
        }
    }
    phrases
}

/// With its marks set as people set them, and none left over at its ends.
pub fn readable(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ").replace("( )", "");
    let is_paired = words.matches('(').count() == words.matches(')').count() && !words.starts_with(['(', ')']);
    let words = if is_paired { words } else { words.replace(['(', ')'], "") };
    let spaced = words.split_whitespace().collect::<Vec<_>>().join(" ");
    phrase!(r" ([,;:.)%])|(\() ")
        .replace_all(&spaced, "$1$2")
        .trim_end_matches(", and")
        .trim_matches([' ', ',', ';', ':', '.', '!', '—'])
        .to_owned()
}
