//! Clearing text for a second classifier, which is a destination like any other.

use std::{ops::Range, sync::Arc, time::Duration};

use aedile_crds::Analyzer;
use aedile_ledger::Event;
use aedile_policies::{Label, classify::Finding};

use serde::{Deserialize, Serialize};

use crate::{
    Clearance, Gate, Halt, Perimeter,
    material::{Piece, texts},
    payload::Analysed,
    state::Unreadable,
};

pub struct AnalyzerCall {
    pub analyzer: Analyzer,
    pub texts: Vec<String>,
}

/// Something that an analyzer recognised.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entity {
    /// Which of the call's texts it is in.
    pub text: usize,
    pub span: Range<usize>,
    pub kind: String,
}

impl Gate {
    /// Clears the next piece of material that an analyzer has yet to see. Call it until there is none.
    pub async fn clear_analysis(
        &mut self,
        perimeter: &Arc<Perimeter>,
    ) -> Result<Option<Clearance<AnalyzerCall>>, Halt> {
        if perimeter.policy.material.analyzers.is_empty() {
            return Ok(None);
        }
        self.classify(perimeter);
        while let Some((index, name, analyzer)) = self.unanalysed(perimeter) {
            let label = self.state.material.label_through(index + 1);
            self.state.material.changed_from(index);
            let Piece { message, analyses, scan, .. } = self.state.pieces().nth(index).ok_or(Unreadable)?;
            let scan = scan.get_or_insert_default();
            if let Some(known) = analyses.iter().find(|known| known.analyzer == *analyzer) {
                scan.add_entities(
                    known.entities.iter().map(|entity| (entity.text, finding(name, analyzer, entity))),
                );
            } else if scan.label.provenance >= analyzer.class {
                // Nothing that it found could change where the text may go.
            } else if label.class() > analyzer.max_class {
                // It may not look, so whatever it might have found is taken to be there.
                scan.add_source(&format!("{name}#analyzer:unseen"), analyzer.class);
            } else {
                let call = AnalyzerCall {
                    analyzer: analyzer.clone(),
                    texts: texts(message).into_iter().map(Into::into).collect(),
                };
                let time_left = self.time_left(perimeter)?;
                let (policy, analyzer) = (perimeter.digest, name.to_owned());
                let receipt = self.commit(Event::Analysis { policy, label, analyzer }, None).await?;
                return Ok(Some(self.clear(&receipt, 0, call, time_left).await?));
            }
            scan.analysed += 1;
        }
        Ok(None)
    }

    /// Records the answer to the call that was last cleared. It can only raise the class.
    pub async fn analysed(
        &mut self,
        perimeter: &Perimeter,
        entities: Vec<Entity>,
        took: Duration,
    ) -> Result<(), Halt> {
        let (piece, name, analyzer) = self.unanalysed(perimeter).ok_or(Unreadable)?;
        let mut label = Label::default();
        if let Some(entity) = entities.first() {
            label.add_finding(&finding(name, analyzer, entity).cause, analyzer.class, false);
        }
        let analysed = Analysed { piece, analyzer: analyzer.clone(), entities };
        self.result(Event::Result { label, usage: None, failure: None }, analysed, took).await
    }

    /// The first piece, and the first analyzer, that have not met.
    fn unanalysed<'p>(&mut self, perimeter: &'p Perimeter) -> Option<(usize, &'p str, &'p Analyzer)> {
        self.state.pieces().enumerate().find_map(|(index, piece)| {
            let turn = piece.scan.as_ref().map_or(0, |scan| scan.analysed);
            let (name, analyzer) = perimeter.policy.material.analyzers.iter().nth(turn)?;
            Some((index, name.as_str(), analyzer))
        })
    }
}

pub(crate) fn finding(policy: &str, analyzer: &Analyzer, Entity { span, kind, .. }: &Entity) -> Finding {
    let cause = format!("{policy}#analyzer").into();
    Finding { span: span.clone(), cause, kind: kind.as_str().into(), class: analyzer.class, sealed: false }
}
