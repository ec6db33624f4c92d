//! A git repository, read from its files.
//!
//! No program runs and `.git/config` is never opened, so no hook, filter or monitor that a repository
//! names can. A repository is untrusted input: whatever is amiss with it ends in `None`.

mod index;
mod objects;
mod pack;
pub(crate) mod worktree;

use std::collections::BTreeMap;

pub(crate) use index::Index;
use objects::{Id, Objects, parse_id};

use crate::files::{Place, Reader};

const MAX_TREE_DEPTH: usize = 64;

pub(crate) struct Repository<'a> {
    files: Files<'a>,
    objects: Objects<'a>,
}

/// What is in `.git`, without what the policy denies. No link in it is followed.
#[derive(Clone, Copy)]
struct Files<'a> {
    git: &'a Place,
    denied: &'a dyn Fn(&str) -> bool,
}

impl Files<'_> {
    fn place(&self, path: &str) -> Option<Place> {
        Some(self.git.below(path)).filter(|place| !place.is_denied(self.denied))
    }

    fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(Reader::default().bytes(&self.place(path)?).ok()?).into_owned())
    }
}

pub(crate) struct Head {
    /// None if it is detached.
    pub branch: Option<String>,
    /// None before the first commit.
    pub commit: Option<Id>,
}

pub(crate) struct Commit {
    pub id: Id,
    pub author: String,
    pub seconds: i64,
    pub subject: String,
    tree: Id,
    parent: Option<Id>,
}

impl<'a> Repository<'a> {
    pub fn open(git: &'a Place, denied: &'a dyn Fn(&str) -> bool) -> Self {
        let files = Files { git, denied };
        Self { files, objects: Objects::open(files) }
    }

    pub fn head(&self) -> Option<Head> {
        let head = self.files.text("HEAD")?;
        let Some(name) = head.trim().strip_prefix("ref: ") else {
            return Some(Head { branch: None, commit: Some(parse_id(&head)?) });
        };
        // A reftable repository has this name there, for older programs to stumble on.
        let branch = name.strip_prefix("refs/heads/").filter(|branch| *branch != ".invalid")?;
        let packed = || {
            let refs = self.files.text("packed-refs")?;
            refs.lines().find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
        };
        let commit = match self.files.text(name).or_else(packed) {
            Some(id) => Some(parse_id(&id)?),
            None => None,
        };
        Some(Head { branch: Some(branch.to_owned()), commit })
    }

    /// Newest first, along first parents. A shallow clone's ends early.
    pub fn history(&mut self, head: Id, most: usize) -> Vec<Commit> {
        let (mut commits, mut next) = (Vec::new(), Some(head));
        while let Some(commit) = next.filter(|_| commits.len() < most).and_then(|id| self.commit(id)) {
            next = commit.parent;
            commits.push(commit);
        }
        commits
    }

    fn commit(&mut self, id: Id) -> Option<Commit> {
        let object = self.objects.read(id)?;
        let text = String::from_utf8_lossy(&object);
        let (header, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let field = |name: &str| header.lines().find_map(|line| line.strip_prefix(name));
        let (author, signed) = field("author ")?.split_once('<')?;
        Some(Commit {
            id,
            author: author.trim().to_owned(),
            seconds: signed.rsplit(' ').nth(1)?.parse().ok()?,
            subject: message.lines().next().unwrap_or_default().to_owned(),
            tree: parse_id(field("tree ")?)?,
            parent: field("parent ").and_then(parse_id),
        })
    }

    /// The mode and id of each file of a commit.
    pub fn files_of(&mut self, commit: &Commit) -> Option<BTreeMap<String, (u32, Id)>> {
        let mut files = BTreeMap::new();
        self.tree(commit.tree, "", 0, &mut files).map(|()| files)
    }

    fn tree(
        &mut self,
        id: Id,
        folder: &str,
        depth: usize,
        files: &mut BTreeMap<String, (u32, Id)>,
    ) -> Option<()> {
        let tree = self.objects.read(id).filter(|_| depth < MAX_TREE_DEPTH)?;
        let mut rest = tree.as_slice();
        while let Some(end) = memchr::memchr(0, rest) {
            let (entry, (id, after)) =
                (String::from_utf8_lossy(&rest[..end]), rest[end + 1..].split_first_chunk()?);
            let (mode, name) = entry.split_once(' ')?;
            let path = [folder, name].concat();
            self.objects.spend(path.len())?;
            match u32::from_str_radix(mode, 8).ok()? {
                index::FOLDER => self.tree(*id, &(path + "/"), depth + 1, files)?,
                mode => drop(files.insert(path, (mode, *id))),
            }
            rest = after;
        }
        Some(())
    }

    pub fn index(&self) -> Option<Index> {
        match self.files.place("index")? {
            place if place.exists() => Index::read(&place),
            _ => Some(Index::default()),
        }
    }

    /// What this clone alone ignores.
    pub fn excluded(&self) -> String {
        self.files.text("info/exclude").unwrap_or_default()
    }
}
