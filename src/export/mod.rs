//! Requirements in the formats of other tools.

mod expressions;
pub mod gherkin;
pub mod openslo;
pub mod rules;
pub mod schema;
