//! Changing single values in a YAML file while keeping every other byte.

mod assignment;
pub mod layout;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde_json::{Value, json};
use yaml_edit::{Mapping, Sequence, YamlFile, YamlNode};

pub use assignment::Assignment;

use super::files::Draft;
use super::yaml;
use layout::OneLine;

/// Stands where a value is to go, until that has been laid out for its place.
const STAND_IN: &str = "homeostat_stand_in";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

/// A file that a person has asked to change. New values are written in blocks, as people write them.
pub struct OpenFile {
    pub path: PathBuf,
    pub editor: Editor,
    old: Vec<u8>,
    unchanged: Value,
}

impl OpenFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        let old = fs::read(path)?;
        let encoding = encoding_rs::Encoding::for_bom(&old).map_or(encoding_rs::UTF_8, |(encoding, _)| encoding);
        let text = encoding.decode_without_bom_handling_and_without_replacement(&old);
        let mut text = text.ok_or(io::ErrorKind::InvalidData)?.into_owned();
        // A key can't follow a last line that has no end.
        if !text.ends_with('\n') {
            text += if text.contains("\r\n") { "\r\n" } else { "\n" };
        }
        let editor = Editor { writes_blocks: true, ..Editor::new(text).map_err(io::Error::other)? };
        Ok(Self { path: path.to_owned(), unchanged: editor.value.clone(), editor, old })
    }

    pub fn has_changed(&self) -> bool {
        self.editor.value != self.unchanged
    }

    pub fn draft(&self) -> io::Result<Draft> {
        Draft::replacing(&self.path, &self.old, &self.editor.text)
    }
}

/// A file under edit. Each change is read back with another parser, and is refused unless it did
/// exactly what was asked and kept every comment.
pub struct Editor {
    text: String,
    value: Value,
    writes_blocks: bool,
}

impl Editor {
    pub fn new(text: String) -> Result<Self, Refused> {
        Ok(Self { value: read(&text)?, text, writes_blocks: false })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Sets `key` in the mapping at `parent`, a JSON pointer such as `/incident`.
    pub fn set(&mut self, parent: &str, key: &str, new: impl Serialize) -> Result<(), Refused> {
        let new = serde_json::to_value(new).map_err(refused)?;
        if self.value.pointer(parent).and_then(|mapping| mapping.get(key)) == Some(&new) {
            return Ok(());
        }
        self.write(
            parent,
            &new,
            |value| match value {
                Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?).map(|item| *item = new.clone()),
                _ => value.as_object_mut().map(|mapping| drop(mapping.insert(key.to_owned(), new.clone()))),
            },
            |parent, node| match parent.as_sequence() {
                Some(items) => items.set(key.parse().ok()?, node).then_some(()),
                None => parent.as_mapping().map(|mapping| mapping.set(key, node)),
            },
        )
    }

    /// Sets the value at `pointer`, and makes the mappings that lead to it.
    pub fn put(&mut self, pointer: &str, new: Value) -> Result<(), Refused> {
        let (parent, key) = pointer.rsplit_once('/').unwrap_or(("", pointer));
        match self.value.pointer(parent) {
            None | Some(Value::Null) if !parent.is_empty() => self.put(parent, json!({ key: new })),
            _ => self.set(parent, key, new).map_err(|_| unfit(pointer)),
        }
    }

    pub fn push(&mut self, list: &str, item: impl Serialize) -> Result<(), Refused> {
        let item = serde_json::to_value(item).map_err(refused)?;
        self.write(
            list,
            &item,
            |value| value.as_array_mut().map(|items| items.push(item.clone())),
            |list, node| list.as_sequence().map(|items| items.push(node)),
        )
    }

    /// Adds to a list that may be missing or empty, or be written as its only item.
    pub fn add(&mut self, list: &str, item: Value) -> Result<(), Refused> {
        match self.value.pointer(list) {
            Some(Value::Array(items)) if !items.is_empty() => self.push(list, item),
            None | Some(Value::Null | Value::Array(_)) => self.put(list, json!([item])),
            Some(only) => self.put(list, json!([only, item])),
        }
    }

