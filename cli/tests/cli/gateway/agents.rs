//! Exposed agents and workflows, as a model and over MCP.

use std::time::Duration;

use aedile_stub::Reply;
use serde_json::{Value, json};

use super::{Answer, CHAT, MESSAGES, Served, asking, eventually};
use crate::desk::{CONTRACT, Desk, object};

async fn desk() -> Desk {
    let mut desk = Desk::new().await;
    let helper = json!({
        "description": "Helps.",
        "mission": "Help.",
        "exposed": true,
        "tools": ["file_read", "file_write"],
        "folders": [{"name": "contracts"}, {"name": "notices", "write": true}],
    });
    desk.more.push(object("Agent", "helper", helper));
    desk
}

#[tokio::test]
async fn an_agent_answers_as_a_model_unless_its_answer_is_above_what_an_app_may_have() {
    let desk = desk().await;
    let served = desk.serve().await;
    desk.outside.answer(|request| Reply::say(format!("<{}>", request.user_text())));
    let to = |agent: &str, stream| asking("Hi", json!({"model": format!("agent/{agent}"), "stream": stream}));
    for (path, stream) in [(CHAT, true), (CHAT, false), (MESSAGES, true), (MESSAGES, false)] {
        assert_eq!(served.call(path, &to("helper", stream)).await.is(200).said(), "<Hi>");
    }
    let turns = json!([{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}, {"role": "user", "content": "C"}]);
    let talk = served.call(CHAT, &json!({"model": "agent/helper", "messages": turns})).await;
    assert_eq!(talk.said(), "<user: A\n\nassistant: B\n\nuser: C>");
    assert!(Answer::to(served.get("/v1/models")).await.text.contains("agent/helper"));
    assert!(!served.call(CHAT, &to("reviewer", false)).await.is(404).text.contains("helper"));

    desk.script_a_review();
    let withheld = served.call(CHAT, &to("helper", true)).await.is(403);
    assert!(withheld.text.contains(withheld.header("x-aedile-run")) && desk.inside.saw(CONTRACT));
    assert!(!withheld.text.contains("4,200"));
}

#[tokio::test]
async fn a_run_that_parks_answers_with_its_id_and_one_whose_caller_goes_is_cancelled() {
    let desk = desk().await;
    let served = desk.serve().await;
    let body = asking("Hi", json!({"model": "agent/helper"}));
    desk.outside.queue([Reply::call("file_write", json!({"path": "/notices/a.txt", "content": "A"}))]);
    let ask = || Answer::to(served.post(CHAT, &body).header("idempotency-key", "ticket-1"));
    let parked = ask().await.is(202);
    let run = parked.header("x-aedile-run");
    assert!(parked.said().contains(run) && parked.header("x-aedile-phase") == "Waiting");
    served.call(&format!("/api/v1/runs/{run}/answer"), &json!({"answer": "approve"})).await.is(200);
    let finished = ask().await.is(200);
    assert_eq!((finished.header("x-aedile-run"), finished.said().as_str()), (run, "ok"));

    desk.outside.queue([Reply::hang()]);
    let waiting = tokio::spawn(served.post(CHAT, &body).send());
    desk.outside.wait_for_calls(3).await;
    waiting.abort();
    eventually(async || Answer::to(served.get("/api/v1/runs")).await.json()[0]["phase"] == "Cancelled").await;
    desk.outside.wait_until_idle().await;
}

#[tokio::test]
async fn an_app_that_hangs_up_while_its_run_is_being_accepted_leaves_none_running() {
    let desk = desk().await;
    desk.outside.answer(|_| Reply::hang());
    let served = desk.serve().await;
    let database = desk.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let impatient = served
        .post(CHAT, &asking("Hi", json!({"model": "agent/helper"})))
        .timeout(Duration::from_millis(500));
    assert!(impatient.send().await.unwrap_err().is_timeout());
    database.execute_batch("COMMIT").unwrap();

    // This write queues behind the app's.
    served.call("/api/v1/namespaces/default/keys", &json!({"name": "later"})).await.is(200);
    eventually(async || {
        let runs = Answer::to(served.get("/api/v1/runs")).await.json();
        runs.as_array().unwrap().iter().all(|run| run["phase"] == "Cancelled")
    })
    .await;
}

async fn rpc(served: &Served, method: &str, params: Value) -> Value {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let request = served.post("/mcp", &message).header("accept", "application/json, text/event-stream");
    Answer::to(request).await.is(200).events().pop().unwrap()
}

#[tokio::test]
async fn mcp_offers_what_is_exposed_and_nothing_else() {
    let mut desk = desk().await;
    let inputs = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}});
    let steps = json!([{"name": "ask", "agent": "reviewer", "message": "Greet ${inputs.name}"}]);
    desk.more.push(object(
        "Workflow",
        "greet",
        json!({"exposed": true, "inputs": inputs, "steps": steps, "output": "${steps.ask.output}"}),
    ));
    desk.outside.answer(|request| Reply::say(format!("<{}>", request.user_text())));
    let served = desk.serve().await;

    let tools = rpc(&served, "tools/list", json!({})).await["result"]["tools"].clone();
    assert_eq!(
        [0, 1, 2, 3].map(|at| tools[at]["name"].as_str()),
        [Some("helper"), Some("workflow__greet"), Some("run_outcome"), None]
    );
    assert_eq!((&tools[0]["description"], &tools[1]["inputSchema"]), (&json!("Helps."), &inputs));
    let call = async |name: &str, arguments: Value| {
        rpc(&served, "tools/call", json!({"name": name, "arguments": arguments})).await
    };
    assert_eq!(call("helper", json!({"message": "Hi"})).await["result"]["content"][0]["text"], "<Hi>");
    assert_eq!(
        call("workflow__greet", json!({"name": "Ada"})).await["result"]["content"][0]["text"],
        "<Greet Ada>"
    );
    assert_eq!(call("workflow__greet", json!({})).await["result"]["isError"], true);
    assert!(call("reviewer", json!({"message": "Hi"})).await["error"].is_object());

    desk.script_a_review();
    let withheld = call("helper", json!({"message": "Fee?"})).await;
    let again = call("run_outcome", json!({"run": desk.latest_run().await})).await;
    assert!(
        withheld["result"]["isError"] == true && withheld == again && !again.to_string().contains("4,200"),
        "{again}"
    );
    let from_a_page = served.post("/mcp", &json!({})).header("origin", "https://page.example");
    Answer::to(from_a_page).await.is(403);
}
