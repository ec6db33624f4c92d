//! A Policy takes effect when it says so, and one that cannot be trusted holds its runs.

use std::{
    fs, slice,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use aedile_e2e::{Call, Log, Team, binary, exit, in_time, manifest, object};
use aedile_stub::{Reply, Request};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{aedile, ask, kubectl, log_of, until_phase, until_ready, until_unready},
};

const RUNS: usize = 12;
const SUPERSEDED: &str = "before one that was in force";

#[tokio::test]
async fn tightening_a_policy_under_load_leaves_no_step_cleared_under_the_old_one() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("tighten").await;
    team.policy["spec"]["folders"][0]["class"] = json!("public");
    team.agent["spec"]["budget"] = json!({"steps": 10_000, "toolCalls": 10_000});
    cluster.install(&team).await;

    let enough = Arc::new(AtomicBool::new(false));
    for stub in [&team.inside, &team.outside] {
        let enough = enough.clone();
        stub.answer(move |_: &Request| match enough.load(Ordering::Relaxed) {
            false => Reply::call("file_read", json!({"path": "contract.txt"})),
            true => Reply::say("Done."),
        });
    }
    let runs: Vec<_> = (0..RUNS).map(|number| team.run(&format!("load-{number}"), "hello")).collect();
    cluster.apply(&runs).await;
    in_time("load on the outside server", team.outside.wait_for_calls(5 * RUNS)).await;

    team.policy["spec"]["placement"][0]["allow"] = json!([team.inside_substrate["metadata"]["name"]]);
    cluster.apply(slice::from_ref(&team.policy)).await;
    until_ready(&team.policy).await;
    let checkpoint = aedile(&team, "ledger checkpoint").ok().await;
    let size_when_ready: usize = checkpoint.lines().nth(1).unwrap().parse().unwrap();

    in_time("load on the inside server", team.inside.wait_for_calls(5 * RUNS)).await;
    enough.store(true, Ordering::Relaxed);
    for run in &runs {
        until_phase(run, "Succeeded").await;
    }

    let Log(log) = log_of(&team).await;
    let change = log.iter().rposition(|line| line["entry"]["event"]["policy"].is_object()).unwrap();
    assert!(change < size_when_ready, "the Policy was Ready before the ledger had it");
    let (before, after) = log.split_at(change);
    let decisions =
        after.iter().flat_map(|line| ["inference", "tool"].map(|kind| &line["entry"]["event"][kind]));
    assert!(decisions.filter(|it| it.is_object()).all(|decision| decision["policy"] == log[change]["leaf"]));

    let outside = json!({"placed": team.outside_substrate["metadata"]["name"]});
    let placed_outside = |lines: &[Value]| {
        lines.iter().filter(|line| line["entry"]["event"]["inference"]["placement"] == outside).count()
    };
    assert_eq!(placed_outside(after), 0);
    assert!(team.outside.calls().len() <= placed_outside(before), "a call has no entry");
}

#[tokio::test]
async fn a_misspelt_key_is_refused_even_with_validation_off() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("misspelt").await;
    team.policy["spec"]["placement"][2]["onUnavailible"] = json!("hold");
    cluster.remove_later(slice::from_ref(&team.policy));

    for command in
        ["create --validate=false", "apply --validate=false", "apply --server-side --validate=ignore"]
    {
        let refusal = kubectl(command).words("--filename -").input(team.policy.to_string()).fails().await;
        assert!(refusal.contains("spec.placement[2].onUnavailible"), "{refusal}");
    }
}

async fn assert_held_by_its_policy(team: &Team) {
    let calls = team.outside.calls().len();
    let report = ask(team, "hello", exit::HELD).await;
    assert_eq!(report.reason.as_deref(), Some("PolicyInvalid"));
    assert_eq!(team.outside.calls().len(), calls);
}

#[tokio::test]
async fn a_signed_policy_cannot_be_altered_swapped_for_an_older_one_or_unsigned() {
    let folder = tempfile::tempdir().unwrap();
    let (key, file) = (folder.path().join("key.pem"), folder.path().join("policy.yaml"));
    let trusted = Call::new(binary()).words("policy keygen --out").arg(&key).ok().await;
    let cluster = Cluster::alone_with(json!({"trustedPolicyKeys": [trusted.trim()]})).await;
    let mut team = cluster.team("signed").await;
    let sign = async |policy: &Value| {
        fs::write(&file, manifest(slice::from_ref(policy))).unwrap();
        let sign = Call::new(binary()).words("policy sign --json --key").arg(&key).arg("-f").arg(&file);
        sign.exits(exit::SUCCESS).await.json::<Value>()["items"][0].take()
    };

    let older = sign(&team.policy).await;
    let mut unsigned = team.policy.clone();
    unsigned["spec"]["tools"]["allow"] = json!(["file_read"]);
    team.policy = sign(&unsigned).await;
    let mut altered = team.policy.clone();
    altered["spec"]["tools"]["allow"] = json!(["*"]);

    cluster.install(&team).await;
    ask(&team, "hello", exit::SUCCESS).await;

    for (forged, cause) in
        [(altered, "changed after signing"), (older.clone(), SUPERSEDED), (unsigned, "not signed")]
    {
        cluster.apply(slice::from_ref(&forged)).await;
        until_unready(&forged, cause).await;
        assert_held_by_its_policy(&team).await;

        cluster.install(&team).await;
        ask(&team, "hello", exit::SUCCESS).await;
    }

    // Neither deleting the Policy nor restarting the operator makes it forget the newest signature.
    kubectl("delete policies.aedile.dev").arg(&team.name).ok().await;
    kubectl("delete pods --namespace aedile-system --selector app.kubernetes.io/component=operator")
        .ok()
        .await;
    cluster.apply(slice::from_ref(&older)).await;
    until_unready(&older, SUPERSEDED).await;
    assert_held_by_its_policy(&team).await;
}

#[tokio::test]
async fn every_run_is_held_while_a_required_policy_is_missing() {
    let cluster = Cluster::alone_with(json!({"requiredPolicies": ["baseline"]})).await;
    let team = cluster.team("required").await;
    let baseline = object("Policy", "baseline", json!({"spec": {"namespaceSelector": {}}}));

    cluster.apply(&team.objects()).await;
    until_unready(&team.agent, "baseline").await;
    assert_held_by_its_policy(&team).await;

    cluster.apply(slice::from_ref(&baseline)).await;
    cluster.install(&team).await;
    ask(&team, "hello", exit::SUCCESS).await;

    kubectl("delete policies.aedile.dev baseline").ok().await;
    until_unready(&team.agent, "baseline").await;
    assert_held_by_its_policy(&team).await;
}
