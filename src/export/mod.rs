//! Requirements in the formats of other tools.

pub mod gherkin;
pub mod schema;
