//! A test runner's JUnit XML.

use anyhow::{Result, bail, ensure};
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    Passed,
    Skipped,
    Failed,
    Missing,
}

pub struct TestCase {
    pub name: String,
    /// Its suites, class and file, as far as the runner gives them.
    pub scopes: Vec<String>,
    pub result: TestResult,
    /// Pytest reports a file that does not load as a test.
    pub is_load_error: bool,
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String> {
    let value = element
        .try_get_attribute(name)?
        .map(|it| it.normalized_value(quick_xml::XmlVersion::Implicit1_0))
        .transpose()?;
    Ok(value.unwrap_or_default().into_owned())
}

pub fn read(xml: &str) -> Result<Vec<TestCase>> {
    let mut all = Vec::<TestCase>::new();
    // The tag and the name of each element that is open.
    let mut open = Vec::<(String, String)>::new();
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event()? {
            Event::Start(element) => {
                let kind = element.local_name().as_ref().to_owned();
                let name = attribute(&element, "name")?;
                let enclosing = open.last().filter(|(parent, _)| parent == "testcase").and(all.last_mut());
                match (kind.as_str(), enclosing) {
                    ("failure" | "error", Some(test)) => {
                        test.result = TestResult::Failed;
                        test.is_load_error = attribute(&element, "message")? == "collection failure";
                    }
                    ("skipped", Some(test)) => test.result = test.result.max(TestResult::Skipped),
                    ("testcase", _) => {
                        let suites = open.iter().map(|(_, name)| name.clone());
                        let class_and_file = [attribute(&element, "classname")?, attribute(&element, "file")?];
                        let scopes = suites.chain(class_and_file).filter(|it| !it.is_empty()).collect();
                        let is_off =
                            ["notrun", "disabled", "skipped"].contains(&attribute(&element, "status")?.as_str());
                        all.push(TestCase {
                            name: name.clone(),
                            scopes,
                            is_load_error: false,
                            result: if is_off { TestResult::Skipped } else { TestResult::Passed },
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
    if let Some(file) = all.first().filter(|_| all.iter().all(|it| it.is_load_error)) {
        bail!("{} does not load. Import what does not exist yet inside the test", file.name);
    }
    Ok(all)
}

impl TestCase {
    /// Without its parameters, which may come and go.
    pub fn title(&self) -> String {
        let name = self.name.split('[').next().unwrap_or_default();
        self.scopes.last().map_or_else(|| name.to_owned(), |scope| format!("{scope}::{name}"))
    }

    /// A name stands for all its parameters and subtests.
    fn is_named(&self, classes: &str, name: &str) -> bool {
        let reported = if name.contains('[') { &self.name } else { self.name.split('[').next().unwrap_or_default() };
        let is_prefix = |before: &str| {
            before.ends_with("::")
                || before.ends_with("> ")
                || before.trim() == classes.replace("::", " ")
                || before.is_empty()
        };
        let is_in = |class| self.scopes.iter().chain([&self.name]).any(|it| it.contains(class));
        (reported.strip_suffix(name).is_some_and(is_prefix)
            || self.scopes.iter().rev().skip(1).any(|suite| suite == name))
            && classes.split("::").all(is_in)
    }

    /// Whether it names the file, as a path or a module, and no other folder for it.
    pub fn is_from(&self, file: &str) -> bool {
        let mut parts = file.rsplit('/');
        let stem = parts.next().and_then(|name| name.split('.').next()).unwrap_or_default();
        self.scopes.iter().map(String::as_str).chain(self.name.split("::")).any(|scope| {
            let mut segments = scope.rsplit("::").next().unwrap_or_default().rsplit(['.', '/', '\\']);
            segments.any(|part| part == stem) && segments.zip(parts.clone()).all(|(found, wanted)| found == wanted)
        })
    }
}

/// The cases of `file::name` or `file::Class::name`. `source` gives that file's text.
pub fn cases<'a>(all: &'a [TestCase], id: &str, source: impl Fn(&str) -> Option<String>) -> Vec<&'a TestCase> {
    let Some((file, path, source)) = id.split_once("::").and_then(|(file, path)| Some((file, path, source(file)?)))
    else {
        return Vec::new();
    };
    let (classes, name) = path.rsplit_once("::").unwrap_or(("", path));
    let named: Vec<_> = all.iter().filter(|ran| ran.is_named(classes, name)).collect();
    let in_file: Vec<_> = named.iter().copied().filter(|ran| ran.is_from(file)).collect();
    // Go and Node name no file. Then the name must be in it, and be of one place.
    let is_plain =
        !file.ends_with(".py") && source.contains(name) && named.iter().all(|it| it.scopes == named[0].scopes);
    if in_file.is_empty() && is_plain { named } else { in_file }
}

pub fn worst(cases: &[&TestCase]) -> TestResult {
    cases.iter().map(|ran| ran.result).max().unwrap_or(TestResult::Missing)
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
        let all = read(xml).unwrap();
        let source =
            |file: &str| Some(if file.contains("empty") { "" } else { "caches stays short parent plain" }.into());
        for (id, result) in [
            ("tests/test_a.py::test_one", TestResult::Passed),
            ("tests/test_a.py::test_many", TestResult::Failed),
            ("tests/test_b.py::Pay::test_one", TestResult::Skipped),
            ("tests/test_c.py::test_many", TestResult::Missing),
            ("tests/unit/test_a.py::test_one", TestResult::Missing),
            ("tests/test_a.py::one", TestResult::Missing),
            ("src/lib.rs::caches", TestResult::Passed),
            ("test/queue.test.js::plain", TestResult::Passed),
            ("test/empty.test.js::plain", TestResult::Missing),
            ("test/queue.test.js::job queue::stays short", TestResult::Passed),
            ("test/queue.test.js::parent", TestResult::Failed),
        ] {
            assert_eq!(worst(&cases(&all, id, source)), result, "{id}");
        }
        assert!(read(&xml[..xml.len() - 15]).is_err());
    }
}
