//! The policies of one namespace, combined to the strictest.

use std::collections::{BTreeMap, btree_map::Entry};

use aedile_crds::{Capability, Class, OnUnavailable, PolicySpec, Runtime, SubstrateSpec, TimeSpan};
use serde::{Deserialize, Serialize};

use crate::{Caps, FolderRule, Limits, Material, Mount, PlacementRule, Rules, SubstrateFacts, ToolRules};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EffectivePolicy {
    pub rules: Rules,
    pub material: Material,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("another policy on the same namespace gives {field} a different value; make them agree, or keep one")]
pub struct Conflict {
    /// The later of the two policies, by name.
    pub policy: String,
    pub field: String,
}

/// Combines valid policies, given with their names and in the order of those.
pub fn combine(
    policies: &[(&str, &PolicySpec)],
    substrates: &BTreeMap<String, SubstrateSpec>,
) -> Result<EffectivePolicy, Conflict> {
    let specs = || policies.iter().map(|(_, spec)| *spec);
    let unstated = Rules::default();
    let placement: BTreeMap<_, _> =
        Class::ALL.into_iter().filter_map(|class| Some((class, placement_rule(specs(), class)?))).collect();
    let allowed = placement.values().flat_map(|rule| &rule.allow);
    let rules = Rules {
        policies: policies.iter().map(|(name, _)| (*name).to_owned()).collect(),
        default_class: specs()
            .filter_map(|spec| spec.classification.default)
            .max()
            .unwrap_or(unstated.default_class),
        substrates: allowed.filter_map(|name| Some((name.clone(), facts(substrates.get(name)?)))).collect(),
        placement,
        tools: ToolRules {
            allow: specs().filter_map(|spec| spec.tools.allow.clone()).collect(),
            ask: specs().flat_map(|spec| spec.tools.ask.clone()).collect(),
            ask_timeout_ms: specs().filter_map(|spec| spec.tools.ask_timeout).map(milliseconds).min(),
        },
        limits: limits(specs().map(|spec| &spec.limits)),
        exposed_max_class: specs()
            .filter_map(|spec| spec.exposed_max_class)
            .min()
            .unwrap_or(unstated.exposed_max_class),
        retention_ms: specs().filter_map(|spec| spec.retention).map(milliseconds).min(),
        status_max_class: specs()
            .filter_map(|spec| spec.status_max_class)
            .min()
            .unwrap_or(unstated.status_max_class),
        ..unstated
    };

    let material = Material {
        commands: specs().filter_map(|spec| spec.tools.commands.clone()).collect(),
        skills: crate::reach::skills(specs()),
        ..Material::default()
    };
    let mut effective = EffectivePolicy { rules, material };
    for (name, spec) in policies {
        effective.add_up(name, spec).map_err(|field| Conflict { policy: (*name).to_owned(), field })?;
    }
    Ok(effective)
}

fn limits<'a>(stated: impl Iterator<Item = &'a aedile_crds::Limits> + Clone) -> Limits {
    let each = || stated.clone();
    let Caps { steps, tool_calls, wall_clock_ms, tokens } =
        each().map(|limits| limits.budget.into()).fold(Caps::default(), Caps::within);
    Limits {
        steps,
        tool_calls,
        wall_clock_ms,
        tokens,
        workflow: each().map(|limits| limits.workflow_budget.into()).fold(Caps::default(), Caps::within),
        max_autonomy: each().filter_map(|limits| limits.max_autonomy).min(),
        concurrent_runs: each().filter_map(|limits| limits.concurrent_runs).min(),
        tokens_per_day: each().filter_map(|limits| limits.tokens_per_day).min(),
        cost_per_day: each().filter_map(|limits| limits.cost_per_day).map(millionths).min(),
        requests_per_minute: each().filter_map(|limits| limits.requests_per_minute).min(),
    }
}

