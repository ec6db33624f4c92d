//! Hosts, MCP servers, skills and webhooks: how they combine, and which rules cover a host.

use std::collections::BTreeMap;

use aedile_crds::{Host, McpServer, PolicySpec, Skill};

use crate::{EffectivePolicy, Material, ServerRule, combine::agree};

impl EffectivePolicy {
    /// The error is the field that has two sources.
    pub(crate) fn add_reach(&mut self, name: &str, spec: &PolicySpec) -> Result<(), String> {
        let Self { rules, material } = self;
        for (index, host) in spec.hosts.iter().enumerate() {
            let id = format!("{name}#host-{index}");
            rules.hosts.insert(id.clone(), host.max_class);
            material.hosts.insert(id, host.clone());
        }
        if let Some(search) = &spec.search {
            let clearance = rules.hosts.entry(SEARCH.to_owned()).or_insert(search.max_class);
            *clearance = search.max_class.min(*clearance);
            let search = aedile_crds::Search { max_class: *clearance, ..search.clone() };
            material.search.iter_mut().for_each(|known| known.max_class = *clearance);
            agree(&mut material.search, &Some(search), "spec.search")?;
        }
        for (index, server) in spec.mcp_servers.iter().enumerate() {
            let known = material.servers.entry(server.name.clone()).or_insert_with(|| server.clone());
            if !same_source(known, server) {
                return Err(format!("spec.mcpServers[{index}]"));
            }
            let (clearance, class) = (server.max_class, server.class.unwrap_or(server.max_class));
            let rule = (rules.servers.entry(server.name.clone())).or_insert(ServerRule {
                clearance,
                class,
                read_only: Vec::new(),
            });
            (rule.clearance, rule.class) = (rule.clearance.min(clearance), rule.class.max(class));
            rule.read_only.push(server.read_only_tools.clone());
        }
        material.webhooks.extend(spec.webhook.clone().map(|webhook| (name.to_owned(), webhook)));
        material.package_signers.extend(spec.packages.trusted_keys.clone());
        Ok(())
    }
}

/// The id of the search engine among [`Rules::hosts`](crate::Rules::hosts).
pub const SEARCH: &str = "search";

fn same_source(one: &McpServer, other: &McpServer) -> bool {
    (&one.url, &one.command, &one.token_secret_ref, &one.env_from_secrets)
        == (&other.url, &other.command, &other.token_secret_ref, &other.env_from_secrets)
        && (&one.program_paths, &one.folders) == (&other.program_paths, &other.folders)
}

/// The skills that every policy with a list has on it, from the same ConfigMap.
pub(crate) fn skills<'a>(specs: impl Iterator<Item = &'a PolicySpec>) -> BTreeMap<String, Skill> {
    let lists: Vec<_> = specs.filter_map(|spec| spec.skills.as_ref()).collect();
    let agreed = |skill: &Skill| {
        let same = |other: &&Skill| (&other.name, other.source()) == (&skill.name, skill.source());
        let all: Vec<_> = lists.iter().map(|list| list.iter().find(same)).collect::<Option<_>>()?;
        let trusted = all.iter().all(|skill| skill.trusted);
        Some((skill.name.clone(), Skill { trusted, ..skill.clone() }))
    };
    lists.first().into_iter().copied().flatten().filter_map(agreed).collect()
}

impl Material {
    /// By id, each policy's most exact rule for `host`, which is in the form that a parsed URL has it.
    /// All of them apply.
    pub fn host_rules(&self, host: &str) -> Vec<(&str, &Host)> {
        let host = host.trim_end_matches('.');
        let mut best = BTreeMap::new();
        for (id, rule) in &self.hosts {
            let Some(exactness) = exactness(&rule.host, host) else { continue };
            let policy = id.rsplit_once('#').map_or(id.as_str(), |(policy, _)| policy);
            let known = best.entry(policy).or_insert((exactness, id.as_str(), rule));
            if exactness > known.0 {
                *known = (exactness, id, rule);
            }
        }
        best.into_values().map(|(_, id, rule)| (id, rule)).collect()
    }
}

fn exactness(pattern: &str, host: &str) -> Option<usize> {
    let canonical = |name: &str| Some(url::Host::parse(name.trim_end_matches('.')).ok()?.to_string());
    match pattern.strip_prefix("*.") {
        _ if pattern == "*" => Some(0),
        Some(parent) => {
            let parent = canonical(parent)?;
            host.strip_suffix(&parent)?.ends_with('.').then_some(parent.len())
        }
        None => (canonical(pattern)? == host).then_some(usize::MAX),
    }
}
