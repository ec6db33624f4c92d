//! The label of a search that found nothing, which is a statement about every file that it looked at.

use aedile_policies::Label;

use crate::files::Place;
use crate::report::Report;

/// The label of the files searched, and the few of them that account for it.
#[derive(Default)]
pub(super) struct Searched {
    label: Label,
    witnesses: Vec<Place>,
}

impl Searched {
    /// `label` need not have the folder's class, which the place searched has given.
    pub fn add(&mut self, place: &Place, mut label: Label) {
        if label.causes.is_empty() {
            return;
        }
        label.join(&self.label);
        if label != self.label {
            self.label = label;
            self.witnesses.push(place.clone());
        }
    }

    pub fn tell(&self, report: &mut Report, notice: &str) {
        self.witnesses.iter().for_each(|place| report.name(place));
        report.raise(&self.label);
        report.notice(notice);
    }
}
