//! What people do to alerts: silences, and closings.

use super::Engine;
use super::alert::scope::AlertScope;
use super::alert::silence::{Closing, Silences};
use super::status::MetricStatus;
use super::types::Alert;

impl Engine {
    pub fn silences(&mut self) -> &mut Silences {
        &mut self.silences
    }

    /// Says why `scope` can cover no alert, if so.
    pub fn check_scope(&self, scope: &AlertScope) -> Result<(), String> {
        scope.check(self.plan.objectives())
    }

    /// Whether `scope` covers a group that is there now.
    pub fn has_group_in(&self, scope: &AlertScope) -> bool {
        self.pairs().any(|(compiled, state)| state.covered(compiled, scope).next().is_some())
    }

    /// Has the next evaluation retire the open alerts in `scope`, and returns how many there are.
    pub fn close(&mut self, scope: &AlertScope) -> usize {
        self.close_if(scope, |_| true)
    }

    /// Closes what people have closed on a replica: the alerts that were open then, and the lack of
    /// data that had begun by then, which a replica that was down is later to notice.
    /// Returns whether it has closed any.
    pub fn follow_closings(&mut self) -> bool {
        let mut has_closed = false;
        for index in 0..self.silences.closings().len() {
            let Closing { scope, at, is_done: false } = self.silences.closings()[index].clone() else { continue };
            let closed = self.close_if(&scope, |status| {
                let began = if status.alert == Some(Alert::NoData) { status.last_data } else { None };
                began.or(status.alert_since).is_some_and(|began| began <= at)
            });
            self.silences.closings()[index].is_done = closed > 0;
            has_closed |= closed > 0;
        }
        has_closed
    }

    fn close_if(&mut self, scope: &AlertScope, is_meant: impl Fn(&MetricStatus) -> bool) -> usize {
        let mut meant = Vec::new();
        for (objective, (compiled, state)) in self.pairs().enumerate() {
            let open = state.covered(compiled, scope).filter(|(_, group)| group.alert.open().is_some());
            let open = open.filter(|(_, group)| is_meant(&state.status_of(compiled, group, self.view())));
            meant.extend(open.map(|(group, _)| (objective, group)));
        }
        for (objective, group) in &meant {
            self.objectives[*objective].close(*group);
        }
        meant.len()
    }
}
