//! One spelling for what people write in several ways.

use regex::Captures;

use super::amount::{NUMBER, TIME};

const SPELLED: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const SIZE: &str = r"(?:[kmgt]i?b|[kmg]bit|bytes?|(?:kilo|mega|giga|tera)b(?:yte|it)s?)\b";
const PERIOD: &str = "second|minute|hour|day|week|month|quarter|year";

/// Applies each pair of a pattern and its replacement in turn.
macro_rules! rewrite {
    ($text:expr; $($from:literal => $to:expr,)*) => {{
        let text = $text;
        $(let text = phrase!($from).replace_all(&text, $to).into_owned();)*
        text
    }};
}

/// In lower case, with digits for numbers, and a space on each side of every word, number and mark.
pub fn normalise(text: &str) -> String {
    // What letter case alone tells apart.
    let cased = rewrite! { without_latex(&format!(" {text} ").replace(super::SHALL, " "));
        r"([a-z]{{2}})\.([A-Z][a-z]+ )" => "$1. $2",
        r"(\d)M\b" => "$1 million",
        r"([\d ][KMG])b\b" => "${1}bit",
        r"([\d ][KMG]B)ps\b" => "$1/s",
        r"\b([23])D\b" => "${1}dim",
        r"\bUS\b" => "usa",
    };
    let spaced = in_usual_words(&with_digits(&apart(&cased.to_lowercase())));
    format!(" {} ", spaced.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Markdown has its formulas between dollar signs, as in `$\le 30\text{ ms}$`.
fn without_latex(text: &str) -> String {
    let plain = |parts: &Captures<'_>| {
        rewrite! { &parts[1];
            r"\\(?:text|mathrm|textrm|mathbf)\b|[{{}}]" => "",
            r"\\leq?(?:slant)?" => "<=",
            r"\\geq?(?:slant)?" => ">=",
            r"\\lt" => "<",
            r"\\gt" => ">",
            r"\\[,;: ]|~" => " ",
            r"\\mu *" => "µ",
            r" *\\times" => "x",
            r"\\(?:sim|approx|pm) *" => "~",
        }
    };
    phrase!(r"\$([^$\s](?:[^$]*[^$\s])?)\$(\W)")
        .replace_all(text, |parts: &Captures<'_>| format!("{}{}", plain(parts), &parts[2]))
        .into_owned()
}

fn apart(text: &str) -> String {
    rewrite! { text;
        // What a screen is to say is no limit.
        r#"["“][^"”\s]+(?: [^"”\s]+){{2,}}["”]"# => "text",
        r#"[`*"“”\\]|['’]s\b"# => "",
        r"n['’]t\b" => " not",
        r"\b(e\.g|i\.e|etc|vs|approx)\." => "$1",
        r"\bp\((\d+(?:\.\d+)?)\)" => "p$1",
        r"([\d ][kmgt])(?:bytes?|(bit)s)\b" => |parts: &Captures<'_>| format!("{}{}", &parts[1], parts.get(2).map_or("b", |_| "bit")),
        r"([a-z])_([a-z])" => "$1 $2",
        r" \+ (\d)" => " plus $1",
        r"&lt;" => "<",
        r"&gt;" => ">",
        r"≤|=<" => "<=",
        r"≥" => ">=",
        r"[\[{{]" => "(",
        r"[\]}}]" => ")",
        r"(<=|>=|[<>()%;—]|[,:.!](?:\s|$))" => " $1 ",
        r"\s+" => " ",
        r"\bsub[- ]?((?:milli|micro)?second|minute)\b" => "under 1 $1",
        r"\bsub[- ]?(\d)" => "under $1",
        r"( {NUMBER})-?({TIME}|{SIZE}|(?:fps|hz|[rqt]ps|rpm|[kmg]bps)\b)" => |parts: &Captures<'_>| {
            // `404s` are responses.
            if phrase!(r"^ (?:40[0-9]|429|50[1-4])s$").is_match(&parts[0]) { parts[0].to_owned() } else { format!("{} {}", &parts[1], &parts[2]) }
        },
    }
}

fn with_digits(text: &str) -> String {
    let place = |list: &str, word: &str| list.split_whitespace().position(|it| it == word);
    let spelled = |parts: &Captures<'_>| {
        let tens = parts.name("tens").and_then(|it| place(TENS, it.as_str())).map_or(0, |index| 20 + 10 * index);
        let ones = parts.name("ones").or(parts.name("small")).and_then(|it| place(SPELLED, it.as_str()));
        (tens + ones.unwrap_or(0)).to_string()
    };
    let scaled = |parts: &Captures<'_>| {
        let zeros = match &parts[3] {
            " hundred" => 2,
            " million" => 6,
            " billion" => 9,
            _ => 3,
        };
        let digits = format!("{}{:0<zeros$}", &parts[1], parts.get(2).map_or("", |decimals| decimals.as_str()));
        format!(" {}", digits.parse::<u64>().map_or(digits, |number| number.to_string()))
    };
    let percentage = |parts: &Captures<'_>| {
        let number = |name| parts.name(name).and_then(|it| it.as_str().replace(',', "").parse::<f64>().ok());
        let (whole, joint) = number("whole").map_or((10_000.0, ""), |whole| (whole, " of "));
        // A point in a count of things groups thousands, or is a slip.
        let is_counted =
            parts.name("time").is_none() && parts.name("whole").is_none_or(|it| !it.as_str().contains('.'));
        match number("part").filter(|part| *part <= whole && is_counted) {
            Some(part) => format!(" {} %{joint}", (1e11 * part / whole).round() / 1e9),
            None => parts[0].to_owned(),
        }
    };
    let any = |list: &str| list.split_whitespace().collect::<Vec<_>>().join("|");
    let words = phrase!(
        r"\b(?:(?<tens>{})(?:[- ](?<ones>one|two|three|four|five|six|seven|eight|nine))?|(?<small>{}))\b",
        any(TENS),
        any(SPELLED)
    );
    // As in `from one tab to another`, it is mostly no number.
    let text = rewrite! { text;
        r"\bone([ -](?:{TIME}|{SIZE}|%|\(|percent|hundred|thousand|million|billion|(?:in|out of) \d|and a half))" => "1$1",
        r"\b(than|least|most|exceed|up to|under|below) one " => "$1 1 ",
    };
    let text =
        words.replace_all(&text, |parts: &Captures<'_>| if &parts[0] == "one" { "one".into() } else { spelled(parts) });
    rewrite! { text;
        r"\b(?:percent|per cent)\b" => "%",
        r"(\d)-({TIME})" => "$1 $2",
        r" \d{{1,3}}(?: \d{{3}})+\b" => |parts: &Captures<'_>| format!(" {}", parts[0].replace(' ', "")),
        r" an? (hundred|thousand|million|billion)\b" => " 1 $1",
        r" (\d+) and a half\b" => " $1.5",
        r" (\d+)(?:\.(\d{{1,2}}))?( hundred)\b" => scaled,
        r" (\d+)(?:\.(\d{{1,2}}))?(k| thousand| million| billion)\b" => scaled,
        r" ([3-6])[ -]nines\b" => |parts: &Captures<'_>| format!(" 99.{} %", "9".repeat(parts[1].parse().unwrap_or(3) - 2)),
        // A number that is given twice, as in `five (5)`.
        r" ({NUMBER}(?: %)?) \( ({NUMBER}(?: %)?) \)" => |parts: &Captures<'_>| {
            if parts[1] == parts[2] { format!(" {}", &parts[1]) } else { parts[0].to_owned() }
        },
        r" (?<part>\d+(?:\.\d+)?) (?:basis points?\b|(?:out of|in)(?: every)? (?<whole>[1-9]\d{{0,2}}(?:,\d{{3}})+|[1-9]\d*) (?<time>{TIME})?)" => percentage,
    }
}

