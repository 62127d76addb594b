//! YAML as a tree that remembers where each value stands.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::{DuplicateKeyPolicy, Location, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter};

use super::Problems;

const MAX_FILE_BYTES: usize = 1 << 20;
/// Bounds what aliases can expand to.
const MAX_EVENTS: usize = 200_000;

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("yml") || ending.eq_ignore_ascii_case("yaml"))
}

/// Reads a YAML file's text: UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_within(path, MAX_FILE_BYTES)
}

pub fn read_text_within(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::other("its encoding is neither UTF-8 nor UTF-16 with a byte order mark")),
    }
}

/// Reads YAML into a type. The error says where it went wrong, in words for the file's author.
pub fn from_text<T: de::DeserializeOwned>(text: &str) -> io::Result<T> {
    serde_saphyr::from_str_with_options(text, options())
        .map_err(|error| io::Error::other(error.render_with_formatter(&UserMessageFormatter)))
}

/// The keys and positions that lead to where `from_text` fails.
pub fn path_of_error<T: de::DeserializeOwned>(text: &str) -> serde_path_to_error::Path {
    let mut track = serde_path_to_error::Track::new();
    let _known_to_fail = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |deserializer| {
        T::deserialize(serde_path_to_error::Deserializer::new(deserializer, &mut track))
    });
    track.path()
}

/// Like `from_text`, for a generated file, which is as large as it needs to be, and has no aliases.
pub fn from_large_text<T: de::DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    let mut options = options();
    options.budget = serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_total_scalar_bytes: usize::MAX, max_aliases: 0 };
    serde_saphyr::from_str_with_options(text, options)
}

/// How every YAML file is parsed: `no` is a word, and size is bounded.
fn options() -> Options {
    serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_events: MAX_EVENTS },
    }
}

#[derive(Debug)]
pub struct Node {
    span: Range<usize>,
    value: NodeValue,
}

#[derive(Debug)]
enum NodeValue {
    Null,
    /// Text, a number or a boolean. `500` and `"500"` are the same, as people expect.
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Reports what is wrong with the YAML itself. With duplicate keys there is still a tree to check.
    pub fn parse(text: &str, problems: &mut Problems) -> Option<Self> {
        let mut options = options();
        options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
        match serde_saphyr::from_str_with_options::<Self>(text, options) {
            Ok(root) => {
                root.report_duplicate_keys(problems);
                Some(root)
            }
            Err(error) => {
                let span = error.location().map_or(0..0, |location| span_in(text, &location));
                let message = format!("this is not valid YAML: {}", error.render_with_formatter(&UserMessageFormatter));
                let remedy = match text.contains('\u{a0}') {
                    true => "the file has no-break spaces, as text from a web page does; replace them with spaces",
                    false => {
                        "indent with spaces, keep one requirement in a file, and quote text that starts with \
                         a symbol or holds `: `, as in `operator: \">=\"`"
                    }
                };
                problems.error("yaml", span, message, remedy);
                None
            }
        }
    }

    pub fn field(&self) -> Field<'_> {
        Field { name: "the file", node: Some(self), name_span: self.span.start..self.span.start }
    }

    fn report_duplicate_keys(&self, problems: &mut Problems) {
        match &self.value {
            NodeValue::List(items) => {
                for item in items {
                    item.report_duplicate_keys(problems);
                }
            }
            NodeValue::Map(entries) => {
                let mut seen = hashbrown::HashSet::new();
                for (key, value) in entries {
                    if let Some(name) = key.scalar().filter(|name| !seen.insert(*name)) {
                        let message = format!("the key `{name}` is given twice");
                        problems.error("duplicate-key", key.span.clone(), message, "keep the one that is meant");
                    }
                    value.report_duplicate_keys(problems);
                }
            }
            NodeValue::Null | NodeValue::Scalar(_) => {}
        }
    }

    fn scalar(&self) -> Option<&str> {
        match &self.value {
            NodeValue::Scalar(text) => Some(text),
            _ => None,
        }
    }
}

/// Syntax errors come with a position in characters only.
fn span_in(text: &str, location: &Location) -> Range<usize> {
    let characters = usize::try_from(location.span().offset()).unwrap_or_default();
    let start = text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset);
    start..start + 1
}

/// A place in the tree. It may be empty, and then points at its nearest parent.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    node: Option<&'a Node>,
    name_span: Range<usize>,
}

