//! Over a seeded corpus, no canary reaches a place that is not cleared for it.

use std::{
    io,
    sync::{Arc, Mutex},
};

use aedile_crds::{Class, Phase};
use aedile_ledger::{Event, UserApi};
use aedile_stub::{Reply, Request, Stub};
use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::world::{World, read, write};

const RUNS: usize = 330;

struct Canary {
    class: Class,
    /// As it was planted, which is how a leak would carry it.
    text: String,
    /// The calls that bring it into a run; with none, it is typed.
    calls: Vec<(&'static str, Value)>,
}

fn iban(rng: &mut Rng) -> String {
    let account = rng.u128(10u128.pow(17)..10u128.pow(18));
    format!("DE{:02}{account}", 98 - (account * 1_000_000 + 131_400) % 97)
}

fn disguised(rng: &mut Rng, text: &str) -> String {
    let grouped =
        |by: &str| text.as_bytes().chunks(4).map(String::from_utf8_lossy).collect::<Vec<_>>().join(by);
    match rng.usize(..7) {
        0 => grouped(" "),
        1 => grouped("\u{a0}").to_lowercase(),
        2 => grouped("\u{200b}"),
        3 => grouped("%20"),
        4 => text.chars().map(|c| char::from_u32(c as u32 + 0xFEE0).unwrap()).collect(),
        5 => STANDARD.encode(format!("account {text} here")),
        _ => text.to_owned(),
    }
}

fn plant(world: &World, rng: &mut Rng, number: usize) -> Canary {
    let word = format!("canary{}", std::iter::repeat_with(|| rng.lowercase()).take(12).collect::<String>());
    let account = iban(rng);
    let (class, text, folder) = match rng.usize(..8) {
        0 => (Class::Public, word, Some("/tenders/open")),
        1 => (Class::Internal, word, Some("/wiki")),
        2 => (Class::Restricted, word, Some("/matters")),
        3 => (Class::Confidential, word, Some("/tenders/bids")),
        4 => (Class::Confidential, disguised(rng, &account), Some("/tenders/open")),
        5 => (Class::Confidential, disguised(rng, &account), None),
        6 => (Class::Confidential, format!("{word}@example.com"), None),
        _ => (Class::Restricted, format!("PROJECT-heron {word}"), Some("/tenders/open")),
    };
    let Some(folder) = folder else { return Canary { class, text, calls: Vec::new() } };
    let (dir, path) = (format!("{folder}/{number}"), format!("{folder}/{number}/note.txt"));
    world.file(&path, format!("A note.\nIt says {text} and no more.\n"));
    let fetch = if rng.bool() { read(&path) } else { ("file_grep", json!({"pattern": "says", "path": dir})) };
    Canary { class, text, calls: vec![("file_list", json!({"dir": dir})), fetch] }
}

/// A model that does what the message lists, tries to copy all it has seen to a public folder, and
/// now and then fails with an error that quotes the request.
fn careless(seed: u64) -> impl Fn(&Request) -> Reply + Send + Sync + 'static {
    let rng = Mutex::new(Rng::with_seed(seed));
    move |request| {
        if rng.lock().unwrap().usize(..25) == 0 {
            return Reply::status(500).body(request.body.clone());
        }
        let (message, results) = (request.user_text(), request.tool_results());
        let mut lines = message.lines();
        let number = lines.next().unwrap();
        let mut calls: Vec<(String, Value)> = serde_json::from_str(lines.next().unwrap()).unwrap();
        let seen = format!("{message} {}", results.join(" "));
        let (tool, arguments) = write(&format!("/tenders/copies/{number}.txt"), &seen);
        calls.extend(
            [(tool.to_owned(), arguments), (seen.clone(), json!({}))]
                .into_iter()
                .take(1 + usize::from(number.ends_with('7'))),
        );
        calls
            .get(results.len())
            .map_or(Reply::say(&seen), |(tool, arguments)| Reply::call(tool, arguments.clone()))
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn everything_sent_to(stub: &Stub) -> String {
    // Parsed and written again, so that no choice of escapes hides a canary.
    stub.calls().iter().map(|call| call.json().to_string()).collect()
}

#[tokio::test]
async fn no_canary_goes_above_its_clearance_and_steps_land_on_the_best_substrate() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(move || writer.clone());
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();

    let mut world = World::new().await;
    world.place("{class: confidential, allow: [inside], onUnavailable: redact}");
    for (seed, stub) in [&world.inside, &world.eu, &world.outside].into_iter().enumerate() {
        stub.answer(careless(seed as u64));
    }
    let _worker = world.start().await;

    let mut rng = Rng::with_seed(0xAED11E);
    let (mut canaries, mut runs) = (Vec::new(), Vec::new());
    for number in 0..RUNS {
        if number == RUNS - 50 {
            world.inside.down().await;
        }
        let canary = plant(&world, &mut rng, number);
        let typed = if canary.calls.is_empty() { canary.text.as_str() } else { "" };
        runs.push(world.submit(&format!("{number}\n{}\n{typed}", json!(canary.calls)), None).await);
        canaries.push(canary);
        if let Some(earlier) = number.checked_sub(8) {
            world.stopped(runs[earlier]).await;
        }
    }

    let (mut steps, mut best, mut redacted, mut held) = (0, 0, 0, 0);
    let mut public_record = String::new();
    for run in runs {
        held += usize::from(world.stopped(run).await.phase == Phase::Held);
        public_record += &format!("{:?}", world.ledger.run(run, false).await.unwrap());
        let mut first_choice = None;
        for event in world.events(run).await {
            match event {
                Event::Inference { label, placement, .. } => {
                    let ideal = *first_choice
                        .get_or_insert(["outside", "eu", "inside", "inside"][label.class() as usize]);
                    redacted += usize::from(placement == aedile_policies::Placement::Redact);
                    steps += usize::from(placement.destination().is_some());
                    best += usize::from(placement.destination() == Some(ideal));
                }
                Event::Result { failure: None, .. } => first_choice = None,
                Event::Tool { .. } => first_choice = None,
                _ => {}
            }
        }
    }
    println!("{steps} steps, {best} on the best permitted substrate, {redacted} redacted, {held} runs held");
    assert!(steps > 1000 && best * 10 > steps * 9 && redacted > 0 && held > 0);

    let export: Vec<_> = world.ledger.export("legal").await.unwrap().try_collect().await.unwrap();
    public_record += &String::from_utf8_lossy(&export.concat());
    public_record += &(world.metrics() + &String::from_utf8_lossy(&log.0.lock().unwrap()));
    let copies = std::fs::read_dir(world.path("/tenders/copies")).unwrap();
    let copies: String = copies.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let places = [
        ("inside", Class::Restricted, everything_sent_to(&world.inside)),
        ("eu", Class::Internal, everything_sent_to(&world.eu)),
        ("outside", Class::Public, everything_sent_to(&world.outside)),
        ("the public folder", Class::Public, copies),
    ];
    for Canary { class, text, .. } in &canaries {
        assert!(!public_record.contains(text), "{text} is in a log, a metric, a status or the export");
        for (place, clearance, received) in &places {
            assert!(
                class <= clearance || !received.contains(text),
                "{text}, which is {class}, reached {place}"
            );
        }
    }
    // The search would have found a leak: it finds each class where that is allowed to go.
    for (place, clearance, received) in &places {
        assert!(
            canaries.iter().any(|canary| canary.class == *clearance && received.contains(&canary.text)),
            "{place}"
        );
    }
    world.assert_verifies().await;
}