fn in_usual_words(text: &str) -> String {
    let of_time = rewrite! { text;
        r"\b24 ?[/x×] ?7(?: ?[/x×] ?365)?\b|\b24 hours (?:a|per) day(?:(?: ,| and)* (?:7 days (?:a|per) week|365 days (?:a|per) year))*|\bat all times\b" => "always",
        r"\bhalf an? ({PERIOD})\b" => "0.5 $1",
        r"\b(within|under|below|than|in|exceed|over|of|to|most|for) (?:an?|a single) ({PERIOD})\b" => "$1 1 $2",
        r"% of (?:1|the|each|every|any)(?: given| calendar)* (day|week|month|quarter|year)\b" => "% of the time per $1",
        r"\ban? ({PERIOD})\b" => "per $1",
        r"\b(?:annual(?:ly)?|per annum)\b" => "yearly",
        r"\b([rqt])ps\b" => |parts: &Captures<'_>| match &parts[1] {
            "r" => "requests per second",
            "q" => "queries per second",
            _ => "transactions per second",
        },
        r"\brpm\b" => "requests per minute",
        r"\b([kmg])bps\b" => "${1}bit per second",
        r"([a-z\d]) ?/ ?({TIME}|user\b)" => "$1 per $2",
        r"\bframes? per (?:second|sec|s)\b(?: \( fps \))?" => "fps",
        r"\b(up|down)[ -]time\b" => "${1}time",
        r"\b(real|on|one)[ -]time\b" => "${1}time",
        r"\btime out\b" => "timeout",
        r"\b(response|load|loading|processing|execution|wait) times\b" => "$1 time",
        r"\btime to (first|interactive)\b" => "time-to-$1",
        r"\btwice\b" => "2 times",
    };
    rewrite! { of_time;
        r"\b(\d+(?:\.\d+)?)(?:st|nd|rd|th)?(?: %)?[ -](?:percentile|% ile|pctl?)\b" => "p$1",
        r"\btp(\d)" => "p$1",
        r"\b(?:averaged|averaging)\b" => "on average",
        r"\baverage (load|traffic|conditions?|network|connections?|hardware|devices?|users?|workloads?)\b( time)?" => |parts: &Captures<'_>| {
            if parts.get(2).is_some() { parts[0].to_owned() } else { format!("ordinary {}", &parts[1]) }
        },
        r"\b(http|status|code) ([1-5]\d\d)\b" => "${1}_$2",
        r"\bwithout (?:an |any )?(?:errors?|failures?|failing)\b|\berror[- ]free\b" => "successfully",
        r"\b(?:be able(?: to)?|be capable (?:of|to)|have the (?:capacity|ability|capability) (?:to|of)|be designed to)\b" => "can",
        r"\b(?:scale|be scale?able)(?: horizontally| vertically| out)? (?:up )?to\b|\bcater (?:to|for)\b" => "support",
        r"\b(?:at the same time|at once|at (?:a|any given|any) time|at (?:any )?onetime|simultaneously|in parallel)\b" => "concurrently",
        r"\bpeak (load|traffic|throughput) of\b" => "peak-$1 of",
        r"\brate[- ]limit(?:s|ed|ing)?\b" => "limit",
        r"\b(fall|roll) back\b" => "${1}back",
        r"\bfail over\b" => "failover",
        r"\bas well as\b| & " => " and ",
        r"\bsimultaneous\b" => "concurrent",
        r"\b(?:must|should|will)\b" => "shall",
        r"\b(ensure|guarantee) that\b" => "$1",
        r"^ (?:verify|validate|confirm|demonstrate) that ((?:\w+ ){{0,2}}(?:response time|latency) )" => " ensure $1",
        r"^ (?:show|exhibit|demonstrate) ((?:less than|under|<|no more than|at most) {NUMBER} %)" => " have $1",
        r"\b(?:maintain (?:\w+ )?performance|perform(?: \w+ly| well)?|remain responsive) (?:with|for) ((?:up to |at least )?\d)" => "efficiently support $1",
        r"\b(?:aside from|apart from|other than|not counting|not including)\b" => "excluding",
        r"\bmost (recent|recently|current|relevant|popular|common|frequent|frequently|active)\b" => "$1",
        r"\b(to|with|for|of|from) that\b" => "$1 the",
        r"\bwithout ((?:[a-z]\w* ){{0,3}}(?:time|latency|usage|rate) )exceeding\b" => "with ${1}at most",
        r"\bwithout (?:degrading|degradation (?:of|in)) ((?:[a-z]\w* ){{0,3}}(?:time|latency) )(?:beyond|above)\b" => "without degradation with ${1}at most",
        r"\b(log|sign) in (within|information|page|process|time)\b" => "${1}in $2",
        r"\btime period\b" => "time",
        r"\b(?:as long as|provided that|assuming)\b" => "if",
        // Each comparison goes in front of its number.
        r" or better\b" => "",
        r"( {NUMBER}(?: %)?) ?\+" => "$1 or more",
        r"( {NUMBER}(?: %|(?: [a-z]+){{0,3}}?)) (?:or (?:less|fewer|lower|below|under|faster|quicker|shorter|smaller|sooner)\b|(?:at most|at the latest|max|maximum)( [,.();]| $))" => " at most$1$2",
        r"( {NUMBER}(?: %|(?: [a-z]+){{0,3}}?)) (?:or (?:more|higher|greater|above|longer|larger)\b|(?:at least|minimum)( [,.();]| $))" => " at least$1$2",
        r"(?:at least|over|more than|up to) at least\b" => "at least",
        r"(?:at most|under|less than) at most\b" => "at most",
        r"\b(exceed) (?:an?|the) ((?:[a-z]\w* ){{1,4}})of (\d)" => "have $2$1 $3",
        r"\b(take|takes|be|of|go|last) over (\d)" => "$1 more than $2",
    }
}
