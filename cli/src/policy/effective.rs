//! `aedile policy effective`.

use std::{collections::BTreeSet, time::Duration};

use aedile_crds::{Class, ClassificationRule, TimeSpan};
use aedile_ledger::Event;
use aedile_policies::{
    Caps, Material, PlacementRule, Rules, ServerRule, catalog::BUILT_IN_TOOLS, names_tool,
};
use serde::Serialize;

use super::policy_of;
use crate::{
    exit::Exit,
    manifests,
    options::Options,
    output,
    session::Session,
    words::{count, list},
};

#[derive(Serialize)]
struct Effective {
    namespace: String,
    rules: Rules,
    /// Only manifests have it: the ledger's entries hold no material.
    material: Option<Material>,
}

pub async fn run(options: &Options) -> anyhow::Result<Exit> {
    let all = if options.files.is_empty() { vec![in_force(options).await?] } else { in_manifests(options)? };
    if options.json {
        output::json(&all)?;
    } else {
        output::print(all.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?;
    }
    Ok(Exit::Success)
}

async fn in_force(options: &Options) -> anyhow::Result<Effective> {
    let (namespace, entry) = Session::with(options, async |session| {
        Ok((session.namespace.clone(), session.api.in_force(&session.namespace).await?.entry))
    })
    .await?;
    let Event::Policy { rules: Some(rules), .. } = entry.event else {
        anyhow::bail!(
            "every run in namespace \"{namespace}\" is held, because a Policy is invalid or missing"
        );
    };
    Ok(Effective { namespace, rules: *rules, material: None })
}

/// Of the namespace named, or else of every one that has a policy or an agent.
fn in_manifests(options: &Options) -> anyhow::Result<Vec<Effective>> {
    let manifests = manifests::load(&options.files)?;
    let mut namespaces: Vec<_> = match &options.namespace {
        Some(namespace) => vec![namespace.as_str()],
        None => manifests.compiled.catalog.namespaces.keys().map(String::as_str).collect(),
    };
    if namespaces.is_empty() {
        namespaces.push(manifests::DEFAULT_NAMESPACE);
    }
    let effective = |namespace: &str| {
        let policy = policy_of(&manifests, namespace)?.clone();
        Ok(Effective {
            namespace: namespace.to_owned(),
            rules: policy.rules,
            material: Some(policy.material),
        })
    };
    namespaces.into_iter().map(effective).collect()
}

fn describe(Effective { namespace, rules, material }: &Effective) -> String {
    let mut rows = Vec::new();
    let mut section = |heading: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().enumerate() {
            rows.push([format!("  {}", if index == 0 { heading } else { "" }), output::line(line)]);
        }
    };
    section("policies", vec![list(&rules.policies)]);
    section("typed text", vec![rules.default_class.to_string()]);
    section(
        "rules",
        material.iter().flat_map(|material| &material.classification).map(classification).collect(),
    );
    section(
        "analyzers",
        rules.analyzers.iter().map(|(name, class)| format!("{name}: cleared up to {class}")).collect(),
    );
    section("placement", Class::ALL.into_iter().rev().map(|class| placement(rules, class)).collect());
    let folders = rules.folders.iter().map(|(name, folder)| {
        let access =
            if folder.writable { format!("writable up to {}", folder.clearance) } else { "read-only".into() };
        format!("/{name}: {}, {access}", folder.class)
    });
    section("folders", folders.collect());
    section("tools", vec![tools(rules)]);
    let denied = material.iter().flat_map(|material| &material.deny);
    let denied = denied.map(|(id, rule)| {
        format!("{id}: {} on {}", rule.tool, rule.argument.as_deref().unwrap_or("anything"))
    });
    section("denied", denied.collect());
    section("commands", material.iter().flat_map(|material| &material.commands).map(list).collect());
    section("servers", servers(rules));
    section("hosts", hosts(rules, material.as_ref()));
    let skills = material.iter().flat_map(|material| material.skills.values());
    let skills =
        skills.map(|skill| format!("{}{}", skill.name, if skill.trusted { ": trusted" } else { "" }));
    section("skills", skills.collect());
    section("limits", limits(rules));
    section("retention", rules.retention_ms.map(span).into_iter().collect());
    section("run status", vec![format!("answers up to {}", rules.status_max_class)]);
    section("apps", vec![format!("answers up to {}", rules.exposed_max_class)]);
    format!(
        "{}\n{}",
        output::paint(output::BOLD, format_args!("namespace {namespace}")),
        output::columns(&rows)
    )
}

