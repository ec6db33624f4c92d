//! The little of a Kubernetes API server that the ledger uses.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post},
};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct ApiServer(Arc<Mutex<Contents>>);

#[derive(Default)]
pub struct Contents {
    /// By token: the user, and the one audience that it is for.
    pub tokens: HashMap<String, (Value, &'static str)>,
    /// `SUBJECT VERB RESOURCE NAMESPACE`, where the subject is a user or a group and `*` is every namespace.
    pub grants: HashSet<String>,
    /// ConfigMaps and Secrets, by name.
    pub objects: HashMap<String, Value>,
    /// How many writes were refused because another had come first.
    pub conflicts: usize,
    pub reviews: usize,
    pub broken: bool,
}

pub const OWN_AUDIENCE: &str = "https://kubernetes.default.svc";

impl ApiServer {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub fn put_config_map(&self, name: &str, data: Value) {
        self.contents()
            .objects
            .insert(name.into(), json!({"metadata": {"name": name, "resourceVersion": "1"}, "data": data}));
    }

    pub fn client(&self) -> kube::Client {
        let router = Router::new()
            .route("/apis/authentication.k8s.io/v1/tokenreviews", post(review_token))
            .route("/apis/authorization.k8s.io/v1/subjectaccessreviews", post(review_access))
            .route("/api/v1/namespaces/{namespace}/{kind}/{name}", get(read).put(replace));
        kube::Client::new(router.with_state(self.clone()), "default")
    }
}

type Reply = Result<Json<Value>, (StatusCode, Json<Value>)>;

fn refuse(code: StatusCode, reason: &str) -> Reply {
    Err((
        code,
        Json(json!({"status": "Failure", "code": code.as_u16(), "reason": reason, "message": reason})),
    ))
}

/// It accepts a token for any audience, as some authenticators do, and says which it was for.
async fn review_token(State(server): State<ApiServer>, Json(mut review): Json<Value>) -> Reply {
    let mut contents = server.contents();
    contents.reviews += 1;
    if contents.broken {
        return refuse(StatusCode::INTERNAL_SERVER_ERROR, "InternalError");
    }
    let for_itself = review["spec"]["audiences"].is_null();
    review["status"] = match contents.tokens.get(review["spec"]["token"].as_str().unwrap()) {
        Some((user, audience)) if !for_itself || *audience == OWN_AUDIENCE => {
            json!({"authenticated": true, "user": user, "audiences": [audience]})
        }
        _ => json!({}),
    };
    Ok(Json(review))
}

async fn review_access(State(server): State<ApiServer>, Json(mut review): Json<Value>) -> Reply {
    let mut contents = server.contents();
    contents.reviews += 1;
    let (spec, asked) = (&review["spec"], &review["spec"]["resourceAttributes"]);
    assert_eq!(asked["group"], "aedile.dev");
    let resource: Vec<_> =
        [&asked["resource"], &asked["subresource"]].into_iter().filter_map(Value::as_str).collect();
    let right = format!("{} {}", asked["verb"].as_str().unwrap(), resource.join("/"));
    let subjects: Vec<_> =
        spec["groups"].as_array().unwrap().iter().chain([&spec["user"]]).filter_map(Value::as_str).collect();
    let allowed = subjects.into_iter().any(|subject| {
        let mut places = asked["namespace"].as_str().into_iter().chain(["*"]);
        places.any(|place| contents.grants.contains(&format!("{subject} {right} {place}")))
    });
    review["status"] = json!({"allowed": allowed});
    Ok(Json(review))
}

async fn read(State(server): State<ApiServer>, Path((_, _, name)): Path<(String, String, String)>) -> Reply {
    let found = server.contents().objects.get(&name).cloned();
    // Lets another writer read the same version.
    tokio::task::yield_now().await;
    found.map_or_else(|| refuse(StatusCode::NOT_FOUND, "NotFound"), |object| Ok(Json(object)))
}

async fn replace(
    State(server): State<ApiServer>,
    Path((_, _, name)): Path<(String, String, String)>,
    Json(mut object): Json<Value>,
) -> Reply {
    let mut contents = server.contents();
    let version = &mut object["metadata"]["resourceVersion"];
    if *version != contents.objects[&name]["metadata"]["resourceVersion"] {
        contents.conflicts += 1;
        return refuse(StatusCode::CONFLICT, "Conflict");
    }
    *version = format!("{}1", version.as_str().unwrap()).into();
    contents.objects.insert(name, object.clone());
    Ok(Json(object))
}
