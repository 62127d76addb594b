use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Functional,
    NonFunctional,
    Data,
    BusinessRule,
}

impl Type {
    pub const ALL: [Self; 4] = [Self::Functional, Self::NonFunctional, Self::Data, Self::BusinessRule];

    pub fn code(self) -> &'static str {
        match self {
            Self::Functional => "F",
            Self::NonFunctional => "NFR",
            Self::Data => "DATA",
            Self::BusinessRule => "BR",
        }
    }

    /// Where new requirements of this type go.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Functional => "functional",
            Self::NonFunctional => "non-functional",
            Self::Data => "data",
            Self::BusinessRule => "business-rules",
        }
    }

    pub fn parse(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.code().eq_ignore_ascii_case(code))
    }
}

/// `REQ-{TYPE}-{DOMAIN}-{NNN}`, in upper case. It is safe in a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Key(String);

impl Key {
    /// Reads a key in any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let key = text.trim().to_ascii_uppercase();
        let (kind, domain, sequence) = split(&key)?;
        let is_valid = Type::parse(kind).is_some()
            && domain.len() <= 64
            && domain.starts_with(|c: char| c.is_ascii_alphabetic())
            && domain.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && sequence.len() == 3
            && sequence.bytes().all(|byte| byte.is_ascii_digit());
        is_valid.then_some(Self(key))
    }

    /// Whether `check` takes this for a domain. Monitoring takes more.
    pub fn is_domain(text: &str) -> bool {
        (3..=15).contains(&text.len())
            && text.starts_with(|c: char| c.is_ascii_uppercase())
            && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '-')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> Type {
        split(&self.0).and_then(|(kind, ..)| Type::parse(kind)).unwrap_or(Type::NonFunctional)
    }

    pub fn domain(&self) -> &str {
        split(&self.0).map_or("", |(_, domain, _)| domain)
    }

    pub fn sequence(&self) -> u16 {
        split(&self.0).and_then(|(.., sequence)| sequence.parse().ok()).unwrap_or_default()
    }
}

fn split(key: &str) -> Option<(&str, &str, &str)> {
    let (kind, rest) = key.strip_prefix("REQ-")?.split_once('-')?;
    let (domain, sequence) = rest.rsplit_once('-')?;
    Some((kind, domain, sequence))
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a requirement key such as REQ-NFR-PERF-001"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_may_hold_hyphens() {
        let key = Key::parse("req-data-order-feed-023").unwrap();
        assert_eq!((key.kind(), key.domain(), key.sequence()), (Type::Data, "ORDER-FEED", 23));
    }

    #[test]
    fn malformed_keys_are_refused() {
        for text in ["REQ-AUTH-001", "REQ-F-001", "REQ-F-AUTH-1", "REQ-F-A_B-001", "REQ-F-../X-001", "REQ-F-AUTH-0010"]
        {
            assert_eq!(Key::parse(text), None, "{text}");
        }
    }
}
