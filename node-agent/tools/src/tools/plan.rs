//! A call between `prepare` and `execute`.

use crate::files::{Fault, Place};
use crate::report::Report;
use crate::{Context, ToolOutcome};

type Work = Box<dyn FnOnce(&Context, &mut Report) + Send + Sync>;

/// What a call would touch, and the work that waits for the gate's word.
pub(crate) struct Plan {
    pub folder: Option<String>,
    pub paths: Vec<String>,
    work: Work,
}

impl Plan {
    pub(super) fn at(place: Place, work: impl FnOnce(&Place, &mut Report) + Send + Sync + 'static) -> Self {
        Self::below(vec![place], |places, _, report| work(&places[0], report))
    }

    /// For a tool that tells what a file holds, as `file_read` does, and so must obey the rules on that.
    pub(super) fn reading(
        place: Place,
        work: impl FnOnce(&Place, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        Self::below(vec![place], |places, context, report| match &places[0] {
            place if place.is_denied(context.denied) => report.fail(place, Fault::Denied),
            place => work(place, report),
        })
    }

    pub(super) fn below(
        places: Vec<Place>,
        work: impl FnOnce(&[Place], &Context, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        Self {
            folder: if let [only] = places.as_slice() { Some(only.grant.name.clone()) } else { None },
            paths: places.iter().flat_map(|place| place.spellings.clone()).collect(),
            work: Box::new(move |context, report| work(&places, context, report)),
        }
    }

    pub fn run(self, context: &Context) -> ToolOutcome {
        let mut report = Report::new(context.classifier);
        (self.work)(context, &mut report);
        report.finish()
    }
}
