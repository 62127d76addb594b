//! The keys of new requirements: as near to the old ones as the keys that have been used allow.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::entry::Entry;
use super::old_key::Hints;
use crate::requirement::{Key, Type};

const LAST_SEQUENCE: u16 = 999;

/// What a new requirement's key should be like.
pub struct Wish {
    kind: Type,
    domain: String,
    sequence: Option<u16>,
    /// Whether the key that it describes is the old key itself.
    is_own: bool,
}

impl Wish {
    /// `named` is the domain that a person has asked for, and `fallback` serves where the old key has none.
    pub fn of(entry: &Entry, alias: Option<&str>, named: Option<&str>, fallback: &str) -> Result<Self> {
        let hints = entry.key.as_deref().map(Hints::of).unwrap_or_default();
        // An NFR must have a model, and any other type may.
        let kind = match hints.kind {
            None | Some(Type::NonFunctional) if entry.has_model() => Type::NonFunctional,
            None | Some(Type::NonFunctional) => Type::Functional,
            Some(kind) => kind,
        };
        let domain = named.or(hints.domain.as_deref()).unwrap_or(fallback).trim().to_uppercase();
        ensure!(
            Key::is_domain(&domain),
            "`{domain}` is not a domain; use 3 to 15 letters, digits or hyphens, starting with a letter"
        );
        let mut wish = Self { kind, domain, sequence: hints.sequence.filter(|it| *it > 0), is_own: false };
        wish.is_own = wish.exact().is_some_and(|key| Some(key.as_str()) == alias);
        Ok(wish)
    }

    fn exact(&self) -> Option<Key> {
        key(self.kind, &self.domain, self.sequence?)
    }
}

fn key(kind: Type, domain: &str, sequence: u16) -> Option<Key> {
    Key::parse(&format!("REQ-{}-{domain}-{sequence:03}", kind.code()))
}

/// No key goes at or below one of `used`, or is one of `aliases`, unless it is the requirement's own old key.
pub fn keys(wishes: &[Wish], used: impl Iterator<Item = Key>, aliases: impl Iterator<Item = Key>) -> Result<Vec<Key>> {
    let mut last = BTreeMap::<(&str, String), u16>::new();
    let note = |last: &mut BTreeMap<_, u16>, key: &Key| {
        let highest = last.entry((key.kind().code(), key.domain().to_owned())).or_default();
        *highest = key.sequence().max(*highest);
    };
    used.for_each(|key| note(&mut last, &key));
    let mut taken: BTreeSet<_> = aliases.collect();
    let granted = |wish: &Wish| {
        let highest = last.get(&(wish.kind.code(), wish.domain.clone())).copied().unwrap_or_default();
        wish.exact().filter(|key| wish.is_own || (key.sequence() > highest && taken.insert(key.clone())))
    };
    let exact: Vec<_> = wishes.iter().map(granted).collect();
    taken.iter().for_each(|key| note(&mut last, key));
    let next = |wish: &Wish| {
        // A full domain goes on as SHOP2, SHOP3 and so on.
        let more = (2..100).map(|number| format!("{:.13}{number}", wish.domain));
        std::iter::once(wish.domain.clone()).chain(more).find_map(|domain| {
            let highest = last.entry((wish.kind.code(), domain.clone())).or_default();
            *highest = (*highest + 1).min(LAST_SEQUENCE + 1);
            key(wish.kind, &domain, *highest)
        })
    };
    let mut next = next;
    let keys = wishes.iter().zip(exact).map(|(wish, exact)| exact.or_else(|| next(wish)));
    keys.collect::<Option<_>>().context("there are too many requirements for one domain; import fewer at once")
}
