//! The tools, called as the node calls them, on folders in a temporary directory.

mod arguments;
mod code;
mod confinement;
mod documents;
mod edit;
mod export;
mod glob;
mod grep;
mod labels;
mod list;
mod notebooks;
mod read;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Context, Folders, Grant, Prepared, ToolOutcome};
use aedile_crds::{Class, ClassificationRule, Detector};
use aedile_engine::ToolCall;
use aedile_policies::classify::{Classifier, RuleSource};
use globset::Glob;
use serde_json::{Value, json};
use tempfile::TempDir;

aedile_sandbox::test_entry!(crate::DOCUMENTS);

const IBAN: &str = "DE89 3704 0044 0532 0130 00";

/// The public folder `docs` and the internal folder `notes`. `/docs/hr/**` is denied and
/// `/docs/bids/**` is confidential, as are IBANs and salaries. "Project Heron" is restricted and sealed.
struct World {
    disk: TempDir,
    folders: Folders,
    classifier: Arc<Classifier>,
}

impl World {
    fn new() -> Self {
        Self::narrowed_to(None)
    }

    fn narrowed_to(sub_path: Option<&str>) -> Self {
        let disk = TempDir::new().unwrap();
        let grant = |name: &str, sub_path: Option<&str>, class| {
            let root = disk.path().join(name);
            fs::create_dir(&root).unwrap();
            Grant { name: name.into(), root, sub_path: sub_path.map(Into::into), class }
        };
        let folders =
            Folders::new([grant("docs", sub_path, Class::Public), grant("notes", None, Class::Internal)]);
        let confidential = ClassificationRule {
            detectors: vec![Detector::Iban],
            patterns: vec![r"(?m)^salary \d+".into()],
            paths: vec!["/docs/bids/**".into()],
            ..ClassificationRule::new(Class::Confidential)
        };
        let sealed = ClassificationRule {
            terms: vec!["Project Heron".into()],
            sealed: true,
            ..ClassificationRule::new(Class::Restricted)
        };
        let source = |id: &str, rule| RuleSource { id: id.into(), rule, extra_terms: Vec::new() };
        let classifier = Classifier::new(&[source("ids", confidential), source("names", sealed)]).unwrap();
        Self { disk, folders, classifier: classifier.into() }
    }

    /// A path on disk, with its parents made.
    fn path(&self, path: &str) -> PathBuf {
        let path = self.disk.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(path), content).unwrap();
        self
    }

    /// Puts a document that LibreOffice saved in `docs`.
    fn fixture(&self, name: &str) -> &Self {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../documents/fixtures");
        self.file(&format!("docs/{name}"), fs::read(fixtures.join(name)).unwrap())
    }

    fn link(&self, path: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    fn prepare(&self, tool: &str, arguments: Value) -> Result<Prepared, String> {
        crate::prepare(&self.folders, &ToolCall { id: "1".into(), name: tool.into(), arguments })
    }

    fn execute(&self, prepared: Prepared) -> ToolOutcome {
        let hr = Glob::new("/docs/hr/**").unwrap().compile_matcher();
        prepared.plan.run(&Context { classifier: &self.classifier, denied: &|path| hr.is_match(path) })
    }

    fn call(&self, tool: &str, arguments: Value) -> ToolOutcome {
        self.execute(self.prepare(tool, arguments).unwrap())
    }

    fn read(&self, path: &str) -> ToolOutcome {
        self.call("file_read", json!({"path": path}))
    }

    fn tree(&self, dir: &str) -> ToolOutcome {
        self.call("file_list", json!({"dir": dir, "recursive": true}))
    }

    fn grep(&self, pattern: &str) -> ToolOutcome {
        self.call("file_grep", json!({"pattern": pattern}))
    }

    fn write(&self, path: &str, content: &str) -> ToolOutcome {
        self.call("file_write", json!({"path": path, "content": content}))
    }
}

#[track_caller]
fn assert_fails(output: &ToolOutcome, words: &str) {
    assert!(output.is_error && output.text.contains(words), "{output:?}");
}
