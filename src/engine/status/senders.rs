//! Which of a group's senders are late, on another clock, or gone.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::watermark::doubt::Trouble;
use crate::objective::parse::duration::short_duration;
use crate::telemetry::Time;

const MAX_LISTED: usize = 10;
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SenderReport {
    /// All that it knows, of which the next three are parts.
    pub total: usize,
    pub late: usize,
    pub offset: usize,
    pub gone: usize,
    /// Up to ten of each kind.
    pub troubled: Vec<TroubledSender>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TroubledSender {
    pub name: String,
    pub condition: SenderCondition,
    /// How late it is, how long it has been silent, or its offset, which is negative for a clock that is ahead.
    pub seconds: f64,
    #[serde(default)]
    pub last_report: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SenderCondition {
    Late,
    Offset,
    Gone,
}

impl SenderReport {
    pub(in crate::engine) fn add(&mut self, name: &str, last_report: Time, trouble: Option<Trouble>) {
        self.total += 1;
        let (condition, count, seconds) = match trouble {
            None => return,
            Some(Trouble::Late(by)) => (SenderCondition::Late, &mut self.late, by.as_secs_f64()),
            Some(Trouble::Offset(seconds)) => (SenderCondition::Offset, &mut self.offset, seconds),
            Some(Trouble::Gone(silence)) => (SenderCondition::Gone, &mut self.gone, silence.as_secs_f64()),
        };
        *count += 1;
        if *count <= MAX_LISTED {
            self.troubled.push(TroubledSender {
                name: name.to_owned(),
                condition,
                seconds: seconds.round(),
                last_report: Some(last_report),
            });
        }
    }

    /// As in `shop/a (12s), shop/b (12s) and 7 more`.
    fn names(&self, condition: SenderCondition, count: usize) -> Option<String> {
        let describe = |sender: &TroubledSender| {
            let length = short_duration(Duration::from_secs(sender.seconds.abs() as u64));
            match condition {
                SenderCondition::Offset => {
                    format!("{} ({length} {})", sender.name, if sender.seconds < 0.0 { "ahead" } else { "behind" })
                }
                _ => format!("{} ({length})", sender.name),
            }
        };
        let named: Vec<_> =
            self.troubled.iter().filter(|it| it.condition == condition).take(MAX_NAMED).map(describe).collect();
        let more = if count > named.len() { format!(" and {} more", count - named.len()) } else { String::new() };
        (count > 0).then(|| named.join(", ") + &more)
    }

    pub(in crate::engine) fn late_names(&self) -> Option<String> {
        self.names(SenderCondition::Late, self.late)
    }

    pub(in crate::engine) fn notes(&self) -> impl Iterator<Item = String> {
        let late = self.late_names().map(|names| format!("late senders: {names}"));
        let offset = self.names(SenderCondition::Offset, self.offset);
        late.into_iter()
            .chain(offset.map(|names| format!("senders with a steady offset, judged on their own clocks: {names}")))
    }

    pub fn gone_names(&self) -> Option<String> {
        self.names(SenderCondition::Gone, self.gone)
    }
}
