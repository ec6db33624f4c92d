//! Skills in the SKILL.md format, read from the ConfigMaps that policies name.

use std::collections::BTreeMap;

use aedile_crds::{Class, PolicySpec};
use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value};

use super::{
    check::{Problem, ProblemKind, Subject},
    config_maps::{ConfigMaps, Files},
};

const MAIN: &str = "SKILL.md";
const MAX_BYTES: usize = 256 << 10;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkillText {
    pub name: String,
    pub description: String,
    /// The lowest class of a run that has loaded it.
    pub pins: Option<Class>,
    pub body: String,
    /// The ConfigMap's other keys that hold text.
    pub files: BTreeMap<String, String>,
}

/// Reads each skill that the policy lists into `texts`, by the name of its ConfigMap.
pub(super) fn admit(
    policy: &str,
    spec: &PolicySpec,
    config_maps: &ConfigMaps,
    texts: &mut BTreeMap<String, SkillText>,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, skill) in spec.skills.iter().flatten().enumerate() {
        let source = skill.source();
        let read = config_maps.skill(source).and_then(|files| {
            SkillText::read(&skill.name, files).map_err(|why| format!("ConfigMap \"{source}\": {why}"))
        });
        match read {
            Ok(text) => drop(texts.insert(source.to_owned(), text)),
            Err(message) => problems.push(Problem {
                subject: Subject::Policy(policy.to_owned()),
                kind: ProblemKind::Unresolved,
                path: format!("spec.skills[{index}]"),
                message,
            }),
        }
    }
    problems
}

impl SkillText {
    /// The error quotes nothing of the skill.
    fn read(name: &str, files: &Files) -> Result<Self, String> {
        if files.values().map(|bytes| bytes.len()).sum::<usize>() > MAX_BYTES {
            return Err(format!("a skill has at most {} KiB; split it", MAX_BYTES >> 10));
        }
        let main = files.get(MAIN).ok_or(format!("there is no key {MAIN}"))?;
        let main = text(main).ok_or(format!("{MAIN} is not UTF-8 text"))?;
        let (head, body) =
            split(&main).ok_or(format!("{MAIN} must start with front matter between two lines of ---"))?;
        let head: Mapping = serde_yaml::from_str(head).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            format!("line {line} of {MAIN} is not YAML keys and values; quote a value that has a colon in it")
        })?;
        if head.get("name").and_then(Value::as_str) != Some(name) {
            return Err(format!("the front matter must have `name: {name}`, as the Policy does"));
        }
        let description = head.get("description").and_then(Value::as_str).unwrap_or_default().trim();
        if !(1..=MAX_DESCRIPTION_CHARS).contains(&description.chars().count()) {
            return Err(format!(
                "the front matter needs a description of 1 to {MAX_DESCRIPTION_CHARS} characters"
            ));
        }
        let others = files.iter().filter(|(key, _)| *key != MAIN);
        Ok(Self {
            name: name.to_owned(),
            description: description.split_whitespace().collect::<Vec<_>>().join(" "),
            pins: pins(&head)?.max(head.get("metadata").and_then(Value::as_mapping).map_or(Ok(None), pins)?),
            body: body.trim().to_owned(),
            files: others.filter_map(|(key, bytes)| Some((key.clone(), text(bytes)?))).collect(),
        })
    }
}

fn text(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed && !text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The front matter with its first line, so that errors have the file's line numbers, and the body.
fn split(text: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (end - line.len()..end, line.trim_end())
    });
    let mut lines = lines.skip_while(|(_, line)| line.is_empty());
    lines.next().filter(|(_, line)| *line == "---")?;
    let (fence, _) = lines.find(|(_, line)| *line == "---")?;
    Some((&text[..fence.start], &text[fence.end..]))
}

/// Other programs add keys of their own, so unknown ones pass, but a slip must not unpin a skill.
fn pins(keys: &Mapping) -> Result<Option<Class>, String> {
    let is_slip =
        |key: &str| key != "pins" && ["pin", "pins", "pinned"].contains(&key.to_lowercase().as_str());
    let class = match keys.get("pins") {
        _ if keys.keys().filter_map(Value::as_str).any(is_slip) => None,
        None => return Ok(None),
        Some(value) if value.as_str() == Some("local") => Some(Class::Restricted),
        Some(value) => Class::deserialize(value).ok(),
    };
    class.map(Some).ok_or("write `pins:` with public, internal, confidential or restricted".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TONE: &str = "---\nname: tone\ndescription: >\n  How Zoë\n  writes.\nlicense: MIT\npins: confidential\n---\n\n# Tone\n\n---\nBe brief.\n";

    fn read(main: impl Into<Vec<u8>>) -> Result<SkillText, String> {
        let files = [(MAIN, main.into()), ("forms.md", b"Form A".to_vec()), ("logo.png", vec![0x89, 0])];
        SkillText::read(
            "tone",
            &files.into_iter().map(|(key, bytes)| (key.to_owned(), bytes.into())).collect(),
        )
    }

    #[test]
    fn a_skill_reads_the_same_however_it_was_saved() {
        let expected = SkillText {
            name: "tone".into(),
            description: "How Zoë writes.".into(),
            pins: Some(Class::Confidential),
            body: "# Tone\n\n---\nBe brief.".into(),
            files: [("forms.md".into(), "Form A".into())].into(),
        };
        let utf16: Vec<u8> = format!("\u{feff}{TONE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(utf16).as_ref(), Ok(&expected));
        for saved in [
            TONE.to_owned(),
            format!("\u{feff}{TONE}"),
            format!("\n\n{TONE}"),
            TONE.replace('\n', "\r\n"),
            TONE.replacen("---\n", "--- \n", 2),
            TONE.replace("pins: confidential", "metadata: {pins: confidential}"),
        ] {
            assert_eq!(read(saved.clone()).as_ref(), Ok(&expected), "{saved:?}");
        }
        assert_eq!(read(TONE.replace("confidential", "local")).unwrap().pins, Some(Class::Restricted));
    }

    #[test]
    fn a_faulty_skill_is_refused_with_its_cause_and_none_of_its_text() {
        for (saved, cause) in [
            ("# Heron".to_owned(), "must start with front matter"),
            ("---\nname: tone\n# Heron".to_owned(), "must start with front matter"),
            (TONE.replace("license: MIT", "license: Heron: MIT"), "line 6 "),
            (TONE.replace("name: tone", "name: Heron"), "`name: tone`"),
            (TONE.replace("description", "Heron"), "needs a description"),
            (TONE.replace("writes", &"Heron".repeat(205)), "1 to 1024 characters"),
            (TONE.replace("confidential", "Heron"), "write `pins:`"),
            (TONE.replace("pins", "Pin"), "write `pins:`"),
            (TONE.to_owned() + &"Heron".repeat(MAX_BYTES / 5), "at most 256 KiB"),
        ] {
            let error = read(saved).unwrap_err();
            assert!(error.contains(cause) && !error.contains("Heron"), "{error}");
        }
    }
}
