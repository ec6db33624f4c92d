//! Following links by hand, to learn every name that a path goes by.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;

use aedile_policies::without_dots;
use cap_fs_ext::DirExt;

use super::folders::spell;
use super::{Fault, Grant};

/// As Linux has it.
const MAX_LINKS: usize = 40;

/// Whether a name at the top of a folder belongs to the kubelet. It keeps a ConfigMap's files in
/// `..TIMESTAMP`, links `..data` to that, and links each plain name through `..data`.
pub(super) fn is_projection(name: &OsStr) -> bool {
    name.to_str().and_then(|name| name.strip_prefix("..")).is_some_and(|rest| {
        let is_timestamp =
            rest.contains('_') && rest.bytes().all(|b| b.is_ascii_digit() || b"_.".contains(&b));
        is_timestamp || matches!(rest, "data" | "data_tmp")
    })
}

/// The virtual path of what lies at `names` below the grant's root.
pub(super) fn virtual_path<'a>(grant: &Grant, names: impl IntoIterator<Item = &'a OsString>) -> String {
    let mut path = grant.name.clone();
    for name in names.into_iter().skip_while(|name| is_projection(name)) {
        path.push('/');
        path.push_str(&name.to_string_lossy());
    }
    spell(without_dots(path.split('/')))
}

/// Returns names without a link among them that lead from the grant's root to the same place as
/// `pending`. The last ones need not exist. Each spelling met on the way is added to `spellings`.
pub(super) fn resolve(
    grant: &Grant,
    pending: VecDeque<OsString>,
    spellings: &mut Vec<String>,
) -> Result<Vec<OsString>, Fault> {
    let mut route = Route { grant, reached: Vec::new(), pending, spellings };
    let outcome = route.follow();
    // Outside the grant every outcome reads the same, so that none tells what is there.
    let end = virtual_path(grant, route.reached.iter().chain(&route.pending));
    if !without_dots(end.split('/')).starts_with(&grant.base()) {
        return Err(Fault::Outside);
    }
    route.note_spelling();
    outcome.map(|()| route.reached)
}

struct Route<'a> {
    grant: &'a Grant,
    reached: Vec<OsString>,
    pending: VecDeque<OsString>,
    spellings: &'a mut Vec<String>,
}

impl Route<'_> {
    fn follow(&mut self) -> Result<(), Fault> {
        let root = self.grant.open_root()?;
        let mut opened = Vec::new();
        let mut links = 0;
        while let Some(name) = self.pending.front().cloned() {
            if name == ".." {
                opened.pop().ok_or(Fault::Outside)?;
                self.reached.pop();
                self.pending.pop_front();
                continue;
            }
            let dir = opened.last().unwrap_or(&root);
            let metadata = match dir.symlink_metadata(&name) {
                Err(error) if error.kind() == ErrorKind::NotFound => return self.end_in_missing_names(),
                metadata => metadata?,
            };
            if metadata.is_symlink() {
                links += 1;
                let target = dir.read_link_contents(&name)?;
                match links {
                    ..=MAX_LINKS if target.is_relative() => self.note_spelling(),
                    ..=MAX_LINKS => return Err(Fault::Outside),
                    _ => return Err(Fault::LinkLoop),
                }
                self.pending.pop_front();
                let names = target.iter().filter(|name| *name != ".");
                names.rev().for_each(|name| self.pending.push_front(name.to_owned()));
                continue;
            }
            if metadata.is_dir() {
                opened.push(dir.open_dir_nofollow(&name)?);
            } else if self.pending.len() > 1 {
                return Err(Fault::NotAFolder);
            }
            self.reached.extend(self.pending.pop_front());
        }
        Ok(())
    }

    fn end_in_missing_names(&mut self) -> Result<(), Fault> {
        if self.pending.iter().any(|name| name == "..") {
            return Err(Fault::Missing);
        }
        self.reached.extend(self.pending.drain(..));
        Ok(())
    }

    fn note_spelling(&mut self) {
        let spelling = virtual_path(self.grant, self.reached.iter().chain(&self.pending));
        if !self.spellings.contains(&spelling) {
            self.spellings.push(spelling);
        }
    }
}
