//! Rules that are valid but can never do what their author meant.

use std::{collections::BTreeSet, slice};

use aedile_crds::{Class, OnUnavailable, PolicySpec};
use aedile_policies::{Rules, catalog::BUILT_IN_TOOLS, names_tool};

use crate::manifests::{Document, Identity, Kind, Manifests, Problem, suggest};

pub fn run(manifests: &Manifests) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (name, spec) in manifests.policies() {
        let compiled = &manifests.compiled;
        let namespaces = compiled.selected[name].iter().filter_map(|namespace| {
            Some((
                namespace.as_str(),
                &compiled.catalog.namespaces.get(namespace)?.policy.as_ref().ok()?.rules,
            ))
        });
        let mut lint = Lint {
            manifests,
            document: manifests.document(&Identity::new(Kind::Policy, name)),
            spec,
            namespaces: namespaces.collect(),
            warnings: &mut warnings,
        };
        lint.selector();
        lint.classification();
        lint.placement();
        lint.tools();
    }
    warnings
}

struct Lint<'a> {
    manifests: &'a Manifests,
    document: &'a Document,
    spec: &'a PolicySpec,
    /// Those that the policy selects, each with all its policies combined.
    namespaces: Vec<(&'a str, &'a Rules)>,
    warnings: &'a mut Vec<Problem>,
}

impl Lint<'_> {
    fn warn(&mut self, path: &str, message: impl Into<String>) {
        self.warnings.push(self.document.problem(path, message));
    }

    fn selector(&mut self) {
        // Manifests without a Namespace say nothing of which ones the cluster has.
        if self.namespaces.is_empty() && self.manifests.documents(Kind::Namespace).next().is_some() {
            self.warn("spec.namespaceSelector", "selects none of the Namespaces in these manifests");
        }
    }

    fn classification(&mut self) {
        for (index, rule) in self.spec.classification.rules.iter().enumerate() {
            let path = format!("spec.classification.rules[{index}]");
            if rule.class == Class::Public && !rule.sealed {
                self.warn(
                    &format!("{path}.class"),
                    "a rule only raises a class, so a public one does nothing",
                );
            }
            for (index, glob) in rule.paths.iter().enumerate() {
                self.glob(&format!("{path}.paths[{index}]"), glob);
            }
        }
    }

    fn glob(&mut self, path: &str, glob: &str) {
        let Some(folder) = glob.strip_prefix('/').and_then(|rest| rest.split('/').next()) else { return };
        let combined = self.namespaces.iter().flat_map(|(_, rules)| rules.folders.keys());
        let known: BTreeSet<_> =
            self.spec.folders.iter().map(|folder| &folder.name).chain(combined).map(String::as_str).collect();
        let is_pattern = folder.is_empty() || folder.contains(['*', '?', '[', '{']);
        if !is_pattern && !known.contains(folder.to_lowercase().as_str()) {
            let advice = if known.is_empty() {
                "there is no folder".into()
            } else {
                suggest(folder, &Vec::from_iter(known))
            };
            self.warn(path, format!("cannot match, as a path starts with a folder's name; {advice}"));
        }
    }

    fn placement(&mut self) {
        for (index, rule) in self.spec.placement.iter().enumerate() {
            let (path, class) = (format!("spec.placement[{index}]"), rule.class);
            for (index, name) in rule.allow.iter().enumerate() {
                if let Some(substrate) = self.manifests.resources.substrates.get(name)
                    && substrate.max_class < class
                {
                    let message = format!(
                        "Substrate \"{name}\" is cleared up to {}, so it never gets {class} material",
                        substrate.max_class
                    );
                    self.warn(&format!("{path}.allow[{index}]"), message);
                }
            }
            for (namespace, rules) in self.namespaces.clone() {
                let mut warn = |field, what: &str| {
                    self.warn(&format!("{path}.{field}"), format!("in namespace \"{namespace}\", {what}"))
                };
                let combined = &rules.placement[&class];
                if combined.allow.is_empty() && !rule.allow.is_empty() {
                    warn("allow", "the policies allow no substrate in common for this class");
                }
                match rule.on_unavailable {
                    Some(chosen) if chosen != OnUnavailable::Hold && chosen != combined.on_unavailable => {
                        warn(
                            "onUnavailable",
                            "another policy's rule for this class does not agree, so steps hold",
                        );
                    }
                    Some(OnUnavailable::Redact) if rules.default_class >= class => {
                        warn(
                            "onUnavailable",
                            "redaction cannot help: it never goes below classification.default",
                        );
                    }
                    _ => {}
                }
            }
        }
    }

    fn tools(&mut self) {
        let tools = &self.spec.tools;
        for (field, patterns) in [("allow", tools.allow.as_deref().unwrap_or_default()), ("ask", &tools.ask)]
        {
            for (index, pattern) in patterns.iter().enumerate() {
                self.tool(&format!("spec.tools.{field}[{index}]"), pattern);
            }
        }
        for (index, rule) in tools.deny.iter().enumerate() {
            self.tool(&format!("spec.tools.deny[{index}].tool"), &rule.tool);
            if let Some(glob) = &rule.argument {
                self.glob(&format!("spec.tools.deny[{index}].argument"), glob);
            }
        }
    }

    fn tool(&mut self, path: &str, pattern: &String) {
        // Servers, agents and packages name their own tools.
        if !pattern.contains("__")
            && !BUILT_IN_TOOLS.iter().any(|tool| names_tool(slice::from_ref(pattern), tool))
        {
            self.warn(path, format!("matches no tool; {}", suggest(pattern, &BUILT_IN_TOOLS)));
        }
    }
}
