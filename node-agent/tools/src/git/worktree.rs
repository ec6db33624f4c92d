//! The files of a working tree that git does not ignore, level by level.

use std::collections::VecDeque;
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Index;
use crate::files::{Entry, Kind, Place, Reader, Stop, Walk};

const MAX_RULES_BYTES: usize = 256 << 10;

/// The rules of one folder, and of those above it.
struct Rules {
    own: Gitignore,
    above: Option<Rc<Rules>>,
}

impl Rules {
    fn new(folder: &Place, text: &str, above: Option<Rc<Self>>) -> Rc<Self> {
        let mut builder = GitignoreBuilder::new(folder.path());
        for line in text[..text.floor_char_boundary(MAX_RULES_BYTES)].lines() {
            // Git too passes over a line that is no pattern.
            let _ = builder.add_line(None, line);
        }
        Rc::new(Self { own: builder.build().unwrap_or_else(|_| Gitignore::empty()), above })
    }

    fn ignore(&self, entry: &Entry) -> bool {
        let levels = std::iter::successors(Some(self), |rules| rules.above.as_deref());
        let mut verdicts =
            levels.map(|rules| rules.own.matched(entry.place.path(), entry.kind == Kind::Folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// `visit` also gets the path within `root`. What the index has is never ignored, and a submodule is
/// not entered. The error says what kept the walk from being complete.
pub(crate) fn walk(
    root: &Place,
    excluded: &str,
    index: &Index,
    denied: &dyn Fn(&str) -> bool,
    mut visit: impl FnMut(&str, &Entry, &mut Reader) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let (mut walk, mut reader, mut outcome) = (Walk::new(denied, false), Reader::default(), Ok(()));
    let mut folders = VecDeque::from([(root.clone(), Rules::new(root, excluded, None), false)]);
    while let Some((folder, mut rules, all_ignored)) = folders.pop_front() {
        let list = folder.below(".gitignore");
        if let Some(text) = (!list.is_denied(denied)).then(|| reader.bytes(&list).ok()).flatten() {
            rules = Rules::new(&folder, &String::from_utf8_lossy(text), Some(rules));
        }
        let visited = walk.visit(&folder, &mut |entry, reader| {
            let Some(path) = entry.place.path().get(root.path().len() + 1..) else { return Ok(()) };
            let is_tracked = index.files.contains_key(path);
            let is_ignored = all_ignored || rules.ignore(entry);
            if entry.file_name() == ".git" || is_ignored && !is_tracked && !index.has_files_in(path) {
                return Ok(());
            }
            if entry.kind == Kind::Folder && !entry.is_link && !is_tracked {
                folders.push_back((entry.place.clone(), rules.clone(), is_ignored));
            }
            visit(path, entry, reader)
        });
        match visited {
            Err(Stop::Failed(_)) => outcome = visited,
            _ => visited?,
        }
    }
    outcome
}
