//! A policy's deny rules, compiled.

use std::collections::BTreeMap;

use aedile_crds::DenyRule;
use globset::{GlobBuilder, GlobMatcher};
use wildmatch::WildMatch;

use crate::{catalog::FILE_TOOLS, names_tool};

#[derive(Debug, Default)]
pub struct DenyRules(Vec<Compiled>);

#[derive(Debug)]
struct Compiled {
    id: String,
    tool: [String; 1],
    argument: Option<Argument>,
}

#[derive(Debug)]
enum Argument {
    Path(GlobMatcher),
    /// A URL or a command.
    Text(WildMatch),
}

/// The glob itself is material, so the error leaves it out.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "deny rule {0} must be a glob over whole paths, such as /FOLDER/hr/** or **/*.key, or a URL pattern such as https://HOST/admin*"
)]
pub struct BadGlob(pub String);

impl DenyRules {
    pub fn new(rules: &BTreeMap<String, DenyRule>) -> Result<Self, BadGlob> {
        let compile = |(id, rule): (&String, &DenyRule)| {
            let tool = [rule.tool.clone()];
            let argument =
                rule.argument.as_deref().map(|text| argument(&tool, text).ok_or_else(|| BadGlob(id.clone())));
            Ok(Compiled { id: id.clone(), argument: argument.transpose()?, tool })
        };
        rules.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// The id of a rule that denies `tool` outright, or on one of `subjects`: a URL, a command, a path or a
    /// folder above it.
    pub fn denying(&self, tool: &str, subjects: &[impl AsRef<str>]) -> Option<&str> {
        let subjects = || subjects.iter().map(AsRef::as_ref);
        let covers = |argument: &Argument| match argument {
            Argument::Path(glob) => subjects().flat_map(ancestry).any(|path| glob.is_match(path)),
            Argument::Text(pattern) => subjects().any(|text| pattern.matches(text)),
        };
        let mut rules = self.0.iter().filter(|rule| names_tool(&rule.tool, tool));
        rules.find(|rule| rule.argument.as_ref().is_none_or(covers)).map(|rule| rule.id.as_str())
    }

    /// Whether a search or listing by `tool` must leave `path` out. What may not be read may not
    /// be quoted either.
    pub fn hides(&self, tool: &str, path: &str) -> bool {
        [tool, "file_read"].iter().any(|tool| self.denying(tool, &[path]).is_some())
    }

    /// Whether a rule could deny `tool` some path in `folder`. It goes by a glob's text up to the first
    /// wildcard, and so errs towards yes.
    pub fn reaches_into(&self, tool: &str, folder: &str) -> bool {
        let folder = format!("{}/", folder.to_lowercase());
        self.0.iter().filter(|rule| names_tool(&rule.tool, tool)).any(|rule| {
            let Some(Argument::Path(glob)) = &rule.argument else { return false };
            let glob = format!("{}/", glob.glob().glob().to_lowercase());
            let literal = glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            literal.starts_with(&folder) || folder.starts_with(literal)
        })
    }
}

fn argument(tool: &[String], text: &str) -> Option<Argument> {
    let is_path = text.starts_with('/') || text.starts_with("**");
    let takes_paths = FILE_TOOLS.iter().any(|name| names_tool(tool, name));
    if text.contains("://") || !(is_path || takes_paths) {
        Some(Argument::Text(WildMatch::new_case_insensitive(text)))
    } else {
        matcher(text).map(Argument::Path)
    }
}

/// A glob that starts anywhere else could never match, and would deny nothing in silence.
fn matcher(glob: &str) -> Option<GlobMatcher> {
    let glob = (glob.starts_with('/') || glob.starts_with("**")).then(|| glob.trim_end_matches('/'))?;
    let glob = GlobBuilder::new(glob).literal_separator(true).case_insensitive(true).build().ok()?;
    Some(glob.compile_matcher())
}

/// Resolves `.` and `..` as text alone, whatever a name was a link to. Deny rules see paths and URLs in this form.
pub fn without_dots<'a>(path: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in path {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names
}

fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(tool: &str, argument: Option<&str>) -> Result<DenyRules, BadGlob> {
        let rule = DenyRule { tool: tool.into(), argument: argument.map(Into::into) };
        DenyRules::new(&BTreeMap::from([("p#deny-0".into(), rule)]))
    }

    #[test]
    fn a_denied_folder_covers_what_is_in_it_however_it_is_written() {
        for glob in ["/matters/hr/**", "/matters/hr", "/matters/hr/", "/matters/HR/*", "**/hr"] {
            let rules = rules("file_*", Some(glob)).unwrap();
            assert_eq!(rules.denying("file_read", &["/matters/hr/2026/pay.txt"]), Some("p#deny-0"), "{glob}");
            assert_eq!(rules.denying("file_read", &["/matters/hrx/pay.txt"]), None, "{glob}");
        }
    }

    #[test]
    fn a_rule_without_an_argument_denies_the_tool() {
        let rules = rules("file_write", None).unwrap();
        assert!(rules.denying("file_write", &[""; 0]).is_some());
        assert!(rules.denying("file_read", &["/a/b"]).is_none());
    }

    #[test]
    fn a_rule_reaches_into_every_folder_where_it_could_match() {
        let reaches = |glob, folder| rules("file_*", Some(glob)).unwrap().reaches_into("file_read", folder);
        for glob in
            ["/matters/acme/hr/**", "/Matters", "/matters/acme", "/mat*/*/x", "/{a,matters}", "**/*.key"]
        {
            assert!(reaches(glob, "/matters/acme"), "{glob}");
        }
        for glob in ["/matters/hr/**", "/matters/acme2", "/matters/ac", "/wiki/**"] {
            assert!(!reaches(glob, "/matters/acme"), "{glob}");
        }
    }

    #[test]
    fn a_search_does_not_quote_what_may_not_be_read() {
        assert!(rules("file_read", Some("/a/**")).unwrap().hides("file_grep", "/a/b"));
        assert!(!rules("file_write", Some("/a/**")).unwrap().hides("file_grep", "/a/b"));
    }

    #[test]
    fn urls_and_commands_are_denied_by_pattern() {
        let urls = rules("*", Some("https://*.example.com/admin*")).unwrap();
        assert!(urls.denying("http_fetch", &["https://wiki.example.com/Admin/users"]).is_some());
        assert!(urls.denying("http_fetch", &["https://wiki.example.com/pages"]).is_none());
        let commands = rules("bash_executor", Some("rm *")).unwrap();
        assert!(commands.denying("bash_executor", &["rm -r a/b"]).is_some());
        assert!(commands.denying("bash_executor", &["wc a"]).is_none());
    }

    #[test]
    fn a_glob_that_could_never_match_is_refused() {
        for glob in ["hr/**", "*.key", "/a/[b"] {
            assert_eq!(rules("*", Some(glob)).unwrap_err(), BadGlob("p#deny-0".into()));
        }
    }
}
