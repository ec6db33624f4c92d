//! One run's entries on their way to the ledger.

use std::sync::Arc;

use aedile_crds::Class;
use aedile_ledger::{
    Entry, Event, Payload, Reason, Receipt, Record, StepId,
    api::{Claim, Lease},
    entry::Stop,
};

use crate::{Ending, Halt, Recorder, halt::Grounds, payload::Note, recorder::NotRecorded, state::Unreadable};

/// An event and its payload, before it has a number.
pub(crate) type Draft = (Event, Option<Payload>);

pub(crate) struct Journal {
    recorder: Arc<Recorder>,
    org: String,
    namespace: String,
    lease: Lease,
    next: u32,
    /// Results that travel with the next decision, which saves a commit for each step.
    deferred: Vec<Record>,
}

impl Journal {
    /// Folds a claimed run's records. A run whose records cannot be read is held, and gets no journal.
    pub async fn open<T>(
        claim: Claim,
        recorder: Arc<Recorder>,
        fold: impl FnOnce(&[Record]) -> Result<T, Unreadable>,
    ) -> Result<Option<(Self, T)>, Halt> {
        let Claim { lease, org, namespace, next, journal: records, .. } = claim;
        let mut journal = Self { recorder, org, namespace, lease, next, deferred: Vec::new() };
        if let Some(state) = fold(&records).ok().filter(|_| usize::try_from(next) == Ok(records.len())) {
            return Ok(Some((journal, state)));
        }
        journal.stop(Ending::held(Reason::JournalUnreadable), Class::Restricted, None).await.map(|()| None)
    }

    /// The run's next entry. It keeps its number only if it is deferred or committed.
    pub fn entry(&self, event: Event) -> Entry {
        Entry::of_run(&self.namespace, self.lease, self.next, event)
    }

    pub fn next(&self) -> u32 {
        self.next
    }

    pub fn step(&self, seq: u32) -> StepId {
        StepId { run: self.lease.run, seq }
    }

    pub fn defer(&mut self, record: Record) {
        self.deferred.push(record);
        self.next += 1;
    }

    /// Commits `records` together with what was deferred. If they are refused, that stays deferred.
    pub async fn commit(&mut self, records: Vec<Record>) -> Result<Receipt, NotRecorded> {
        let count = records.len() as u32;
        let all = self.deferred.iter().cloned().chain(records).collect();
        let receipt = self.recorder.record(&self.org, self.lease.run, all).await?;
        self.deferred.clear();
        self.next += count;
        Ok(receipt)
    }

    /// Commits all of `drafts` or none, and returns them as they were written.
    pub async fn write(
        &mut self,
        drafts: Vec<Draft>,
    ) -> Result<(Receipt, Vec<(Entry, Option<Payload>)>), Halt> {
        let number = |(seq, (event, payload))| (Entry { seq: Some(seq), ..self.entry(event) }, payload);
        let entries: Vec<_> = (self.next..).zip(drafts).map(number).collect();
        let records = entries.iter().map(|(entry, payload)| Record::new(entry.clone(), payload.clone()));
        Ok((self.commit(records.collect::<Result<_, _>>()?).await?, entries))
    }

    /// Ends or parks a run of `class`. `detail` is the entry that says why, if the ending does not.
    ///
    /// A decision to hold, queue or ask is committed with its stop, so that no change of policy can fall
    /// between the two and go unnoticed by a run that waits for one.
    pub async fn stop(
        &mut self,
        ending: Ending,
        mut class: Class,
        mut detail: Option<u32>,
    ) -> Result<(), Halt> {
        let Ending { phase, reason, awaits, detail: text, until, grounds } = ending;
        let mut payload = text.map(|text| Payload::new(&Note::new(text))).transpose()?;
        let mut drafts = Vec::new();
        match grounds.map(|grounds| *grounds) {
            Some(Grounds::Decision(decision, shown)) => {
                class = decision.label().map_or(class, |label| class.max(label.class()));
                detail = shown.as_ref().map(|_| self.next).or(detail);
                drafts.push((*decision, shown));
            }
            Some(Grounds::Request(asked)) => payload = Some(Payload::new(&asked)?),
            None => {}
        }
        let detail = payload.as_ref().map(|_| self.next + drafts.len() as u32).or(detail);
        let stop = Stop { reason: Some(reason), awaits, detail, until, ..Stop::new(phase, class) };
        drafts.push((Event::Stopped(stop), payload));
        self.write(drafts).await.map(drop)
    }

    pub async fn flush(&mut self) -> Result<(), NotRecorded> {
        if !self.deferred.is_empty() {
            self.commit(Vec::new()).await?;
        }
        Ok(())
    }
}
