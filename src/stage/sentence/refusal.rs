//! Why a sentence is not read. Each reason names the part that it is about.

use super::words::readable;
use crate::objective::ParseError;

const EXAMPLES: &str = "write it like \"below 300 ms\", \"at least 99.9%\" or \"no more than 5 errors per minute\"";
const BY_HAND: &str = "if your service reports it, use --title in place of --ears and write the metric in the file";

pub fn no_limit() -> ParseError {
    ParseError::new("it has no measurable limit: a number with a unit is missing", EXAMPLES)
}

pub fn unclear(part: &str) -> ParseError {
    let remedy = "give one limit to a metric, and put what else holds after WHEN or WHILE";
    ParseError::new(format!("it is not clear what `{}` stands for", readable(part)), remedy)
}

pub fn no_direction(part: &str) -> ParseError {
    ParseError::new(format!("it does not say whether `{}` is an upper or a lower limit", readable(part)), EXAMPLES)
}

pub fn two_quantities(part: &str) -> ParseError {
    ParseError::new(format!("`{}` are two quantities with one limit", readable(part)), "give each a limit of its own")
}

pub fn range() -> ParseError {
    ParseError::new("it has a range, and a metric has one limit", "limit its minimum, and its maximum")
}

pub fn relative(word: &str) -> ParseError {
    ParseError::new(format!("with `{word}`, its limit is a change from some value that it does not give"), EXAMPLES)
}

pub fn reaction(word: &str) -> ParseError {
    let remedy = "say what the system shall keep below or above the limit, or use --type F";
    ParseError::new(format!("with `{word}`, it says what happens at a limit, and not that one is kept"), remedy)
}

pub fn setting(part: &str) -> ParseError {
    let remedy = "say what is measured, as in \"keep memory usage below 2 GB\", or use --type F";
    ParseError::new(format!("`{}` reads as a setting, and not as something that is measured", readable(part)), remedy)
}

pub fn of_people(word: &str) -> ParseError {
    let remedy = "say what the system does, as in \"the search shall respond within 2 seconds\", or use --type F";
    ParseError::new(format!("with `{word}`, it reads as being about what people do"), remedy)
}

pub fn of_process(word: &str) -> ParseError {
    let remedy = "limit what users notice, as in \"have at most 40 minutes of downtime per month\", or use --type BR";
    ParseError::new(format!("with `{word}`, it reads as a deadline for recovery or support"), remedy)
}

pub fn of_development(word: &str) -> ParseError {
    ParseError::new(
        format!("with `{word}`, it reads as being about builds or tests, and not a running system"),
        BY_HAND,
    )
}

pub fn no_quantity(part: &str) -> ParseError {
    let known = "a response time, availability, error rate, throughput, load, resource use or freshness";
    ParseError::new(format!("nothing shows that `{}` limits {known}", readable(part)), BY_HAND)
}

pub fn backwards(part: &str) -> ParseError {
    let message = format!("it reads as asking for `{}`, which is the wrong way round", readable(part));
    ParseError::new(message, "say what is to be kept, as in \"keep latency below 300 ms\"")
}