impl<'a> Field<'a> {
    /// Follows a dotted path of keys.
    #[must_use]
    pub fn get(&self, path: &'a str) -> Self {
        path.split('.').fold(self.clone(), |parent, name| {
            let found = parent.entries().find(|entry| entry.name == name);
            found.unwrap_or(Self { name, node: None, name_span: parent.name_span })
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = Self> + use<'a> {
        let entries = match self.value() {
            Some(NodeValue::Map(entries)) => entries.as_slice(),
            _ => &[],
        };
        entries.iter().map(|(key, node)| Self {
            name: key.scalar().unwrap_or_default(),
            node: Some(node),
            name_span: key.span.clone(),
        })
    }

    /// A list's items. A lone value counts as a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value() {
            Some(NodeValue::List(items)) => items
                .iter()
                .map(|node| Self { name: self.name, node: Some(node), name_span: node.span.clone() })
                .collect(),
            _ if self.is_given() => vec![self.clone()],
            _ => Vec::new(),
        }
    }

    /// Whether it has every key and item of `other`, at any depth and whatever their values.
    pub fn has_all_of(&self, other: &Self) -> bool {
        let own: BTreeMap<_, _> = self.parts().into_iter().collect();
        let has = |(place, part): &(_, Self)| own.get(place).is_some_and(|own| own.has_all_of(part));
        (self.is_given() || !other.is_given()) && other.parts().iter().all(has)
    }

    /// Entries by their key, and items by their `name` or else their position.
    fn parts(&self) -> Vec<((&'a str, usize), Self)> {
        if !matches!(self.value(), Some(NodeValue::List(_))) {
            return self.entries().map(|entry| ((entry.name, 0), entry)).collect();
        }
        let place = |index, item: &Self| item.get("name").text().map_or(("", index), |name| (name, 0));
        self.items().into_iter().enumerate().map(|(index, item)| (place(index, &item), item)).collect()
    }

    /// The items as text. Without quotes, `Component: Checkout` is a mapping, and is put together again.
    pub fn lines(&self) -> Vec<String> {
        let text_of = |line: &Self| match line.entries().next() {
            Some(entry) => format!("{}: {}", entry.name, entry.text().unwrap_or_default()),
            None => line.text().unwrap_or_default().to_owned(),
        };
        self.items().iter().map(text_of).filter(|line| !line.is_empty()).collect()
    }

    /// A scalar that is not blank, trimmed.
    pub fn text(&self) -> Option<&'a str> {
        self.node?.scalar().map(str::trim).filter(|text| !text.is_empty())
    }

    /// The text as `source` spells it. YAML reads `0x40` and `1.10` as numbers, which spells them anew.
    pub fn spelling(&self, source: &'a str) -> Option<&'a str> {
        let text = self.text()?;
        let is_bare = |written: &&str| written.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        Some(source.get(self.span()).filter(|it| text.parse::<f64>().is_ok() && is_bare(it)).unwrap_or(text))
    }

    /// Whether the text is `word`, in any letter case.
    pub fn is(&self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// Whether the key is there at all, even with nothing after it.
    pub fn exists(&self) -> bool {
        self.node.is_some()
    }

    /// Whether there is something here: not null, blank or empty.
    pub fn is_given(&self) -> bool {
        match self.value() {
            None | Some(NodeValue::Null) => false,
            Some(NodeValue::Scalar(_)) => self.text().is_some(),
            Some(NodeValue::List(items)) => !items.is_empty(),
            Some(NodeValue::Map(entries)) => !entries.is_empty(),
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value(), Some(NodeValue::Map(_)))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value(), Some(NodeValue::List(_)))
    }

    /// Where to point: at a scalar itself, and otherwise at the key.
    pub fn span(&self) -> Range<usize> {
        self.node.filter(|_| self.text().is_some()).map_or(self.name_span(), |node| node.span.clone())
    }

    pub fn name_span(&self) -> Range<usize> {
        self.name_span.clone()
    }

    fn value(&self) -> Option<&'a NodeValue> {
        self.node.map(|node| &node.value)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::<NodeValue>::deserialize(deserializer)?;
        let bytes = |count: Option<u64>| count.and_then(|count| usize::try_from(count).ok()).unwrap_or_default();
        let start = bytes(defined.span().byte_offset());
        Ok(Self { span: start..start + bytes(defined.span().byte_len()), value })
    }
}

impl<'de> Deserialize<'de> for NodeValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeValueVisitor)
    }
}

struct NodeValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, scalar: $type) -> Result<NodeValue, E> {
            Ok(NodeValue::Scalar(scalar.to_string()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for NodeValueVisitor {
    type Value = NodeValue;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);
    visit_scalars!(visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<NodeValue, E> {
        Ok(NodeValue::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<NodeValue, E> {
        Ok(NodeValue::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<NodeValue, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(NodeValue::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<NodeValue, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(NodeValue::Map)
    }
}
