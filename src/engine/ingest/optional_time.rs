//! An `Option<Time>` in half the bytes, for the fields that every series has.

use crate::engine::snapshot::Save;
use crate::telemetry::Time;

/// `Time::MIN`, which no sender means, stands for none.
#[derive(Clone, Copy, Debug)]
pub struct OptionalTime(Time);

impl OptionalTime {
    #[inline]
    pub fn get(self) -> Option<Time> {
        (self.0 != Time::MIN).then_some(self.0)
    }
}

impl Default for OptionalTime {
    fn default() -> Self {
        None.into()
    }
}

impl From<Option<Time>> for OptionalTime {
    #[inline]
    fn from(time: Option<Time>) -> Self {
        Self(time.unwrap_or(Time::MIN))
    }
}

impl Save for OptionalTime {
    type Saved = Option<Time>;

    fn save(&self) -> Self::Saved {
        self.get()
    }

    fn restore(saved: Self::Saved) -> Self {
        saved.into()
    }
}
