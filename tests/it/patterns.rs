//! The patterns of `=~` and `!~`, and what else promql-parser must be kept from.

use homeostat::objective::parse::query::quoted;
use homeostat::objective::{Query, Selector};
use proptest::prelude::*;

fn selector(operator: &str, pattern: &str) -> String {
    format!("x{{route{operator}{}}}", quoted(pattern))
}

#[test]
fn a_pattern_matches_what_it_matches_in_prometheus() {
    for (pattern, matched, unmatched) in [
        (r"\w+", "a_Z9", "é"),
        (r"\W", "é", "a"),
        (r"\d", "7", "٧"),
        (r"\D", "٧", "7"),
        (r"\s", "\t", "\u{a0}"),
        (r"\S", "\u{b}", " "),
        (r"a\b.", "aé", "ab"),
        (r"a\B.", "ab", "aé"),
        (r"[\w-.]+", "a-b.c", "é"),
        (r"[^\d\s]", "٧", "7"),
        (r"[^\W]", "a", "é"),
        (r"\\w", r"\w", r"\a"),
        (r"\pL\p{Greek}[\p{Lu}\x41-\x{43}]", "éλÉ", "élÉ"),
        (r"(?i)é[[:alpha:]]", "ÉA", "éé"),
        (r"[a&&b][[][]~~][+--]", "&[],", "c[],"),
        (r"/{id}/a{2}b{,2}", "/{id}/aab{,2}", "/{id}/aab"),
        (r"\Q.\w\E+\<", r".\ww<", "a.w<"),
        (r"a|b", "b", "ab"),
        (r"a.b", "a\nb", "ab"),
    ] {
        for (operator, expected) in [("=~", [true, false]), ("!~", [false, true])] {
            let selector = Selector::parse(&selector(operator, pattern)).unwrap();
            let matches = |value: &str| selector.matches(&[("route".to_owned(), value.to_owned())].into());
            assert_eq!([matched, unmatched].map(matches), expected, "{operator} {pattern}");
        }
    }
    for pattern in ["(", "a)|(b", "[a", r"(a)\1", r"a\", "[b-a]"] {
        assert!(Selector::parse(&selector("=~", pattern)).unwrap_err().message.contains("illegal regex"), "{pattern}");
    }
}

#[test]
fn a_pattern_stays_as_it_was_written() {
    let parsed = Selector::parse("x{b=~ # \"why\"\n '\\\\d', c=\"=~'é'\", a!~'0'}").unwrap();
    assert_eq!(parsed.canonical(), r#"x{a!~"0",b=~"\\d",c="=~'é'"}"#);
    let query = r#"topk(scalar(k{a=~"\\w"}), rate(x{a!~"1",b=~"\\s*"}[$window]))"#;
    assert_eq!(Query::parse(query).unwrap().0.canonical(), query);
    assert!(Query::parse(r#"{a=~"\\w*"}"#).unwrap().1.unwrap().contains("non-empty matcher"));
}

#[test]
fn a_counted_class_takes_kilobytes() {
    let text = selector("=~", r"/\w{1,64}/\w{1,64}");
    let parse = || drop((Selector::parse(&text).unwrap(), Query::parse(&text).unwrap()));
    parse();
    let peak = allocation_counter::measure(parse).bytes_max;
    assert!(peak < 250_000, "{peak}");
}

#[test]
fn a_duration_out_of_range_is_an_error() {
    for text in ["x offset 1e300", "x offset -Inf", "x offset NaN", "rate(x[1e300])", "rate(x[5m:1e30])"] {
        assert!(Query::parse(text).unwrap().1.unwrap().contains("out of range"), "{text}");
    }
    assert!(Selector::parse("x{} offset 1e300").is_err());
    assert_eq!(Query::parse("x offset -60 < 1e300 - Inf").unwrap().1, None);
}

proptest! {
    #[test]
    fn no_duration_makes_the_parser_panic(text in r"x( offset |\[|\]|:| @ |[-+(), ]|1e300|Inf|NaN|5m|0x|9{20}|é){1,6}") {
        drop(Query::parse(&text).map(|(query, _)| query.canonical()));
    }

    #[test]
    fn no_pattern_makes_the_parser_panic(text in r#"[\\"'`\[\]{}()^:,#é1xuQEpw|\n -]{0,12}"#) {
        drop(Selector::parse(&selector("=~", &text)));
        drop(Query::parse(&format!("é{{a=~\"{text}\"}}")));
        drop(Query::parse(&format!("x{{a=~\"{text}\"}} # é")));
    }
}
