use std::{fs, path::Path};

use tempfile::TempDir;

use super::*;

const POLICY: &str = "\
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: legal}
spec:
  namespaceSelector: {}
  folders:
    - {name: matters, volume: {persistentVolumeClaim: {claimName: matters}}}
    - {name: shared, volume: {hostPath: {path: ../common}}}
    - {name: tenders, volume: {configMap: {name: tenders}}}
";

const AGENT: &str = "\
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata:
  name: helper
spec:
  mission: |
    Réponds.
    Briefly.
";

struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn load(&self) -> Manifests {
        load(&[self.path("m")]).map_err(|error| error.0).unwrap()
    }

    fn show(&self, problems: &[Problem]) -> Vec<String> {
        let prefix = self.path("m/").display().to_string();
        problems.iter().map(|problem| problem.to_string().replace(&prefix, "")).collect()
    }

    fn errors(&self) -> Vec<String> {
        self.show(&inspect(&[self.path("m")]).errors)
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_manifest_loads_however_it_was_saved() {
    let windows = format!("\u{feff}{}", AGENT.replace('\n', "\r\n"));
    let helm =
        format!("---\n# Source: empty.yaml\n---\napiVersion: apps/v1\nkind: Deployment\n---\n{AGENT}---\n");
    let kubectl = "\
apiVersion: v1
kind: List
metadata: {resourceVersion: ''}
items:
- apiVersion: aedile.dev/v1alpha1
  kind: Agent
  metadata:
    creationTimestamp: \"2027-01-02T10:00:00Z\"
    generation: 1
    managedFields: [{fieldsType: FieldsV1, fieldsV1: {'f:spec': {.: {}}}, manager: kubectl}]
    name: helper
    namespace: default
  spec: {mission: \"R\\u00e9ponds.\\nBriefly.\\n\", tools: null}
  status: {conditions: []}
";
    let json = "{\n\t\"apiVersion\": \"aedile.dev/v1alpha1\", \"kind\": \"Agent\",\n\t\"metadata\": {\"name\": \"helper\"},\n\t\"spec\": {\"mission\": \"Réponds.\\nBriefly.\\n\"}\n}";
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let anchors = AGENT
        .replace(
            "  name: helper",
            "  annotations: &shared {mission: &text \"Réponds.\\nBriefly.\\n\"}\n  name: helper",
        )
        .replace("  mission: |\n    Réponds.\n    Briefly.\n", "  <<: *shared\n  description: *text\n");
    // What `cat` makes of two files from Windows.
    let joined = format!(
        "\u{feff}apiVersion: v1\r\nkind: Service\r\n{}",
        windows.replacen("apiVersion", "---\r\napiVersion", 1)
    );
    let texts = [AGENT, &windows, &AGENT.replace('\n', "\r"), &helm, kubectl, json, &anchors, &joined];
    for content in texts.map(Vec::from).into_iter().chain([utf16, big_endian]) {
        let project = Project::with(&[
            ("m/matters/not-a-manifest.yaml", "{"),
            ("m/.swap.yaml", "{"),
            ("m/notes.txt", "{"),
        ]);
        project.write("m/agent.YML", content);
        let agents = project.load().resources.agents;
        assert_eq!(agents[&("default".into(), "helper".into())].mission, "Réponds.\nBriefly.\n");
    }
}

#[test]
fn every_error_is_reported_with_its_file_line_and_path() {
    let policy = "\
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: legal, lables: {}}
spec:
  namespaceSelecter: {}
  placement:
    - class: Restricted
      allow: local
    - {class: public, colour: red}
  classification:
    rules: [{class: internal, terms: [2024], detectors: [ibam]}]
";
    let others =
        format!("{AGENT}  budget: {{steps: 0}}\n---\n{AGENT}---\n{}", AGENT.replace("Agent", "Agnet"));
    let project =
        Project::with(&[("m/a.yaml", policy), ("m/b.yaml", &others), ("m/c.yaml", "a: [1\nb: 2\n")]);
    let errors = project.errors();
    assert_eq!(
        errors[..errors.len() - 1],
        [
            "a.yaml:3: metadata.lables: unknown key; did you mean `labels`?",
            "a.yaml:5: spec.namespaceSelecter: unknown key; did you mean `namespaceSelector`?",
            "a.yaml:7: spec.placement[0].class: unknown value; did you mean `restricted`?",
            "a.yaml:8: spec.placement[0].allow: expected a list",
            "a.yaml:9: spec.placement[1].allow: is required",
            "a.yaml:9: spec.placement[1].colour: unknown key; expected one of allow, briefClass, class, onUnavailable, prefer",
            "a.yaml:11: spec.classification.rules[0].detectors[0]: unknown value; did you mean `iban`?",
            "a.yaml:11: spec.classification.rules[0].terms[0]: expected text; put it in quotes",
            "b.yaml:9: spec.budget.steps: must be at least 1",
            "b.yaml:14: metadata.name: Agent \"helper\" is already defined at b.yaml:1",
            "b.yaml:21: kind: unknown kind; did you mean `Agent`?",
        ]
    );
    assert!(errors[errors.len() - 1].contains("not valid YAML"), "{errors:?}");
}

#[test]
fn a_repeated_key_and_an_alias_of_nothing_say_where() {
    let errors = |end| Project::with(&[("m/a.yaml", &format!("{AGENT}{end}"))]).errors();
    assert_eq!(errors("  mission: Again.\n"), ["a.yaml:9: spec: the key `mission` is repeated from line 6"]);
    let dangling = errors("  tools: *tools\n");
    assert!(
        dangling[0].starts_with("a.yaml:9: spec.tools: ") && dangling[0].contains("anchor"),
        "{dangling:?}"
    );
}

#[test]
fn a_policy_is_never_skipped_over_a_slip_in_its_version() {
    for version in ["aedile.dev/v1", "aedile.io/v1alpha1", "aedlie.dev/v1alpha1", "v1alpha1", "v1"] {
        let project = Project::with(&[("m/a.yaml", &POLICY.replace("aedile.dev/v1alpha1", version))]);
        assert_eq!(project.errors(), ["a.yaml:1: apiVersion: must be aedile.dev/v1alpha1 for a Policy"]);
    }
    let foreign = Project::with(&[("m/a.yaml", &POLICY.replace("aedile.dev/v1alpha1", "kyverno.io/v1"))]);
    assert!(foreign.load().resources.policies.is_empty());
}

#[test]
fn nor_is_a_namespace_over_a_slip_in_its_kind() {
    let errors = |kind| Project::with(&[("m/a.yaml", &format!("apiVersion: v1\nkind: {kind}"))]).errors();
    assert_eq!(errors("namspace"), ["a.yaml:2: kind: unknown kind; did you mean `Namespace`?"]);
    assert!(errors("Service").is_empty());
}

#[test]
fn a_secret_is_decoded_and_never_quoted() {
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: llm, namespace: aedile-system}\ntype: Opaque\n";
    let project = Project::with(&[(
        "m/a.yaml",
        &format!("{secret}data: {{a: b25l, b: b25l}}\nstringData: {{b: two}}"),
    )]);
    assert_eq!(
        project.load().secrets["llm"],
        Data::from([("a".into(), "one".into()), ("b".into(), "two".into())])
    );

    project.write("m/a.yaml", format!("{secret}data: {{a: sk-hunter2, ../b: b25l}}"));
    let errors = project.errors();
    assert!(errors[0].starts_with("a.yaml:5: data.../b: a key is"), "{errors:?}");
    assert_eq!(errors[1], "a.yaml:5: data.a: is not base64; plain text goes under stringData");
}

#[test]
fn volumes_become_absolute_and_config_maps_follow_their_manifests() {
    let config_map = |data| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: tenders}}\n{data}");
    let project = Project::with(&[("m/policy.yaml", POLICY), ("m/matters/a", ""), ("common/a", "")]);
    let (state, tenders) = (project.path("state"), project.path("state/configmaps/tenders"));

    project.write("m/map.yaml", config_map("data: {a.txt: one, old.txt: two}\nbinaryData: {b.bin: AAE=}"));
    let catalog = project.load().catalog(&state).unwrap();
    let mounts = &catalog.namespaces["default"].policy.as_ref().unwrap().material.mounts;
    let paths: Vec<_> =
        mounts.values().map(|mount| PathBuf::from(&mount.volume.host_path.as_ref().unwrap().path)).collect();
    assert_eq!(paths, [project.path("m/matters"), project.path("common"), tenders.clone()]);
    assert_eq!(fs::read(tenders.join("b.bin")).unwrap(), [0, 1]);

    project.write("m/map.yaml", config_map("data: {a.txt: new}"));
    project.load().catalog(&state).unwrap();
    assert_eq!(
        (names_in(&tenders), fs::read(tenders.join("a.txt")).unwrap()),
        (vec!["a.txt".into()], "new".into())
    );

    project.write("m/map.yaml", "");
    project.load().catalog(&state).unwrap();
    assert!(!tenders.exists());
}

#[test]
fn a_cache_claim_is_linked_into_the_state_folder() {
    let substrate = "\
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: local}
spec:
  jurisdiction: on-prem
  maxClass: restricted
  llamaServer: {model: {repo: a/b, file: c.gguf}, cache: {claimName: weights}}
";
    let project = Project::with(&[("m/a.yaml", substrate)]);
    for _ in 0..2 {
        project.load().catalog(&project.path("state")).unwrap();
    }
    assert_eq!(project.path("state/claims/weights").canonicalize().unwrap(), project.path("m/weights"));
    assert_eq!(names_in(&project.path("state/claims")), ["weights"]);
}

#[test]
fn a_file_named_twice_is_read_once_and_a_missing_one_is_named() {
    let project = Project::with(&[("m/a.yaml", AGENT), ("m/empty/readme.txt", "")]);
    assert!(load(&[project.path("m"), project.path("m/empty/../a.yaml")]).is_ok());
    let errors = project.show(&inspect(&[project.path("m/absent.yaml"), project.path("m/empty")]).errors);
    assert!(errors[0].starts_with("absent.yaml: cannot be read: "), "{errors:?}");
    assert_eq!(errors[1], "empty: has no .yaml, .yml or .json file");
}
