//! JUnit XML, which CI systems show.

use quick_xml::escape::escape;

use crate::text::printable;

pub struct Case {
    pub suite: String,
    pub name: String,
    pub fault: Option<Fault>,
    pub output: String,
}

pub struct Fault {
    /// Whether the case could not be decided, as opposed to having failed.
    pub is_error: bool,
    pub kind: &'static str,
    pub message: String,
}

/// The cases of one suite must be next to each other.
pub fn report(cases: &[Case]) -> String {
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!(r#"<testsuites name="homeostat" {}>"#, counts(cases)),
    ];
    for suite in cases.chunk_by(|a, b| a.suite == b.suite) {
        let suite_name = xml(&suite[0].suite);
        lines.push(format!(r#"  <testsuite name="{suite_name}" {}>"#, counts(suite)));
        for Case { name, fault, output, .. } in suite {
            lines.push(format!(r#"    <testcase classname="{suite_name}" name="{}">"#, xml(name)));
            if let Some(Fault { is_error, kind, message }) = fault {
                let element = if *is_error { "error" } else { "failure" };
                lines.push(format!(r#"      <{element} type="{kind}" message="{}"/>"#, xml(message)));
            }
            if !output.is_empty() {
                let output = Vec::from_iter(output.lines().map(xml)).join("\n");
                lines.push(format!("      <system-out>{output}</system-out>"));
            }
            lines.push("    </testcase>".to_owned());
        }
        lines.push("  </testsuite>".to_owned());
    }
    lines.push("</testsuites>".to_owned());
    lines.join("\n")
}

fn counts(cases: &[Case]) -> String {
    let faults = || cases.iter().filter_map(|case| case.fault.as_ref());
    let errors = faults().filter(|fault| fault.is_error).count();
    format!(r#"tests="{}" failures="{}" errors="{errors}""#, cases.len(), faults().count() - errors)
}

fn xml(text: &str) -> String {
    escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}
