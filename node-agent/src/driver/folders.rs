//! Where an agent's folders are on this node.

use std::path::Path;

use aedile_crds::AgentSpec;
use aedile_gate::{Ending, Halt};
use aedile_ledger::Reason;
use aedile_policies::EffectivePolicy;
use aedile_tools::{Folders, Grant};

use crate::Site;

/// Where a pod has its pool's folders.
const MOUNTS: &str = "/folders";

/// The agent's folders, as the policy in force has them.
pub(crate) fn folders(
    site: &Site,
    namespace: &str,
    agent: &AgentSpec,
    policy: &EffectivePolicy,
) -> Result<Folders, Halt> {
    let grants = agent.folders.iter().map(|grant| {
        let name = &grant.name;
        let absent = || {
            let why = format!("no Policy of namespace \"{namespace}\" has a folder \"{name}\" here");
            Halt::End(Ending::held(Reason::FolderUnavailable).because(why))
        };
        let (rule, mount) =
            policy.rules.folders.get(name).zip(policy.material.mounts.get(name)).ok_or_else(absent)?;
        let root = match site {
            Site::Pod { .. } => Path::new(MOUNTS).join(name),
            Site::Embedded { .. } => {
                let volume = mount.volume.host_path.as_ref().ok_or_else(absent)?;
                Path::new(&volume.path).join(mount.sub_path.as_deref().unwrap_or_default())
            }
        };
        Ok(Grant { name: name.clone(), root, sub_path: grant.sub_path.clone(), class: rule.class })
    });
    grants.collect::<Result<Vec<_>, _>>().map(Folders::new)
}