/// Terms are counted and not printed: they are often the very names to be protected.
fn classification((id, rule): (&String, &ClassificationRule)) -> String {
    let mut matchers: Vec<_> = rule.detectors.iter().map(ToString::to_string).collect();
    matchers.extend(rule.patterns.iter().map(|pattern| format!("pattern {pattern}")));
    matchers.extend(rule.paths.iter().map(|glob| format!("path {glob}")));
    matchers.extend((!rule.terms.is_empty()).then(|| count(rule.terms.len() as u64, "term")));
    matchers
        .extend(rule.terms_from.iter().map(|from| format!("terms of Secret {}", from.secret_key_ref.name)));
    format!("{id}: {}{} on {}", rule.class, if rule.sealed { " and sealed" } else { "" }, list(&matchers))
}

fn placement(rules: &Rules, class: Class) -> String {
    let Some((stated, PlacementRule { allow, prefer, on_unavailable, brief_class })) = rules.rule_for(class)
    else {
        return format!("{class}: no rule, so steps hold");
    };
    let annotate = |name: &String| match rules.substrates.get(name) {
        None => format!("{name} (absent)"),
        Some(substrate) if substrate.max_class < class => format!("{name} (not cleared)"),
        Some(_) => name.clone(),
    };
    let mut parts = vec![list(allow.iter().map(annotate))];
    parts.extend((!prefer.is_empty()).then(|| format!("prefer {}", list(prefer.iter().map(word)))));
    parts.push(format!(
        "else {}{}",
        word(on_unavailable),
        brief_class.map(|class| format!(" as {class}")).unwrap_or_default()
    ));
    parts.extend((stated != class).then(|| format!("by the rule for {stated}")));
    format!("{class}: {}", parts.join("; "))
}

fn tools(rules: &Rules) -> String {
    let of_others = rules.tools.allow.iter().flatten().map(String::as_str).filter(|name| name.contains("__"));
    let named: BTreeSet<_> = BUILT_IN_TOOLS.iter().copied().chain(of_others).collect();
    let annotate =
        |name| if names_tool(&rules.tools.ask, name) { format!("{name} (asks)") } else { name.to_owned() };
    list(named.into_iter().filter(|name| rules.tools.allows(name)).map(annotate))
}

fn servers(rules: &Rules) -> Vec<String> {
    let describe = |(name, ServerRule { clearance, class, .. })| {
        format!("{name}: takes up to {clearance}, answers {class}")
    };
    rules.servers.clone().into_iter().map(describe).collect()
}

fn hosts(rules: &Rules, material: Option<&Material>) -> Vec<String> {
    let describe = |(id, clearance)| match material.and_then(|material| material.hosts.get(id)) {
        Some(host) => {
            format!("{id}: {} up to {clearance}{}", host.host, if host.private { ", private" } else { "" })
        }
        None => format!("{id}: up to {clearance}"),
    };
    rules.hosts.iter().map(describe).collect()
}

fn caps(caps: Caps) -> impl Iterator<Item = String> {
    let stated = [
        caps.steps.map(|steps| format!("{steps} steps")),
        caps.tool_calls.map(|calls| format!("{calls} tool calls")),
        caps.wall_clock_ms.map(span),
        caps.tokens.map(|tokens| format!("{tokens} tokens")),
    ];
    stated.into_iter().flatten()
}

fn limits(Rules { limits, .. }: &Rules) -> Vec<String> {
    let others = [
        (limits.workflow != Caps::default()).then(|| format!("a workflow: {}", list(caps(limits.workflow)))),
        limits.max_autonomy.map(|autonomy| format!("autonomy up to {}", word(&autonomy))),
        limits.concurrent_runs.map(|runs| format!("{runs} runs at once")),
        limits.tokens_per_day.map(|tokens| format!("{tokens} tokens a day")),
        limits.cost_per_day.map(|millionths| format!("a cost of {} a day", millionths as f64 / 1e6)),
        limits.requests_per_minute.map(|requests| format!("{requests} model calls a minute")),
    ];
    [list(caps(limits.agent()))].into_iter().chain(others.into_iter().flatten()).collect()
}

fn span(milliseconds: u64) -> String {
    TimeSpan(Duration::from_millis(milliseconds)).to_string()
}

fn word(variant: &impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
