//! Clearing text for a second classifier, which is a destination like any other.

use std::{ops::Range, sync::Arc};

use aedile_crds::Analyzer;
use aedile_ledger::Event;
use aedile_policies::{Label, classify::Finding};

use crate::{
    Clearance, Gate, Halt, Perimeter,
    material::{Piece, Scan, texts},
    payload::Note,
    state::Unreadable,
};

pub struct AnalyzerCall {
    pub analyzer: Analyzer,
    pub texts: Vec<String>,
}

/// Something that an analyzer recognised.
#[derive(Clone, Debug)]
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
            let piece = self.piece(index)?;
            let texts: Vec<String> = texts(&piece.message).into_iter().map(Into::into).collect();
            let scan = piece.scan.get_or_insert_default();
            if scan.label.provenance >= analyzer.class {
                scan.analysed += 1;
            } else if label.class() > analyzer.max_class {
                // It may not look, so whatever it might have found is taken to be there.
                scan.label.add_source(&format!("{name}#analyzer:unseen"), analyzer.class, false);
                scan.analysed += 1;
            } else {
                let time_left = self.time_left(perimeter)?;
                let decision = Event::Analysis { policy: perimeter.digest, label, analyzer: name.to_owned() };
                let receipt = self.commit(decision, None).await?;
                return Ok(Some(
                    self.clear(receipt, AnalyzerCall { analyzer: analyzer.clone(), texts }, time_left).await,
                ));
            }
        }
        Ok(None)
    }

    /// Takes in the answer to the call that was last cleared. It can only raise the class.
    pub async fn analysed(&mut self, perimeter: &Perimeter, entities: Vec<Entity>) -> Result<(), Halt> {
        let (index, name, &Analyzer { class, .. }) = self.unanalysed(perimeter).ok_or(Unreadable)?;
        let cause: Arc<str> = format!("{name}#analyzer").into();
        let mut label = Label::default();
        if !entities.is_empty() {
            label.add_finding(&cause, class, false);
        }
        let scan = self.piece(index)?.scan.get_or_insert_default();
        scan.analysed += 1;
        scan.label.join(&label);
        scan.entities.extend(entities.into_iter().map(|Entity { text, span, kind }| {
            (text, Finding { span, cause: cause.clone(), kind: kind.into(), class, sealed: false })
        }));
        self.result(Event::Result { label, usage: None, failure: None }, None::<&Note>).await
    }

    /// The first piece, and the first analyzer, that have not met.
    fn unanalysed<'p>(&self, perimeter: &'p Perimeter) -> Option<(usize, &'p str, &'p Analyzer)> {
        let brief = self.state.brief.iter().map(|(piece, _)| piece);
        self.state.material.pieces.iter().chain(brief).enumerate().find_map(|(index, piece)| {
            let turn = piece.scan.as_ref().map_or(0, |scan: &Scan| scan.analysed);
            let (name, analyzer) = perimeter.policy.material.analyzers.iter().nth(turn)?;
            Some((index, name.as_str(), analyzer))
        })
    }

    fn piece(&mut self, index: usize) -> Result<&mut Piece, Unreadable> {
        let brief = self.state.brief.iter_mut().map(|(piece, _)| piece);
        self.state.material.pieces.iter_mut().chain(brief).nth(index).ok_or(Unreadable)
    }
}
