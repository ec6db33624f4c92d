//! Every route of the OpenAPI document, called by one who may, by an outsider and by a stranger.

use aedile_ledger::{
    RunId, SecretKey, UserApi,
    api::{AppApi, Health, Heartbeat, RunObject, Submission},
};
use aedile_ledger_http::server::openapi;
use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::{Value, json};

use crate::release::{Http, Release, submission};

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");
const RIGHTS: [&str; 10] = [
    "create runs",
    "get runs",
    "list runs",
    "update runs",
    "update runs/approval",
    "get runs/log",
    "delete runs/log",
    "create runs/keys",
    "list runs/keys",
    "delete runs/keys",
];

#[test]
fn the_document_in_docs_is_the_generated_one() {
    let generated = format!("{:#}\n", openapi());
    if std::env::var_os("AEDILE_REGENERATE").is_some() {
        std::fs::write(KEPT, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(KEPT).unwrap() == generated, "run this test with AEDILE_REGENERATE=1");
}

/// A release with something of everything in the namespace `cases` of the organisation `legal`.
struct Scene {
    release: Release,
    finished: RunId,
    pending: RunId,
    /// By the user `ada`.
    own: RunId,
    policy: String,
}

impl Scene {
    async fn new() -> Self {
        let release = Release::start().await;
        let finished = release.finished_run("cases").await;
        let object = Some(RunObject { name: "review".into(), uid: "1".into() });
        let pending =
            release.operator().submit(Submission { object, ..submission("cases") }).await.unwrap().run;
        let health =
            [("local".into(), Health::Ready), ("far".into(), Health::Down { reason: "Timeout".into() })];
        let node = release.node(&SecretKey::generate()).await.ledger;
        node.heartbeat(Heartbeat { health: health.into(), ..Heartbeat::default() }).await.unwrap();
        let policy = release.ledger.in_force("cases").await.unwrap().leaf.to_string();
        let own =
            release.ledger.submit(Submission { by: "ada".into(), ..submission("cases") }).await.unwrap().run;
        release.ledger.create_key("cases", "tickets", "ada").await.unwrap();
        Self { release, finished, pending, own, policy }
    }

    fn user(&self, name: &str, place: &str) -> Http {
        self.release
            .http(name, &RIGHTS.map(|right| format!("{right} {place}")).each_ref().map(String::as_str))
    }

    async fn call(&self, user: &Http, Route { id, method, path, .. }: &Route) -> Response {
        let run = match id.as_str() {
            "resumeRun" => self.pending,
            "getOutcome" | "withdrawRun" => self.own,
            _ => self.finished,
        }
        .to_string();
        let values = [
            ("{namespace}", "cases"),
            ("{name}", "tickets"),
            ("{agent}", "reader"),
            ("{space}", "reader"),
            ("{org}", "legal"),
            ("{run}", &run),
            ("{digest}", &self.policy),
        ];
        let path = values.iter().fold(path.clone(), |path, (name, value)| path.replace(name, value));
        let call = user.call(method, &path);
        let call = match id.as_str() {
            "startRun" => call.json(&json!({"agent": "reader", "message": "Hello"})),
            "createKey" => call.json(&json!({"name": "wiki"})),
            "revokeConsent" => call.json(&json!({"agent": "reader", "family": "write"})),
            "postMail" => call.json(&json!({"text": "Hello"})),
            "forgetNote" => call.json(&json!({"key": "fee"})),
            "answerRun" => call.json(&json!({"answer": "done"})),
            "getRun" | "tellRun" | "listRunEntries" | "followRun" => call.query(&[("payloads", true)]),
            "listRuns" => call.query(&[("namespace", "cases")]),
            "proveInclusion" => call.query(&[("position", 0), ("size", 3)]),
            "proveConsistency" => call.query(&[("old", 1), ("new", 3)]),
            _ => call,
        };
        call.send().await.unwrap()
    }
}

struct Route {
    id: String,
    method: String,
    path: String,
    responses: Value,
}

/// Erasure comes after all that reads payloads, and recovery last.
fn routes() -> Vec<Route> {
    let mut routes = Vec::new();
    for (path, methods) in openapi()["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (id, responses) =
                (operation["operationId"].as_str().unwrap(), operation["responses"].clone());
            routes.push(Route { id: id.into(), method: method.clone(), path: path.clone(), responses });
        }
    }
    routes.sort_by_key(|route| (route.id == "recoverLog", route.id == "eraseRun"));
    routes
}

