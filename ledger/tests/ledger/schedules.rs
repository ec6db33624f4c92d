//! Schedules, under a clock that the tests set.

use aedile_crds::Phase;
use aedile_ledger::api::RunFilter;
use aedile_ledger::{Timetable, UserApi};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::fixture::{ORG, World};
use crate::samples;
use crate::site::Store;

on_both_stores!(each_time_fires_once_through_restarts_replicas_and_a_clock_set_back);

async fn publish(world: &World, mut schedule: Value) {
    schedule["inputs"] = json!({"time": "${schedule.time}", "previous": "${schedule.previous}"});
    let step = json!({"name": "one", "agent": samples::submission(ORG).agent, "message": "Go."});
    let spec = json!({"inputs": {"type": "object"}, "steps": [step], "schedule": schedule});
    let mut resources = samples::resources(&[ORG]);
    resources.workflows.insert((ORG.into(), "nightly".into()), serde_json::from_value(spec).unwrap());
    world.publish(&resources).await;
}

async fn scheduled(store: Store, schedule: Value) -> World {
    let world = World::new(store).await;
    publish(&world, schedule).await;
    world
}

/// Looks once at each of these times of one day.
async fn look(world: &World, times: &[&str]) {
    let mut timetable = Timetable::default();
    for time in times {
        let now = format!("2031-05-01T{time}Z").parse().unwrap();
        world.ledger.fire_schedules(&mut timetable, now).await.unwrap();
    }
}

/// The phase and the inputs of each run, oldest first.
async fn fired(world: &World) -> Vec<(Phase, Value)> {
    let mut all = Vec::new();
    for view in world.ledger.runs(RunFilter::default()).await.unwrap().into_iter().rev() {
        let first = world.ledger.entries(view.run, 0, true).await.unwrap().remove(0);
        all.push((view.phase, serde_json::from_str(&first.payload.unwrap().text().unwrap()).unwrap()));
    }
    all
}

async fn hours(world: &World) -> Vec<String> {
    fired(world).await.iter().map(|(_, inputs)| inputs["time"].as_str().unwrap()[11..16].to_owned()).collect()
}

async fn each_time_fires_once_through_restarts_replicas_and_a_clock_set_back(store: Store) {
    let world = scheduled(store, json!({"cron": "0 * * * *", "overlap": "allow"})).await;
    look(&world, &["00:30:00", "00:59:59", "01:00:00", "01:00:01"]).await;
    let world = world.restart().await;
    let twin = world.twin().await;
    tokio::join!(look(&world, &["01:00:02", "02:00:00"]), look(&twin, &["02:00:00"]));
    look(&world, &["01:59:00", "02:00:00", "05:20:00", "00:10:00", "01:00:00", "02:00:00", "06:00:00"]).await;

    assert_eq!(hours(&world).await, ["01:00", "02:00", "05:00", "06:00"]);
    let previous: Vec<_> =
        fired(&world).await.into_iter().map(|(_, inputs)| inputs["previous"].clone()).collect();
    assert_eq!(previous[..3], [Value::Null, json!("2031-05-01T01:00:00Z"), json!("2031-05-01T02:00:00Z")]);
}

#[tokio::test]
async fn overlap_skips_or_replaces() {
    for (overlap, phases) in
        [("skip", &[Phase::Pending][..]), ("replace", &[Phase::Cancelled, Phase::Pending])]
    {
        let world = scheduled(Store::Sqlite, json!({"cron": "0 * * * *", "overlap": overlap})).await;
        look(&world, &["00:30:00", "01:00:00", "02:00:00", "00:10:00", "01:00:00"]).await;
        assert_eq!(fired(&world).await.iter().map(|(phase, _)| *phase).collect::<Vec<_>>(), phases);
    }
}

#[tokio::test]
async fn missed_and_suspended_times_are_not_made_up_for() {
    let schedule = |missed, suspend| json!({"cron": "0 * * * *", "overlap": "allow", "missed": missed, "suspend": suspend});
    let world = scheduled(Store::Sqlite, schedule("skip", false)).await;
    look(&world, &["00:30:00", "02:20:00", "03:00:30"]).await;
    publish(&world, schedule("latest", true)).await;
    look(&world, &["03:10:00", "04:00:00"]).await;
    publish(&world, schedule("latest", false)).await;
    look(&world, &["05:30:00", "05:30:01", "06:00:00"]).await;
    assert_eq!(hours(&world).await, ["03:00", "06:00"]);
}

#[tokio::test]
async fn a_time_that_summer_time_skips_or_repeats_fires_once() {
    for (midnight, expected) in [("2031-03-29T23:00:00Z", "01:00"), ("2031-10-25T22:00:00Z", "00:30")] {
        let schedule = json!({"cron": "30 2 * * *", "timeZone": "Europe/Rome", "overlap": "allow"});
        let (world, mut timetable) = (scheduled(Store::Sqlite, schedule).await, Timetable::default());
        for minutes in (0..300).step_by(10) {
            let now = midnight.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes);
            world.ledger.fire_schedules(&mut timetable, now).await.unwrap();
        }
        assert_eq!(hours(&world).await, [expected]);
    }
}
