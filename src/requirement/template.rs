//! The text of a new requirement.

use serde_json::{Value, json};

use super::{Key, Type, layout};

/// What the author of a draft has still to write starts with this.
pub const PLACEHOLDER: &str = "TODO";

/// `known` holds the values of `templates/`, as far as they are known. The author is asked for the others.
pub fn render(key: &Key, known: &Value) -> Result<String, serde_saphyr::SerializeError> {
    fill(key, known, &[key.kind()])
}

/// The same, with a model whatever the type.
pub fn render_with_model(key: &Key, known: &Value) -> Result<String, serde_saphyr::SerializeError> {
    let mut sections = vec![key.kind(), Type::NonFunctional];
    sections.dedup();
    fill(key, known, &sections)
}

fn fill(key: &Key, known: &Value, sections: &[Type]) -> Result<String, serde_saphyr::SerializeError> {
    let section = |kind: &Type| match kind {
        Type::Functional => include_str!("templates/functional.yml"),
        Type::NonFunctional => include_str!("templates/non_functional.yml"),
        Type::Data => include_str!("templates/data.yml"),
        Type::BusinessRule => include_str!("templates/business_rule.yml"),
    };
    let mut values: Value = super::yaml::from_text(include_str!("templates/blanks.yml")).unwrap_or_default();
    let identity = json!({"id": key, "type": key.kind().code(), "domain": key.domain(), "sequence": key.sequence()});
    for (name, value) in [&identity, known].into_iter().filter_map(Value::as_object).flatten() {
        values[name] = value.clone();
    }
    let parts: Vec<_> =
        std::iter::once(include_str!("templates/base.yml")).chain(sections.iter().map(section)).collect();
    layout::fill(&parts.join("\n"), &values)
}
