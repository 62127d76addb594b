//! A test runner's JUnit XML.

use anyhow::{Result, ensure};
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    Passed,
    Skipped,
    Failed,
    Missing,
}

pub struct Ran {
    pub name: String,
    /// Its suites, class and file, as far as the runner gives them.
    pub homes: Vec<String>,
    pub case: Case,
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String> {
    let value = element
        .try_get_attribute(name)?
        .map(|it| it.normalized_value(quick_xml::XmlVersion::Implicit1_0))
        .transpose()?;
    Ok(value.unwrap_or_default().into_owned())
}

pub fn read(xml: &str) -> Result<Vec<Ran>> {
    let (mut reader, mut all, mut open) =
        (quick_xml::Reader::from_str(xml), Vec::<Ran>::new(), Vec::<(String, String)>::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event()? {
            Event::Start(element) => {
                let (kind, name) = (element.local_name().as_ref().to_owned(), attribute(&element, "name")?);
                let own = open.last().filter(|(parent, _)| parent == "testcase").and(all.last_mut());
                match (kind.as_str(), own) {
                    ("failure" | "error", Some(own)) => own.case = Case::Failed,
                    ("skipped", Some(own)) => own.case = own.case.max(Case::Skipped),
                    ("testcase", _) => {
                        let suites = open.iter().map(|(_, name)| name.clone());
                        let own = [attribute(&element, "classname")?, attribute(&element, "file")?];
                        let homes = suites.chain(own).filter(|it| !it.is_empty()).collect();
                        let is_off =
                            ["notrun", "disabled", "skipped"].contains(&attribute(&element, "status")?.as_str());
                        all.push(Ran {
                            name: name.clone(),
                            homes,
                            case: if is_off { Case::Skipped } else { Case::Passed },
                        });
                    }
                    _ => {}
                }
                open.push((kind, name));
            }
            Event::End(_) => drop(open.pop()),
            Event::Eof => break,
            _ => {}
        }
    }
    ensure!(open.is_empty(), "it is cut short");
    Ok(all)
}

impl Ran {
    /// Without its parameters, which may come and go.
    pub fn title(&self) -> String {
        let name = self.name.split('[').next().unwrap_or_default();
        self.homes.last().map_or_else(|| name.to_owned(), |home| format!("{home}::{name}"))
    }

    /// A name stands for all its parameters and subtests.
    fn is_named(&self, classes: &str, name: &str) -> bool {
        let own = if name.contains('[') { &self.name } else { self.name.split('[').next().unwrap_or_default() };
        let is_prefix = |before: &str| {
            before.ends_with("::")
                || before.ends_with("> ")
                || before.trim() == classes.replace("::", " ")
                || before.is_empty()
        };
        let is_in = |class| self.homes.iter().chain([&self.name]).any(|it| it.contains(class));
        (own.strip_suffix(name).is_some_and(is_prefix) || self.homes.iter().rev().skip(1).any(|suite| suite == name))
            && classes.split("::").all(is_in)
    }

    /// Whether it names the file, as a path or a module, and no other folder for it.
    fn is_from(&self, file: &str) -> bool {
        let mut parts = file.rsplit('/');
        let stem = parts.next().and_then(|name| name.split('.').next()).unwrap_or_default();
        self.homes.iter().map(String::as_str).chain(self.name.split("::")).any(|home| {
            let mut own = home.rsplit("::").next().unwrap_or_default().rsplit(['.', '/', '\\']);
            own.any(|part| part == stem) && own.zip(parts.clone()).all(|(own, wanted)| own == wanted)
        })
    }
}

/// The cases of `file::name` or `file::Class::name`. `source` gives that file's text.
pub fn cases<'a>(all: &'a [Ran], id: &str, source: impl Fn(&str) -> Option<String>) -> Vec<&'a Ran> {
    let Some((file, path, source)) = id.split_once("::").and_then(|(file, path)| Some((file, path, source(file)?)))
    else {
        return Vec::new();
    };
    let (classes, name) = path.rsplit_once("::").unwrap_or(("", path));
    let named: Vec<_> = all.iter().filter(|ran| ran.is_named(classes, name)).collect();
    let own: Vec<_> = named.iter().copied().filter(|ran| ran.is_from(file)).collect();
    // Go and Node name no file. Then the name must be in it, and be of one place.
    let is_plain = !file.ends_with(".py") && source.contains(name) && named.iter().all(|it| it.homes == named[0].homes);
    if own.is_empty() && is_plain { named } else { own }
}

pub fn worst(cases: &[&Ran]) -> Case {
    cases.iter().map(|ran| ran.case).max().unwrap_or(Case::Missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_known_by_its_file_and_name_and_is_as_bad_as_its_worst_case() {
        let xml = r#"<testsuites><testsuite name="pytest">
            <testcase classname="tests.test_a" name="test_one"/>
            <testcase classname="tests.test_a" name="test_many[1]"/>
            <testcase classname="tests.test_a" name="test_many[a&amp;b]"><failure/></testcase>
            <testcase classname="tests.test_b.Pay" name="test_one"><skipped/></testcase>
            <testcase classname="shop" name="prices::tests::caches"><system-out><error/></system-out></testcase>
        </testsuite><testsuite name="job queue"><testcase classname="test" name="stays short"/></testsuite>
        <testsuite name="parent"><testcase classname="test" name="child"><failure/></testcase></testsuite>
        <testcase classname="test" name="plain"/></testsuites>"#;
        let (all, source) = (read(xml).unwrap(), |file: &str| {
            Some(if file.contains("empty") { "" } else { "caches stays short parent plain" }.into())
        });
        for (id, case) in [
            ("tests/test_a.py::test_one", Case::Passed),
            ("tests/test_a.py::test_many", Case::Failed),
            ("tests/test_b.py::Pay::test_one", Case::Skipped),
            ("tests/test_c.py::test_many", Case::Missing),
            ("tests/unit/test_a.py::test_one", Case::Missing),
            ("tests/test_a.py::one", Case::Missing),
            ("src/lib.rs::caches", Case::Passed),
            ("test/queue.test.js::plain", Case::Passed),
            ("test/empty.test.js::plain", Case::Missing),
            ("test/queue.test.js::job queue::stays short", Case::Passed),
            ("test/queue.test.js::parent", Case::Failed),
        ] {
            assert_eq!(worst(&cases(&all, id, source)), case, "{id}");
        }
        assert!(read(&xml[..xml.len() - 15]).is_err());
    }
}