impl EffectivePolicy {
    /// Adds what accumulates. The error is the field that has two sources.
    fn add_up(&mut self, name: &str, spec: &PolicySpec) -> Result<(), String> {
        self.add_reach(name, spec)?;
        let Self { rules, material } = self;
        for (index, rule) in spec.classification.rules.iter().enumerate() {
            material.classification.insert(format!("{name}#{index}"), rule.clone());
        }
        for (index, rule) in spec.tools.deny.iter().enumerate() {
            material.deny.insert(format!("{name}#deny-{index}"), rule.clone());
        }
        if let Some(analyzer) = &spec.classification.analyzer {
            rules.analyzers.insert(name.to_owned(), analyzer.max_class);
            material.analyzers.insert(name.to_owned(), analyzer.clone());
        }
        for (index, folder) in spec.folders.iter().enumerate() {
            let (class, writable) = (folder.class, folder.writable);
            let mount = (material.mounts.entry(folder.name.clone())).or_insert_with(|| Mount {
                volume: folder.volume.clone(),
                sub_path: folder.sub_path.clone(),
                writable,
            });
            if (&mount.volume, &mount.sub_path) != (&folder.volume, &folder.sub_path) {
                return Err(format!("spec.folders[{index}].volume"));
            }
            mount.writable &= writable;
            let rule = rules.folders.entry(folder.name.clone()).or_insert(FolderRule {
                class,
                clearance: class,
                writable,
            });
            *rule = FolderRule {
                class: rule.class.max(class),
                clearance: rule.clearance.min(class),
                writable: mount.writable,
            };
        }
        spec.runtime.as_ref().map_or(Ok(()), |runtime| add_runtime(&mut material.runtime, runtime))
    }
}

fn add_runtime(sum: &mut Runtime, runtime: &Runtime) -> Result<(), String> {
    for (label, value) in &runtime.node_selector {
        match sum.node_selector.entry(label.clone()) {
            Entry::Occupied(known) if known.get() != value => return Err("spec.runtime.nodeSelector".into()),
            entry => drop(entry.or_insert_with(|| value.clone())),
        }
    }
    append_new(&mut sum.supplemental_groups, &runtime.supplemental_groups);
    append_new(&mut sum.tolerations, &runtime.tolerations);
    agree(&mut sum.image, &runtime.image, "spec.runtime.image")?;
    agree(&mut sum.resources, &runtime.resources, "spec.runtime.resources")
}

pub(crate) fn agree<T: Clone + PartialEq>(
    sum: &mut Option<T>,
    value: &Option<T>,
    field: &str,
) -> Result<(), String> {
    match value {
        Some(value) if sum.get_or_insert_with(|| value.clone()) != value => Err(field.to_owned()),
        _ => Ok(()),
    }
}

fn append_new<T: Clone + PartialEq>(list: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

fn placement_rule<'a>(specs: impl Iterator<Item = &'a PolicySpec>, class: Class) -> Option<PlacementRule> {
    let stated: Vec<_> = specs.flat_map(|spec| &spec.placement).filter(|rule| rule.class == class).collect();
    let (mut allow, mut prefer) = (Vec::new(), Vec::new());
    append_new(&mut allow, &stated.first()?.allow);
    for rule in &stated {
        allow.retain(|name| rule.allow.contains(name));
        append_new(&mut prefer, &rule.prefer);
    }
    // Waiting sends nothing, so silence does not forbid it. Redacting and briefing send something,
    // so every rule must opt in.
    let chosen = stated.iter().find_map(|rule| rule.on_unavailable).unwrap_or_default();
    let silence = if chosen == OnUnavailable::Queue { chosen } else { OnUnavailable::Hold };
    let agreed = stated.iter().all(|rule| rule.on_unavailable.unwrap_or(silence) == chosen);
    let on_unavailable = if agreed { chosen } else { OnUnavailable::Hold };
    let brief_class = stated.iter().filter_map(|rule| rule.brief_class).max().filter(|_| agreed);
    Some(PlacementRule { allow, prefer, on_unavailable, brief_class })
}

fn millionths(amount: f64) -> u64 {
    (amount * 1e6).round() as u64
}

pub(crate) fn milliseconds(span: TimeSpan) -> u64 {
    span.0.as_millis().try_into().unwrap_or(u64::MAX)
}

fn facts(spec: &SubstrateSpec) -> SubstrateFacts {
    let cost = spec.cost.as_ref().map_or(0.0, |cost| cost.input_per_million + cost.output_per_million);
    SubstrateFacts {
        jurisdiction: spec.jurisdiction.clone(),
        max_class: spec.max_class,
        tools: spec.supports(Capability::Tools),
        only_embeddings: !spec.chats(),
        context_window: spec.context_window.map(u64::from),
        quality: spec.quality.map_or(0, u64::from),
        cost: millionths(cost),
        input_cost: spec.cost.as_ref().map_or(0, |cost| millionths(cost.input_per_million)),
    }
}
