use aedile_crds::Class::{Confidential, Public};

use super::*;
use crate::{
    Conflict, EffectivePolicy,
    catalog::{Compiled, Resources, compile, server_key},
};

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

fn compiled(fields: &str, agent: &str) -> Compiled {
    let mut resources = Resources::default();
    resources.policies.insert("p".into(), policy(fields).into());
    resources.agents.insert(("legal".into(), "clerk".into()), yaml(&format!("{{mission: Help., {agent}}}")));
    for name in ["tone", "unlisted"] {
        let text = format!("---\nname: {name}\ndescription: How to write.\n---\nBe brief.");
        resources.config_maps.skills.insert(name.into(), [("SKILL.md".into(), text.into())].into());
    }
    compile(&resources)
}

#[test]
fn to_an_agent_a_denied_skill_is_a_missing_one() {
    let fields = "tools: {allow: [skill_load]}, skills: [{name: tone}, {name: absent}]";
    let Compiled { catalog, problems, .. } = compiled(fields, "skills: [tone, absent, unlisted]");
    assert_eq!(catalog.skills.keys().collect::<Vec<_>>(), ["tone"]);
    let said: Vec<_> =
        problems.iter().map(|problem| format!("{}: {}", problem.path, problem.message)).collect();
    assert!(
        said[0].starts_with("spec.skills[1]: there is no ConfigMap \"absent\" with the label"),
        "{said:?}"
    );
    assert_eq!(
        said[1..],
        ["spec.skills[1]: there is no skill \"absent\"", "spec.skills[2]: there is no skill \"unlisted\""]
    );
}

#[test]
fn an_agents_server_tools_are_checked_against_what_its_pool_reports() {
    let fields = "tools: {allow: [t__search]}, mcpServers: [{name: t, url: 'http://t.test'}]";
    let catalog = compiled(fields, "tools: [file_read, 't__s*', t__serch, 't__c*']").catalog;
    let legal = &catalog.namespaces["legal"];
    let server = &legal.policy.as_ref().unwrap().material.servers["t"];
    let named = legal.agents["clerk"].tools.iter().enumerate();
    let named: Vec<_> = named.map(|(index, tool)| (format!("spec.tools[{index}]"), tool)).collect();
    let check = |pool, report| legal.server_tools(&named, &[(server_key(pool, server), report)].into());
    let tools = || Ok(["t__search".to_owned(), "t__close".to_owned()].into());

    assert_eq!(
        check("shared", tools()).unresolved,
        [
            "spec.tools[2]: the MCP server \"t\" has no tool \"t__serch\"",
            "spec.tools[3]: the MCP server \"t\" has no tool \"t__c*\" that tools.allow lists"
        ]
    );
    let down = check("shared", Err("cannot be reached".into()));
    assert_eq!(down.unresolved[0], "spec.tools[1]: the MCP server \"t\" cannot be reached");
    let elsewhere = check("another", tools());
    assert_eq!((elsewhere.unresolved.len(), elsewhere.unknown.len()), (0, 3));
}

#[test]
fn a_program_cannot_be_given_the_pods_secrets_or_folders_as_its_own_files() {
    let valid = |path| {
        policy(&format!("mcpServers: [{{name: t, command: [t], programPaths: ['{path}']}}]"))
            .validate()
            .is_ok()
    };
    assert!(valid("/opt/tickets") && valid("/var/lib/tickets"));
    for path in
        ["/", "opt", "/var", "//var/./run/aedile", "/folders/matters", "/proc", "/opt/../run", "/tmp/"]
    {
        assert!(!valid(path), "{path}");
    }
}
