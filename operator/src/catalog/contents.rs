//! The skills and packages that labelled ConfigMaps hold.

use std::sync::Arc;

use aedile_policies::catalog::config_maps::{CONTENTS_LABEL, ConfigMaps, Files, PACKAGE, SKILL};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

pub(super) fn sort(labelled: &[Arc<ConfigMap>], release: &str) -> ConfigMaps {
    let mut sorted = ConfigMaps::default();
    for map in labelled {
        let (namespace, name) = (map.namespace().unwrap_or_default(), map.name_any());
        match map.labels().get(CONTENTS_LABEL).map(String::as_str) {
            Some(SKILL) if namespace == release => drop(sorted.skills.insert(name, files(map))),
            Some(PACKAGE) => drop(sorted.packages.insert((namespace, name), files(map))),
            _ => {}
        }
    }
    sorted
}

fn files(map: &ConfigMap) -> Files {
    let text = map.data.iter().flatten().map(|(key, text)| (key, text.as_bytes()));
    let binary = map.binary_data.iter().flatten().map(|(key, bytes)| (key, bytes.0.as_slice()));
    binary.chain(text).map(|(key, bytes)| (key.clone(), bytes.to_vec().into())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_team_can_supply_a_package_but_not_a_skill() {
        let map = |namespace: &str, name: &str, contents: &str| {
            let metadata =
                json!({"namespace": namespace, "name": name, "labels": {CONTENTS_LABEL: contents}});
            let map = json!({"metadata": metadata, "data": {"a": namespace}, "binaryData": {"b": "/wA="}});
            Arc::new(serde_json::from_value::<ConfigMap>(map).unwrap())
        };
        let maps = [map("aedile", "tone", SKILL), map("legal", "tone", SKILL), map("legal", "fees", PACKAGE)];
        let sorted = sort(&maps, "aedile");
        assert_eq!(sorted.skill("tone").unwrap()["a"], "aedile");
        assert_eq!(sorted.package("legal", "fees").unwrap()["b"], [0xff, 0][..]);
        assert!(sorted.package("sales", "fees").unwrap_err().contains("aedile.dev/contents=package"));
    }
}
