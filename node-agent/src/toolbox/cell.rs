//! Which of an agent's folders a process may have, and the label of whatever it then says.

use std::{io, os::unix::fs::symlink};

use aedile_gate::{Perimeter, ToolOutcome};
use aedile_policies::{Code, Label};
use aedile_sandbox::{Grant, Sandbox};

use super::Scope;

/// A process's share of the agent's folders.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cell {
    pub folders: Vec<Folder>,
    /// The names of the granted folders that it goes without, because a deny rule covers a path in them.
    pub withheld: Vec<String>,
    /// Of all that it was given and can read.
    pub label: Label,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Folder {
    pub name: String,
    /// The granted part as tools name it, such as `/matters/acme`.
    pub path: String,
    pub grant: Grant,
}

impl Cell {
    /// For a process that `tool` starts with arguments labelled `given`. It has those of the agent's
    /// folders whose names are `wanted`.
    pub fn new(scope: &Scope<'_>, tool: &str, given: &Label, wanted: impl Fn(&str) -> bool) -> Self {
        let Perimeter { policy, deny, .. } = &**scope.perimeter;
        let mut cell = Self { folders: Vec::new(), withheld: Vec::new(), label: given.fixed() };
        for grant in scope.folders.grants().filter(|grant| wanted(&grant.name)) {
            let base = grant.base();
            let (name, path) = (grant.name.clone(), format!("/{}", base.join("/")));
            if [tool, "file_read"].iter().any(|tool| deny.reaches_into(tool, &path)) {
                cell.withheld.push(name);
                continue;
            }
            cell.label.join(&scope.perimeter.source(&path));
            let below = (base.len() > 1).then(|| base[1..].iter().collect());
            cell.folders.push(Folder {
                name,
                path,
                grant: Grant { root: grant.root.clone(), below, writable: false },
            });
        }
        // Code can disguise what it reads, so whatever a rule could find in a folder is taken as found.
        if !cell.folders.is_empty() {
            for (id, rule) in &policy.material.classification {
                cell.label.add_source(&format!("{id}:code"), rule.class, rule.sealed);
            }
            for (id, analyzer) in &policy.material.analyzers {
                cell.label.add_source(&format!("{id}:code"), analyzer.class, false);
            }
        }
        for Folder { name, path, grant } in &mut cell.folders {
            let rule = policy.rules.folders.get(name);
            grant.writable = scope.agent.folders.iter().any(|grant| grant.name == *name && grant.write)
                && rule.is_some_and(|rule| rule.writable && cell.label.class() <= rule.clearance)
                && !deny.reaches_into("file_write", path);
        }
        cell
    }

    pub fn facts(&self, listed: bool) -> Code {
        let names = |writable| {
            let folders = self.folders.iter().filter(|folder| folder.grant.writable == writable);
            folders.map(|folder| folder.name.clone()).collect()
        };
        Code { listed, reads: names(false), writes: names(true) }
    }

    /// Grants the folders, links each as `~/NAME`, and starts the process in the first.
    pub fn furnish(&self, mut sandbox: Sandbox) -> io::Result<Sandbox> {
        for Folder { name, grant, .. } in &self.folders {
            symlink(std::path::absolute(&grant.root)?, sandbox.scratch().join(name))?;
            sandbox = sandbox.grant(grant.clone());
        }
        Ok(match self.folders.first() {
            Some(first) => sandbox.directory(first.grant.path()),
            None => sandbox,
        })
    }

    pub fn outcome(&self, text: String, is_error: bool) -> ToolOutcome {
        let sources = self.folders.iter().map(|folder| folder.path.clone()).collect();
        ToolOutcome { text, is_error, label: self.label.clone(), sources }
    }
}
