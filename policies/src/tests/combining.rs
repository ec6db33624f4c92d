use aedile_crds::{
    Class::{Confidential, Internal, Public},
    OnUnavailable::{Hold, Queue, Redact},
};

use super::*;
use crate::{FolderRule, Limits};

#[test]
fn what_one_policy_omits_is_left_to_the_others() {
    let rules = rules(&[
        "limits: {budget: {steps: 200, wallClock: 1h}, concurrentRuns: 9}, retention: 2s, statusMaxClass: confidential",
        "classification: {default: public}, limits: {budget: {steps: 20}, concurrentRuns: 5}, retention: 30d, tools: {allow: ['file_*']}",
    ]);
    assert_eq!((rules.default_class, rules.status_max_class), (Public, Confidential));
    assert_eq!(
        rules.limits,
        Limits {
            steps: Some(20),
            tool_calls: None,
            wall_clock_ms: Some(3_600_000),
            concurrent_runs: Some(5),
            ..Limits::default()
        }
    );
    assert_eq!(rules.retention_ms, Some(2000));
    assert!(rules.tools.allows("file_read"));
}

#[test]
fn lists_intersect_and_classes_go_the_strict_way() {
    let rules = rules(&[
        "placement: [{class: public, allow: [frontier, eu, local]}], tools: {allow: ['file_*']}, \
         classification: {default: public}, statusMaxClass: public",
        "placement: [{class: public, allow: [local, eu]}], tools: {allow: ['*_read']}, \
         classification: {default: confidential}, statusMaxClass: restricted",
    ]);
    assert_eq!(rules.placement[&Public].allow, ["eu", "local"]);
    assert_eq!(rules.substrates.keys().collect::<Vec<_>>(), ["eu", "local"]);
    assert!(
        rules.tools.allows("file_read")
            && !rules.tools.allows("file_write")
            && !rules.tools.allows("web_read")
    );
    assert_eq!((rules.default_class, rules.status_max_class), (Confidential, Public));
}

#[test]
fn redacting_needs_every_rule_to_opt_in_and_queueing_does_not() {
    let rule = |choice: &str| format!("placement: [{{class: internal, allow: [local], {choice}}}]");
    for (first, second, expected) in [
        ("onUnavailable: redact", "onUnavailable: redact", Redact),
        ("onUnavailable: redact", "", Hold),
        ("", "onUnavailable: queue", Queue),
        ("onUnavailable: hold", "onUnavailable: queue", Hold),
        ("onUnavailable: queue", "onUnavailable: redact", Hold),
        ("", "", Hold),
    ] {
        let combined = rules(&[&rule(first), &rule(second)]).placement[&Internal].on_unavailable;
        assert_eq!(combined, expected, "{first} with {second}");
    }
}

#[test]
fn a_shared_folder_reads_as_the_higher_class_and_takes_only_the_lower() {
    let folder = |class| {
        format!("folders: [{{name: f, class: {class}, writable: true, volume: {{hostPath: {{path: /f}}}}}}]")
    };
    let rules = rules(&[&folder(Public), &folder(Confidential)]);
    assert_eq!(rules.folders["f"], FolderRule { class: Confidential, clearance: Public, writable: true });
}

#[test]
fn two_sources_for_one_name_conflict() {
    for (first, second, field) in [
        (
            "folders: [{name: f, volume: {hostPath: {path: /a}}}]",
            "folders: [{name: f, volume: {hostPath: {path: /a}}, subPath: b}]",
            "spec.folders[0].volume",
        ),
        ("runtime: {image: a}", "runtime: {image: b}", "spec.runtime.image"),
        (
            "runtime: {nodeSelector: {zone: a}}",
            "runtime: {nodeSelector: {zone: b}}",
            "spec.runtime.nodeSelector",
        ),
    ] {
        let conflict = combine(&[("a", &policy(first)), ("b", &policy(second))], &substrates()).unwrap_err();
        assert_eq!((conflict.policy.as_str(), conflict.field.as_str()), ("b", field));
    }
}
