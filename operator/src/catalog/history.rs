//! What must be remembered of each Policy name, whatever happens to the object or to the operator.

use std::collections::BTreeMap;

use aedile_crds::LabelSelector;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Error;

const NAME: &str = "aedile-policy-history";

pub type History = BTreeMap<String, Memory>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// The time of the newest trusted signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_at: Option<Timestamp>,
    /// The selector of the last valid version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

/// The history as a ConfigMap holds it, with one key for each name.
pub struct Stored {
    pub history: History,
    config_maps: Api<ConfigMap>,
    metadata: Option<ObjectMeta>,
}

impl Stored {
    pub async fn load(client: &Client, namespace: &str) -> Result<Self, Error> {
        let config_maps = Api::<ConfigMap>::namespaced(client.clone(), namespace);
        let (metadata, data) = config_maps.get_opt(NAME).await?.map(|map| (map.metadata, map.data)).unzip();
        let read = |(name, text): (String, String)| match serde_json::from_str(&text) {
            Ok(memory) => Ok((name, memory)),
            Err(_) => Err(Error::History(name)),
        };
        let history = data.flatten().into_iter().flatten().map(read).collect::<Result<_, _>>()?;
        Ok(Self { history, config_maps, metadata })
    }

    /// Fails if anyone has written since `load`.
    pub async fn save(self, history: &History) -> Result<(), Error> {
        if *history == self.history {
            return Ok(());
        }
        let data =
            Some(history.iter().map(|(name, memory)| (name.clone(), json!(memory).to_string())).collect());
        let mut map = ConfigMap { data, ..ConfigMap::default() };
        if let Some(metadata) = self.metadata {
            map.metadata = metadata;
            self.config_maps.replace(NAME, &PostParams::default(), &map).await?;
        } else {
            map.metadata.name = Some(NAME.to_owned());
            self.config_maps.create(&PostParams::default(), &map).await?;
        }
        Ok(())
    }
}