/// JSON Schema as far as the document uses it, except that a field which is not described is an error.
fn fits(value: &Value, schema: &Value, document: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return schema == true };
    let each = |list: &Value| list.as_array().cloned().unwrap_or_else(|| vec![list.clone()]);
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let mut fields = value.as_object().into_iter().flatten();
    keywords.iter().all(|(keyword, rule)| match keyword.as_str() {
        "$ref" => fits(value, document.pointer(&rule.as_str().unwrap()[1..]).unwrap(), document),
        "type" => each(rule).contains(&kind.into()),
        "enum" | "const" => each(rule).contains(value),
        "anyOf" | "oneOf" => each(rule).iter().any(|choice| fits(value, choice, document)),
        "required" => each(rule).iter().all(|name| value.get(name.as_str().unwrap()).is_some()),
        "items" => each(value).iter().all(|item| fits(item, rule, document)),
        "properties" | "additionalProperties" => fields.all(|(name, field)| {
            fits(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]), document)
        }),
        "description" | "format" | "minimum" => true,
        other => panic!("this test does not know the keyword {other}"),
    })
}

#[tokio::test]
async fn every_route_answers_as_the_document_says() {
    let (mut scene, document) = (Scene::new().await, openapi());
    for route in routes() {
        if route.id == "recoverLog" {
            scene.release.lose_a_run().await;
        }
        let response = scene.call(&scene.user("ada", "*"), &route).await;
        let (status, described) = match route.id.as_str() {
            // No run is Waiting, which shows what a refusal looks like.
            "answerRun" => (409, &document["components"]["responses"]["Refusal"]),
            _ => (200, &route.responses["200"]),
        };
        assert_eq!(response.status(), status, "{}", route.id);
        let media_type = response.headers()[CONTENT_TYPE].to_str().unwrap().to_owned();
        let text = response.text().await.unwrap();
        let body = if media_type == "application/json" { text.parse().unwrap() } else { Value::from(text) };
        assert!(fits(&body, &described["content"][media_type]["schema"], &document), "{}: {body}", route.id);
        assert!(route.id != "getOpenApi" || body == document);
    }
}

#[tokio::test]
async fn no_route_tells_an_outsider_or_a_stranger_anything() {
    let scene = Scene::new().await;
    let before = scene.release.ledger.checkpoint("legal").await.unwrap();
    let (outsider, colleague) = (scene.user("eve", "sales"), scene.user("bob", "tenders"));
    let mut stranger = scene.user("ada", "*");
    stranger.token = "made-up".into();
    for route in routes() {
        assert_eq!(scene.call(&stranger, &route).await.status(), 401, "{}", route.id);
        for user in [&outsider, &colleague] {
            let response = scene.call(user, &route).await;
            let status = match route.id.as_str() {
                "getKey" | "getMe" | "getOpenApi" | "listOrganisations" => 200,
                _ if route.path.contains("{run}") || route.path.contains("{digest}") => 404,
                _ => 403,
            };
            assert_eq!(response.status(), status, "{}", route.id);
            let text = response.text().await.unwrap();
            assert!(status == 403 || !(text.contains("cases") || text.contains("legal")), "{text}");
        }
    }
    assert_eq!(scene.release.ledger.checkpoint("legal").await.unwrap(), before);
}

#[tokio::test]
async fn a_misspelt_filter_is_refused() {
    let release = Release::start().await;
    let user = release.http("ada", &["list runs *"]);
    for path in ["/runs?phaze=Held", "/runs?phase=Stuck", "/organisations/legal/entries?kynd=tool"] {
        assert_eq!(user.call("get", path).send().await.unwrap().status(), 400, "{path}");
    }
}
