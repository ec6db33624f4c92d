//! `code_context`: a code folder's branch, changes and recent commits, its rules file and its tree.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Gaps, Plan, Tool, arguments, first_folder, parameters};
use crate::Context;
use crate::files::{Fault, Folders, Kind, Place, Reader, Stop};
use crate::git::{Commit, Index, Repository, worktree};
use crate::report::{Report, printable};

pub(super) const TOOL: Tool = Tool {
    name: "code_context",
    description: "Show a code folder's git branch, changes and recent commits, its AGENTS.md and its files.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

const RULES_FILE: &str = "AGENTS.md";
const COMMITS: usize = 10;
const MAX_CHANGES: usize = 100;
const MAX_RULES_BYTES: usize = 16 << 10;
const MAX_TREE_ENTRIES: usize = 300;
const MAX_LINE_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/path of the repository's top
    #[serde(default = "first_folder")]
    folder: String,
    /// All, if left out
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Part {
    Git,
    Rules,
    Tree,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { folder, parts } = arguments(given)?;
    Ok(Plan::below(vec![folders.place(&folder)?], move |places, context, report| {
        let (folder, wanted) = (&places[0], |part| parts.is_empty() || parts.contains(&part));
        report.name(folder);
        report.name_inside(folder);
        match folder.kind() {
            Ok(Kind::Folder) => {}
            Ok(_) => return report.fail(folder, "is not a folder"),
            Err(fault) => return report.fail(folder, fault),
        }
        let git = folder.below(".git");
        let mut repository = Repository::open(&git, context.denied);
        let code = Code { folder, context, index: repository.index(), excluded: repository.excluded() };
        if wanted(Part::Git) {
            report.name_inside(&git);
            code.git(&git, &mut repository, report);
        }
        if wanted(Part::Rules) {
            code.rules(report);
        }
        if wanted(Part::Tree) {
            code.tree(report);
        }
    }))
}

struct Code<'a> {
    folder: &'a Place,
    context: &'a Context<'a>,
    index: Option<Index>,
    excluded: String,
}

