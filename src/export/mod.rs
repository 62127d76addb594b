//! Requirements in the formats of other tools.

pub mod gherkin;
pub mod openslo;
pub mod rules;
pub mod schema;
