use std::{fmt::Debug, sync::Arc};

use futures::StreamExt;
use kube::{
    Api, Resource,
    api::ObjectMeta,
    runtime::{
        WatchStreamExt,
        reflector::{self, ObjectRef, Store},
        watcher::{self, Event},
    },
};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, task::JoinSet};

use crate::reconcile::{Trigger, trigger};

/// Every object of one kind, kept current by a watch.
pub struct Cache<K: Resource<DynamicType = ()> + 'static> {
    store: Store<K>,
    changes: watch::Sender<()>,
    edits: watch::Sender<()>,
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync> Cache<K> {
    /// Starts the watch, and returns once it has listed everything. `trim` drops what is not needed.
    pub async fn fill(
        api: Api<K>,
        config: watcher::Config,
        trim: fn(&mut K),
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let (store, mut writer) = reflector::store();
        let (changes, edits) = (watch::Sender::new(()), watch::Sender::new(()));
        let cache = Self { store: store.clone(), changes: changes.clone(), edits: edits.clone() };
        let trim = move |object: &mut K| {
            trim(object);
            trim_metadata(object.meta_mut());
        };
        let mut events = watcher::watcher(api, config).default_backoff().modify(trim).boxed();
        tasks.spawn(async move {
            while let Some(event) = events.next().await {
                let Ok(event) =
                    event.inspect_err(|error| tracing::warn!(kind = %K::kind(&()), %error, "a watch failed"))
                else {
                    continue;
                };
                let edited = match &event {
                    Event::Apply(new) => {
                        store.get(&ObjectRef::from_obj(new)).is_none_or(|old| is_edit(old.meta(), new.meta()))
                    }
                    Event::Delete(_) | Event::InitDone => true,
                    Event::Init | Event::InitApply(_) => false,
                };
                writer.apply_watcher_event(&event);
                changes.send_replace(());
                edits.send_if_modified(|()| edited);
            }
        });
        // This fails only if the task has ended, which its owner will see.
        let _ = cache.store.wait_until_ready().await;
        cache
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.store.state()
    }

    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Arc<K>> {
        let mut key = ObjectRef::new(name);
        key.namespace = namespace.map(str::to_owned);
        self.store.get(&key)
    }

    pub fn changes(&self) -> Trigger {
        trigger(&self.changes)
    }

    /// Only objects that come, go, or change in spec, labels or annotations.
    pub fn edits(&self) -> Trigger {
        trigger(&self.edits)
    }
}

/// These two would each double the size of an object.
fn trim_metadata(metadata: &mut ObjectMeta) {
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

fn is_edit(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    old.uid != new.uid
        || old.generation != new.generation
        || old.labels != new.labels
        || old.annotations != new.annotations
}
