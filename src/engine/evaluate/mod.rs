//! Each objective and its groups at run time, and one evaluation of them.

pub mod gate;
pub mod group;
pub mod objective;
pub mod ok_streak;
pub mod query_results;