    /// Adds an id to a list that lacks it, and says whether it did.
    pub fn include(&mut self, list: &str, id: &str) -> Result<bool, Refused> {
        let is_it = |item: &Value| item.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(id));
        let is_there =
            self.value.pointer(list).is_some_and(|it| it.as_array().map_or(is_it(it), |items| items.iter().any(is_it)));
        if is_there { Ok(false) } else { self.add(list, id.into()).map(|()| true) }
    }

    pub fn remove(&mut self, list: &str, index: usize) -> Result<(), Refused> {
        let expected = self.expect(list, |value| {
            value.as_array_mut().filter(|items| index < items.len()).map(|items| drop(items.remove(index)))
        })?;
        let text = self.rewrite(list, |list| list.as_sequence().and_then(|items| items.remove(index)).map(drop));
        self.accept(text, expected).ok_or_else(|| unfit(list))
    }

    /// Blocks don't fit between brackets, where `new` goes on one line.
    fn write(
        &mut self,
        pointer: &str,
        new: &Value,
        change_value: impl FnOnce(&mut Value) -> Option<()>,
        change_node: impl Fn(&YamlNode, &YamlNode) -> Option<()>,
    ) -> Result<(), Refused> {
        let expected = self.expect(pointer, change_value)?;
        let with = |value: &Value| self.rewrite(pointer, |parent| change_node(parent, &node_of(value).ok()?));
        let in_blocks = self.writes_blocks.then(|| lay_out(&self.text, &with(&STAND_IN.into())?, new)).flatten();
        let on_one_line = with(new);
        self.accept(in_blocks, expected.clone())
            .or_else(|| self.accept(on_one_line, expected))
            .ok_or_else(|| unfit(pointer))
    }

    fn expect(&self, pointer: &str, change: impl FnOnce(&mut Value) -> Option<()>) -> Result<Value, Refused> {
        let mut expected = self.value.clone();
        expected.pointer_mut(pointer).and_then(change).ok_or_else(|| unfit(pointer))?;
        Ok(expected)
    }

    /// The text after a change to the node at `pointer`, unless that loses a comment.
    fn rewrite(&self, pointer: &str, change: impl FnOnce(&YamlNode) -> Option<()>) -> Option<String> {
        let body = self.text.trim_start_matches('\u{feff}');
        let file: YamlFile = body.parse().ok()?;
        let comments = file.comments().count();
        change(&node_at(&file, pointer)?)?;
        (file.comments().count() == comments).then(|| format!("{}{file}", &self.text[..self.text.len() - body.len()]))
    }

    fn accept(&mut self, text: Option<String>, expected: Value) -> Option<()> {
        let mut text = text?;
        if self.text.contains("\r\n") && self.text.matches('\n').count() == self.text.matches("\r\n").count() {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if read(&text).ok()? != expected {
            return None;
        }
        self.text = text;
        self.value = expected;
        Some(())
    }
}

/// Puts `value` in place of the stand-in that `text` has gained since it was `old`.
fn lay_out(old: &str, text: &str, value: &Value) -> Option<String> {
    let (before, after) = text.split_once(STAND_IN)?;
    let (mut earlier, head) = before.split_at(before.rfind('\n').map_or(0, |end| end + 1));
    let (line, later) = after.split_once('\n').unwrap_or((after, ""));
    let rest = line.trim_end_matches('\r');
    if !head.ends_with(' ') || head.contains(['[', '{']) || head.trim().is_empty() {
        return None;
    }
    // The blank lines after a block scalar count as part of it, but people mean them to stand before what follows.
    let old_start = old.strip_suffix(later).unwrap_or_default();
    let blank = old_start[old_start.trim_end().len()..].split_once('\n').map_or("", |(_, blank)| blank);
    if earlier == old_start {
        earlier = &earlier[..earlier.len() - blank.len()];
    }
    Some(format!("{earlier}{}{}\n{blank}{later}", layout::continue_line(head, value, rest).ok()?, &line[rest.len()..]))
}

fn unfit(pointer: &str) -> Refused {
    let why = "is missing, or can't take this change without losing a comment or changing more; make it by hand";
    Refused(format!("{} {why}", place(pointer)))
}

