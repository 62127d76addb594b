//! What people do to alerts: silences, and closings.

use super::Engine;
use super::alert::scope::AlertScope;
use super::alert::silence::{Closing, Silences};
use super::status::MetricStatus;
use super::types::Alert;
use crate::requirement::Key;
use crate::text;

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
        self.close_if(scope, |_, _| true)
    }

    /// Closes what people have closed on a replica: the alerts that were open then, and the lack of
    /// data that had begun by then, which a replica that was down is later to notice.
    /// Returns whether it has closed any.
    pub fn follow_closings(&mut self) -> bool {
        let mut has_closed = false;
        for index in 0..self.silences.closings().len() {
            let closing = &mut self.silences.closings()[index];
            let Some(mut followed) = closing.followed.take() else { continue };
            let Closing { scope, at, .. } = closing.clone();
            let closed = self.close_if(&scope, |requirement, status| {
                let began = if status.alert == Some(Alert::NoData) { status.last_data } else { None };
                began.or(status.alert_since).is_some_and(|began| began <= at)
                    && followed.insert(format!("{requirement} {}", text::metric_label(&status.name, &status.group)))
            });
            self.silences.closings()[index].followed = Some(followed);
            has_closed |= closed > 0;
        }
        has_closed
    }

    fn close_if(&mut self, scope: &AlertScope, mut is_meant: impl FnMut(&Key, &MetricStatus) -> bool) -> usize {
        let mut meant = Vec::new();
        for (objective, (compiled, state)) in self.pairs().enumerate() {
            let open = state.covered(compiled, scope).filter(|(_, group)| group.alert.open().is_some());
            let open =
                open.filter(|(_, group)| is_meant(&compiled.model.key, &state.status_of(compiled, group, self.view())));
            meant.extend(open.map(|(group, _)| (objective, group)));
        }
        for (objective, group) in &meant {
            self.objectives[*objective].close(*group);
        }
        meant.len()
    }
}
