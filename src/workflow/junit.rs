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
    /// Its class, file and suite, as far as the runner gives them.
    pub home: String,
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
                        let home: Vec<_> =
                            suites.chain([attribute(&element, "classname")?, attribute(&element, "file")?]).collect();
                        let is_off =
                            ["notrun", "disabled", "skipped"].contains(&attribute(&element, "status")?.as_str());
                        all.push(Ran {
                            name: name.clone(),
                            home: home.join(" ").trim().to_owned(),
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

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-')).collect()
}

/// The worst of the cases of `file::name` or `file::Class::name`, which has one for each of its parameters.
pub fn outcome(all: &[Ran], id: &str) -> Case {
    let (file, path) = id.split_once("::").unwrap_or(("", id));
    let (classes, name) = path.rsplit_once("::").unwrap_or(("", path));
    let is_named = |ran: &&Ran| {
        let own = if name.contains('[') { &ran.name } else { ran.name.split('[').next().unwrap_or_default() };
        own.strip_suffix(name)
            .is_some_and(|before| before.is_empty() || before.ends_with("::") || before.ends_with("> "))
    };
    let is_in =
        |ran: &Ran, part: &str| part.is_empty() || words(&ran.home).contains(&part) || words(&ran.name).contains(&part);
    let named: Vec<_> =
        all.iter().filter(is_named).filter(|ran| classes.split("::").all(|class| is_in(ran, class))).collect();
    let stem = file.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    // Go and Rust name a package and no file. Then the name must be enough.
    let names_files = file.ends_with(".py") || all.iter().any(|ran| !stem.is_empty() && is_in(ran, stem));
    let is_alone = named.iter().all(|ran| ran.home == named[0].home);
    named
        .iter()
        .filter(|ran| if names_files { is_in(ran, stem) } else { is_alone })
        .map(|ran| ran.case)
        .max()
        .unwrap_or(Case::Missing)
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
        </testsuite></testsuites>"#;
        let all = read(xml).unwrap();
        let ids = [
            "tests/test_a.py::test_one",
            "tests/test_a.py::test_many",
            "tests/test_b.py::Pay::test_one",
            "tests/test_c.py::test_many",
            "tests/test_a.py::one",
            "src/lib.rs::caches",
        ];
        assert_eq!(
            ids.map(|id| outcome(&all, id)),
            [Case::Passed, Case::Failed, Case::Skipped, Case::Missing, Case::Missing, Case::Passed]
        );
        assert!(read(&xml[..xml.len() - 15]).is_err());
    }
}
