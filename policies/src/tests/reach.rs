use aedile_crds::Class::{Confidential, Public};

use super::*;
use crate::{Conflict, EffectivePolicy};

fn both(first: &str, second: &str) -> Result<EffectivePolicy, Conflict> {
    combine(&[("a", &policy(first)), ("b", &policy(second))], &substrates())
}

#[test]
fn each_policy_gives_a_host_its_most_exact_rule() {
    let first = "hosts: [{host: '*.Example.com'}, {host: wiki.example.com}, {host: 'bücher.test'}]";
    let material = both(first, "hosts: [{host: '*.wiki.example.com'}]").unwrap().material;
    let ids = |host| material.host_rules(host).into_iter().map(|(id, _)| id).collect::<Vec<_>>();
    assert_eq!(ids("wiki.example.com."), ["a#host-1"]);
    assert_eq!(ids("en.wiki.example.com"), ["a#host-0", "b#host-0"]);
    assert_eq!(ids("xn--bcher-kva.test"), ["a#host-2"]);
    for unlisted in ["example.com", "badexample.com", "wiki.example.com.test"] {
        assert_eq!(ids(unlisted), [""; 0], "{unlisted}");
    }
}

#[test]
fn a_server_has_one_source_the_lowest_clearance_and_the_highest_class() {
    let server = |fields| format!("mcpServers: [{{name: t, {fields}}}]");
    let first = server("url: 'http://t.test', maxClass: confidential");
    let rule = &both(&first, &server("url: 'http://t.test'")).unwrap().rules.servers["t"];
    assert_eq!((rule.clearance, rule.class), (Public, Confidential));
    assert_eq!(both(&first, &server("url: 'http://u.test'")).unwrap_err().field, "spec.mcpServers[0]");
}

#[test]
fn skills_and_commands_intersect() {
    let material = both(
        "skills: [{name: x, trusted: true}, {name: y}], tools: {commands: ['wc *', 'ls *']}",
        "skills: [{name: x}, {name: y, configMap: other}], tools: {commands: ['wc -l *']}",
    )
    .unwrap()
    .material;
    assert_eq!(
        material.skills.values().map(|skill| (&*skill.name, skill.trusted)).collect::<Vec<_>>(),
        [("x", false)]
    );
    assert_eq!(
        ["wc -l a", "wc a", "ls a"].map(|command| material.lists_command(command)),
        [true, false, false]
    );
}
