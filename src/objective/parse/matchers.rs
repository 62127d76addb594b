//! Matchers on the labels of a requirement or an alert, such as `{owner="payments"}`.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ParseError;
use super::selector::Selector;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Matchers(pub Selector);

impl FromStr for Matchers {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match Selector::parse(text)? {
            selector if selector.name.is_none() => Ok(Self(selector)),
            _ => Err(ParseError::new("`match` takes no metric name", "write it like '{priority=\"high\"}'")),
        }
    }
}

impl TryFrom<String> for Matchers {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl From<Matchers> for String {
    fn from(matchers: Matchers) -> Self {
        matchers.0.text
    }
}

impl fmt::Display for Matchers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl PartialEq for Matchers {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}