/// A JSON pointer as people write it.
fn place(pointer: &str) -> String {
    pointer.strip_prefix('/').map_or("the file".to_owned(), |path| format!("`{}`", path.replace('/', ".")))
}

fn refused(cause: impl std::fmt::Display) -> Refused {
    Refused(cause.to_string())
}

fn read(text: &str) -> Result<Value, Refused> {
    yaml::from_text(text).map_err(refused)
}

fn node_at(file: &YamlFile, pointer: &str) -> Option<YamlNode> {
    let root = YamlNode::Mapping(file.document()?.as_mapping()?);
    pointer.split('/').skip(1).try_fold(root, |node, step| {
        let item = |items: &Sequence| items.get(step.parse().ok()?);
        node.as_mapping().and_then(|mapping: &Mapping| mapping.get(step)).or_else(|| node.as_sequence().and_then(item))
    })
}

/// `value` as YAML on one line, which fits at any indentation.
fn node_of(value: &Value) -> Result<YamlNode, Refused> {
    let line = serde_saphyr::to_string(&OneLine(json!({ "it": value }))).map_err(refused)?;
    let file: YamlFile = line.trim_end().parse().map_err(refused)?;
    node_at(&file, "/it").ok_or_else(|| Refused(format!("{value} can't be written on one line")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# mine\nid: 'a'   # also mine\nincident:\n  ended: null  # when\n  list:\n  - {n: 1, end: null}\n  \
                        - {n: 2}\n  # about three\n  - n: 3   # look\n    end:\n\nlast: |\n  text\n";

    fn edited(text: &str, edit: impl FnOnce(&mut Editor) -> Result<(), Refused>) -> String {
        let mut editor = Editor::new(text.to_owned()).unwrap();
        edit(&mut editor).unwrap();
        editor.text
    }

    #[test]
    fn only_the_edited_value_changes() {
        assert_eq!(edited(FILE, |it| it.set("/incident", "ended", "now")), FILE.replace("ended: null", "ended: now"));
        assert_eq!(edited(FILE, |it| it.set("/incident/list/0", "end", 5)), FILE.replace("end: null", "end: 5"));
        assert_eq!(edited(FILE, |it| it.set("/incident/list/2", "end", 5)), FILE.replace("end:\n", "end: 5\n"));
        assert_eq!(edited(FILE, |it| it.remove("/incident/list", 0)), FILE.replace("  - {n: 1, end: null}\n", ""));
    }

    #[test]
    fn an_item_is_added_on_a_line_of_its_own() {
        let text = edited("list:\n  - a # one\nnext: 1\n", |it| it.push("/list", json!({"k": "x: #y\nz"})));
        assert_eq!(text, "list:\n  - a # one\n  - {k: \"x: #y\\nz\"}\nnext: 1\n");
    }

    #[test]
    fn blocks_leave_blank_lines_where_they_were() {
        let mut editor = Editor {
            writes_blocks: true,
            ..Editor::new("a: |\n  old\n\nb:\n  - c: |\n      text\n\nd: 1\n".into()).unwrap()
        };
        editor.put("/a", "new\n".into()).and_then(|()| editor.add("/b", json!({"c": 1, "e": [2]}))).unwrap();
        assert_eq!(editor.text, "a: |\n  new\n\nb:\n  - c: |\n      text\n  - c: 1\n    e:\n      - 2\n\nd: 1\n");
    }

    #[test]
    fn windows_files_stay_windows_files() {
        let text = edited("\u{feff}list:\r\n- a\r\nnext: 1\r\n", |it| {
            it.push("/list", "b").and_then(|()| it.set("", "next", 2))
        });
        assert_eq!(text, "\u{feff}list:\r\n- a\r\n- b\r\nnext: 2\r\n");
    }

    #[test]
    fn no_edit_loses_a_comment() {
        for index in 0..3 {
            let mut editor = Editor::new(FILE.to_owned()).unwrap();
            let _refused_or_not = editor.remove("/incident/list", index);
            assert!(editor.text.contains("# about three") && editor.text.contains("# look"), "{}", editor.text);
        }
    }
}