impl Code<'_> {
    fn git(&self, git: &Place, repository: &mut Repository, report: &mut Report) {
        if git.is_denied(self.context.denied) || !git.exists() {
            return report.notice("No git repository starts in this folder.");
        }
        let Some(head) = repository.head() else {
            return report.notice("The repository is not read: it is damaged, or a linked worktree, or uses SHA-256 or reftable.");
        };
        let branch = head.branch.as_deref().unwrap_or("none, HEAD is detached");
        report.line(&format!("Branch: {}", short(branch)));
        let commits = head.commit.map(|id| repository.history(id, COMMITS)).unwrap_or_default();
        let committed = match head.commit {
            Some(_) => commits.first().and_then(|commit| repository.files_of(commit)),
            None => Some(BTreeMap::new()),
        };
        match committed.zip(self.index.as_ref()).and_then(|(committed, index)| self.changes(committed, index))
        {
            Some(changes) => self.list(changes, report),
            None => report.notice(
                "The changes are not known: the index, the last commit or a folder could not be read.",
            ),
        }
        report.line(if commits.is_empty() { "Commits: none" } else { "Commits:" });
        for Commit { id, author, seconds, subject, .. } in commits {
            let day = jiff::Timestamp::from_second(seconds).unwrap_or_default().strftime("%F");
            // A finding may lie across the cut.
            for cut in [&author, &subject].into_iter().filter(|text| text.len() > MAX_LINE_BYTES) {
                report.raise(&self.context.classifier.label(cut).fixed());
            }
            report.line(&format!("{} {day} {}: {}", &hex::encode(id)[..7], short(&author), short(&subject)));
        }
    }

    /// The two letters of `git status --short`, by path.
    fn changes(
        &self,
        mut committed: BTreeMap<String, (u32, [u8; 20])>,
        index: &Index,
    ) -> Option<BTreeSet<(String, [char; 2])>> {
        let (mut on_disk, mut changes) = (BTreeMap::new(), BTreeSet::new());
        let walked =
            worktree::walk(self.folder, &self.excluded, index, self.context.denied, |path, entry, reader| {
                match index.files.get(path) {
                    Some(staged) if staged.is_comparable() => {
                        on_disk.insert(path.to_owned(), staged.is_on_disk(entry, reader));
                    }
                    None if entry.kind != Kind::Folder || entry.is_link => {
                        changes.insert((path.to_owned(), ['?', '?']));
                    }
                    _ => {}
                }
                Ok(())
            });
        walked.ok()?;
        for (path, staged) in &index.files {
            let first = match committed.remove(path) {
                None => 'A',
                Some(file) if file == (staged.mode, staged.id) => ' ',
                Some(_) => 'M',
            };
            let second = match on_disk.get(path) {
                None if staged.is_comparable() => 'D',
                Some(false) => 'M',
                _ => ' ',
            };
            let letters = if staged.is_conflicted { ['U', 'U'] } else { [first, second] };
            changes.extend((letters != [' ', ' ']).then(|| (path.clone(), letters)));
        }
        changes.extend(committed.into_keys().map(|path| (path, ['D', ' '])));
        changes.retain(|(path, _)| !self.folder.below(path).is_denied(self.context.denied));
        Some(changes)
    }

    fn list(&self, changes: BTreeSet<(String, [char; 2])>, report: &mut Report) {
        report.line(if changes.is_empty() {
            "Changes: none"
        } else {
            "Changes, as git status --short has them:"
        });
        let (mut reader, mut shown) = (Reader::default(), 0);
        for (path, [first, second]) in changes.iter().take(MAX_CHANGES) {
            let (place, line) = (self.folder.below(path), format!("{first}{second} {}", printable(path)));
            if !report.has_room_for(&line) {
                break;
            }
            report.line(&line);
            report.name_file(&place, || reader.read(&place));
            shown += 1;
        }
        if shown < changes.len() {
            report.notice(format_args!("{} more.", changes.len() - shown));
        }
    }

    fn rules(&self, report: &mut Report) {
        let (place, mut reader) = (self.folder.below(RULES_FILE).followed(), Reader::default());
        let content = match if place.is_denied(self.context.denied) {
            Err(Fault::Missing)
        } else {
            reader.read(&place)
        } {
            Ok(content) => content,
            Err(Fault::Missing) => return report.notice(format_args!("There is no {RULES_FILE}.")),
            Err(fault) => {
                report.name_file(&place, || Err(fault));
                return report.notice(format_args!("{RULES_FILE} {fault}."));
            }
        };
        report.line(&format!("{RULES_FILE}:"));
        let (text, mut quotation) = (content.text().trim_end(), report.quotation(&content));
        let end = text.floor_char_boundary(MAX_RULES_BYTES);
        let whole = quotation.push("", 0..end, "") && end == text.len();
        report.quote(&place, quotation);
        if !whole {
            report.notice("file_read shows all of it.");
        }
    }

    fn tree(&self, report: &mut Report) {
        report.line("Files, nearest first:");
        let (none, mut shown) = (Index::default(), 0);
        let index = self.index.as_ref().unwrap_or(&none);
        let walked =
            worktree::walk(self.folder, &self.excluded, index, self.context.denied, |path, entry, reader| {
                let line = printable(path) + if entry.kind == Kind::Folder { "/" } else { "" };
                shown += 1;
                if shown > MAX_TREE_ENTRIES || !report.has_room_for(&line) {
                    return Err(Stop::Full);
                }
                report.line(&line);
                report.name_file(entry.place, || reader.read_entry(entry));
                Ok(())
            });
        match walked {
            Err(Stop::Failed(_)) => report.notice("A folder could not be read, and is left out."),
            walked => Gaps { stop: walked.err(), skipped: 0 }.tell(report),
        }
    }
}

fn short(text: &str) -> String {
    printable(&text[..text.floor_char_boundary(MAX_LINE_BYTES)])
}
