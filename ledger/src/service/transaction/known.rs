//! The rows that the writer has read or written. On SQLite they outlast a commit for as long as the database
//! says that nobody else has written, which saves half the statements of a small one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::history::InForce;
use crate::run::Run;
use crate::service::open_log::OpenLog;
use crate::store::catalog::Namespace;
use crate::store::nodes::Node;
use crate::{PublicKey, RunId};

const MOST_ROWS: usize = 2048;
/// Each flush looks at every log.
const MOST_LOGS: usize = 64;

#[derive(Default)]
pub(in crate::service) struct Known {
    /// The database's version when the rows were last true.
    version: Option<i64>,
    /// By namespace. These are never out of date, because a digest stands for one set of rules for ever.
    pub policies: HashMap<String, Arc<InForce>>,
    pub logs: BTreeMap<String, OpenLog>,
    pub runs: HashMap<RunId, Run>,
    pub namespaces: HashMap<String, Option<Namespace>>,
    pub nodes: HashMap<PublicKey, Node>,
}

impl Known {
    /// At the start of a transaction. Says whether the database is as this writer left it.
    pub fn keep_if(&mut self, version: Option<i64>) -> bool {
        let unchanged = version.is_some() && version == self.version;
        let rows = self.runs.len() + self.namespaces.len() + self.nodes.len();
        if !unchanged || rows > MOST_ROWS || self.logs.len() > MOST_LOGS {
            *self = Self { version, policies: std::mem::take(&mut self.policies), ..Self::default() };
        }
        unchanged
    }
}
