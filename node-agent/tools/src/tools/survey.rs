//! A walk below some places, and telling the model what it left out.

use crate::files::{Entry, Place, Reader, Stop, Walk};
use crate::report::Report;

/// What kept a walk from being complete.
#[must_use]
pub(super) struct Gaps {
    pub stop: Option<Stop>,
    pub skipped: usize,
}

impl Gaps {
    pub fn tell(self, report: &mut Report) {
        if let Some(stop) = self.stop {
            report.notice(format_args!("Stopped early: {stop}. Narrow the call to see the rest."));
        }
        if self.skipped > 0 {
            report.notice(format_args!("Folders left out as unreadable or too deep: {}.", self.skipped));
        }
    }
}

/// Visits everything below `starts`.
pub(super) fn survey(
    starts: &[Place],
    walk: &mut Walk,
    report: &mut Report,
    mut visit: impl FnMut(&Entry, &mut Reader, &mut Report) -> Result<(), Stop>,
) -> Gaps {
    for start in starts {
        report.name(start);
        report.name_inside(start);
        match walk.visit(start, &mut |entry, reader| visit(entry, reader, report)) {
            Ok(()) => {}
            Err(Stop::Failed(fault)) => report.fail(start, fault),
            Err(stop) => return Gaps { stop: Some(stop), skipped: walk.skipped },
        }
    }
    Gaps { stop: None, skipped: walk.skipped }
}
