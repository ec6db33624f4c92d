//! Following a run as server-sent events.

use aedile_ledger::RunId;
use futures::{Stream, StreamExt};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::SseStream;

use crate::release::{ANSWER, Http, Release, submission};

fn follow(user: &Http, run: RunId) -> RequestBuilder {
    user.call("get", &format!("/runs/{run}/events"))
}

/// Each as `entry ID`, `run PHASE` or `refusal`, with its data.
fn events(response: Response) -> impl Stream<Item = (String, Value)> + Unpin {
    assert_eq!(response.status(), 200);
    let events = SseStream::from_bytes_stream(response.bytes_stream()).map(Result::unwrap);
    Box::pin(events.filter_map(async |event| {
        let data: Value = event.data?.parse().unwrap();
        let words = [event.event, event.id, data["phase"].as_str().map(str::to_owned)];
        Some((words.into_iter().flatten().collect::<Vec<_>>().join(" "), data))
    }))
}

async fn names(events: impl Stream<Item = (String, Value)>) -> Vec<String> {
    events.map(|(name, _)| name).collect().await
}

#[tokio::test]
async fn a_stream_that_a_restart_cut_goes_on_with_no_gap_or_repeat() {
    let mut release = Release::start().await;
    let run = release.operator().submit(submission("cases")).await.unwrap().run;
    let user = release.http("ada", &["get runs cases"]);
    let mut first = events(follow(&user, run).send().await.unwrap());
    assert_eq!(names(first.by_ref().take(2)).await, ["entry 0", "run Pending"]);
    release.stop_serving().await;
    assert_eq!(first.next().await, None);

    release.serve().await;
    let user = release.http("ada", &[]);
    let after = async |last| follow(&user, run).header("Last-Event-ID", last).send().await.unwrap();
    let mut second = events(after("0").await);
    assert_eq!(names(second.by_ref().take(1)).await, ["run Pending"]);
    release.finish("cases", run).await;
    let mut rest = names(second).await;
    rest.retain(|name| name != "run Running");
    assert_eq!(rest, ["entry 1", "entry 2", "entry 3", "run Succeeded"]);

    assert_eq!(after("3").await.status(), 204);
    for unknown in ["4", "4294967295", "x"] {
        assert_eq!(after(unknown).await.status(), 400);
    }
}

#[tokio::test]
async fn material_comes_only_with_its_right() {
    let release = Release::start().await;
    let run = release.finished_run("cases").await;
    let (reader, auditor) =
        (release.http("ada", &["get runs/log cases"]), release.http("bob", &["get runs cases"]));
    let with_payloads = async |user| follow(user, run).query(&[("payloads", true)]).send().await.unwrap();

    let all: Vec<_> = events(with_payloads(&reader).await).collect().await;
    assert_eq!(all[2].1["payload"]["json"]["text"], ANSWER);
    assert_eq!(all[4].1["answer"], ANSWER);
    assert_eq!(with_payloads(&auditor).await.status(), 403);
    let bare = follow(&auditor, run).send().await.unwrap().text().await.unwrap();
    assert!(bare.contains("Succeeded") && !bare.contains(" fee"), "{bare}");
}
