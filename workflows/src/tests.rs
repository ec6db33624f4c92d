use aedile_crds::{JsonObject, StepState, WorkflowSpec};
use serde_json::{Value, json};

use crate::{Graph, Inputs, Item, Next, Progress, schedule_inputs};

fn spec(yaml: &str) -> WorkflowSpec {
    serde_yaml::from_str(yaml).unwrap()
}

fn faults(yaml: &str) -> String {
    let faults = Graph::compile(&spec(yaml)).err().unwrap_or_default();
    faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn render(template: impl Into<Value>, inputs: Value) -> Result<Value, String> {
    let spec = WorkflowSpec { output: Some(template.into()), ..WorkflowSpec::default() };
    Progress::new(Graph::compile(&spec).map_err(|faults| faults[0].message.clone())?, inputs).output()
}

fn start(yaml: &str, inputs: Value) -> Progress {
    Progress::new(Graph::compile(&spec(yaml)).unwrap(), inputs)
}

/// Opens and starts all that can be, and gives each item with its request.
fn advance(progress: &mut Progress, now: i64) -> Vec<(Item, Value)> {
    let mut started = Vec::new();
    loop {
        match progress.next(now) {
            Next::Open(step) => progress.opened(step, progress.opening(step).unwrap()).unwrap(),
            Next::Start(item) => {
                started.push((item, progress.request(item).unwrap()));
                progress.started(item).unwrap();
            }
            _ => return started,
        }
    }
}

#[test]
fn one_expression_keeps_its_type_and_text_around_it_makes_text() {
    let inputs = json!({"n": 2, "fee": 2.5, "names": ["a", "b"], "row": {"z": null, "a": true}});
    for (template, expected) in [
        (json!("${inputs.n + 1}"), json!(3)),
        (json!("${inputs.fee > inputs.n}\n"), json!(true)),
        (
            json!("${inputs.n} of ${inputs.names}: ${inputs.row}"),
            json!(r#"2 of ["a","b"]: {"a":true,"z":null}"#),
        ),
        (json!({"k": ["${inputs.names.join(', ')}", 1]}), json!({"k": ["a, b", 1]})),
        (json!(r#"${ {'}': "\"}"} }"#), json!({"}": "\"}"})),
        (json!("${inputs.?absent.orValue('none')}"), json!("none")),
        (json!("${json('[1, 2]').filter(n, n > 1).map(steps, steps * 2)}"), json!([4])),
        (json!("${[1].all(n, n > 0) && [1].exists(n, n > 0) && [1].exists_one(n, n > 0)}"), json!(true)),
        (json!("$5, $${HOME} and {braces}"), json!("$5, ${HOME} and {braces}")),
    ] {
        assert_eq!(render(template.clone(), inputs.clone()), Ok(expected), "{template}");
    }
}

#[test]
fn substituted_text_is_never_evaluated() {
    let inputs = json!({"text": "${inputs.secret}", "secret": "hidden", "open": "$", "rest": "{1 + 1}"});
    assert_eq!(render("${inputs.text}", inputs.clone()), Ok(json!("${inputs.secret}")));
    assert_eq!(render("${inputs.open}${inputs.rest}", inputs), Ok(json!("${1 + 1}")));
}

#[test]
fn an_expression_cannot_exhaust_memory_time_or_the_stack() {
    let inputs = json!({"text": "x".repeat(1 << 20), "list": (0..2000).collect::<Vec<_>>()});
    for (source, refusal) in [
        (format!("[inputs.text]{}", ".map(a, a + a)".repeat(20)), "more than 64 MiB"),
        (format!("[inputs.text]{}.size() > 0 || true", ".map(a, [a, a])".repeat(20)), "more than 64 MiB"),
        ("inputs.list.map(n, inputs.text)".into(), "more than 64 MiB"),
        (format!("inputs.text.replace('', '{}')", "y".repeat(1000)), "more than 64 MiB"),
        ("inputs.text.replace('', inputs.text)".into(), "must be written out"),
        ("[1, 2, 3, 4, 5].map(n, inputs.text)".into(), "more than 4 MiB"),
        (format!("{}1{}", "(".repeat(500), ")".repeat(500)), "operat"),
        (format!("1{}", "+1".repeat(1000)), "operat"),
        (format!("inputs{}", ".a".repeat(1000)), "operat"),
        ("1".repeat(3000), "at most 2048 characters"),
    ] {
        let error = render(format!("${{{source}}}"), inputs.clone()).unwrap_err();
        assert!(error.contains(refusal), "{source:.60}: {error}");
    }
    let deepest = (1..=23).rev().map(|depth| {
        let nested =
            format!("{}1{}", "[".repeat(depth), format!("]{}", " + []".repeat(23 - depth)).repeat(depth));
        render(format!("${{{nested}}}"), Value::Null)
    });
    assert!(deepest.filter(Result::is_ok).count() > 0);
    assert_eq!(render("${inputs.list.map(n, n * 2).size()}", inputs), Ok(json!(2000)));
}

#[test]
fn a_macro_takes_the_keys_of_a_map_in_order() {
    let letters: Vec<_> = ('a'..='z').map(String::from).collect();
    let inputs: Value = letters.iter().map(|letter| (letter, 1)).collect();
    assert_eq!(render("${inputs.map(key, key)}", inputs), Ok(json!(letters)));
    assert_eq!(render("${ {3: 0, 1: 0, 4: 0, 2: 0}.filter(n, n > 1) }", Value::Null), Ok(json!([2, 3, 4])));
}

#[test]
fn a_list_that_is_too_long_for_one_step_is_left_to_a_batch() {
    let progress = start("steps: [{name: a, tool: t, forEach: '${inputs}'}]", json!(vec![0; 10_001]));
    assert!(progress.opening(0).unwrap_err().ends_with("at most 10000 items; use `aedile batch`"));
}

#[test]
fn each_fault_of_a_graph_is_named_at_its_field() {
    let step =
        |fields: &str| format!("steps: [{{name: get-fees, tool: t}}, {{name: b, agent: a, {fields}}}]");
    for (fields, expected) in [
        ("needs: [c]", r#"spec.steps[1].needs[0]: there is no step "c""#),
        ("message: '${steps.c.output}'", r#"spec.steps[1].message: in expression 1, there is no step "c""#),
        ("message: '${steps.get-fees.output}'", "a name with a dash is written steps['get-fees']"),
        (r#"message: '${steps["get-fees"].result}'"#, r#"a step has no "result""#),
        ("message: '${steps[inputs.name]}'", "name one step"),
        ("message: '${1} ${item}'", r#"in expression 2, there is no "item" here"#),
        ("message: '${1 +}'", "it is not CEL, at line 1"),
        ("message: '${}'", "it is not CEL"),
        ("message: '${inputs.a'", "is not closed"),
        ("message: '${shout(1)}'", r#"there is no function "shout""#),
        ("message: '${inputs.?a.optMap(a, a).orValue(1)}'", "there is no optMap()"),
        ("message: '${optional.of(inputs).optFlatMap(all, all.?a)}'", "there is no optMap()"),
        ("when: inputs.a", "spec.steps[1].when: must be one ${...} expression"),
        ("forEach: 'a ${1}'", "spec.steps[1].forEach: must be a list or one"),
        ("message: '${steps.b.output}'", "in a cycle: b, b"),
    ] {
        let found = faults(&step(fields));
        assert!(found.contains(expected) && found.lines().count() == 1, "{fields}: {found}");
    }
    let cycle = "steps: [{name: a, needs: [b]}, {name: b, when: '${steps.c.output}'}, {name: c, needs: [b]}]";
    assert_eq!(faults(cycle), "spec.steps[1]: steps wait for each other in a cycle: b, c, b");
    assert!(
        faults("inputs: {properties: {a: {type: text}}}").starts_with("spec.inputs: is not a JSON Schema")
    );
    assert!(faults("inputs: {$ref: 'file:///absent.json'}").starts_with("spec.inputs: is not a JSON Schema"));
    assert!(faults("{inputs: {required: [a]}, schedule: {cron: x}}").starts_with("spec.schedule.inputs: "));
}

#[test]
fn inputs_get_their_defaults_and_their_types() {
    let schema = "{required: [files], properties: {files: {type: array, items: {type: string}}, \
                  limit: {type: number, default: 10}, code: {type: string}, dry: {type: boolean}}}";
    let inputs = Inputs::new(&serde_yaml::from_str::<JsonObject>(schema).unwrap()).unwrap();
    assert_eq!(inputs.accept(json!({"files": []})), Ok(json!({"files": [], "limit": 10})));
    for (given, expected) in [
        (json!({}), r#"inputs: "files" is a required property"#),
        (json!({"files": [], "limit": "secret"}), r#"inputs.limit: value is not of type "number""#),
        (json!({"files": [], "limt": 1}), "'limt' was unexpected"),
    ] {
        let error = inputs.accept(given).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let typed = json!([
        ["code", "007"],
        ["limit", " 2.5"],
        ["dry", "TRUE"],
        ["files", "12"],
        ["files", r#"["a", "b"]"#]
    ]);
    let expected = json!({"code": "007", "limit": 2.5, "dry": true, "files": ["12", "a", "b"]});
    assert_eq!(inputs.accept_text(&typed.to_string()), Ok(expected));
    assert!(inputs.accept_text(r#"[["files", "[a, b]"]]"#).unwrap_err().contains("not of type \"array\""));
    assert!(inputs.accept_text(r#"[["code", "a"], ["code", "b"]]"#).unwrap_err().contains("given twice"));
    assert!(inputs.accept_text("Audit the fees.").unwrap_err().contains("must be a JSON object"));
}

#[test]
fn a_schedule_gives_its_times_to_the_inputs() {
    let yaml = "schedule: {cron: x, inputs: {since: '${schedule.previous}', title: 'At ${schedule.time}'}}";
    let schedule = spec(yaml).schedule.unwrap();
    assert_eq!(schedule_inputs(&schedule, "T2", Some("T1")), Ok(json!({"since": "T1", "title": "At T2"})));
    assert_eq!(schedule_inputs(&schedule, "T1", None).unwrap()["since"], Value::Null);
}

#[test]
fn items_run_within_their_parallelism_and_keep_their_order() {
    let yaml = "steps:
        - {name: each, forEach: '${inputs.list}', parallelism: 2, message: '${index}:${item}'}
        - {name: never, when: '${steps.each.output.size() == 0}', message: x}
        - {name: last, message: '${steps.each.output} ${steps.never.output} ${steps.never.state}'}";
    let mut progress = start(yaml, json!({"list": ["a", "b", "c"]}));
    let first = advance(&mut progress, 0);
    assert_eq!(first.iter().map(|(_, request)| request).collect::<Vec<_>>(), ["0:a", "1:b"]);
    progress.succeeded(first[1].0, json!(2));
    let third = advance(&mut progress, 0);
    progress.succeeded(third[0].0, json!(3));
    assert_eq!(progress.next(0), Next::Wait(None));
    progress.succeeded(first[0].0, json!(1));

    let [(last, request)] = &advance(&mut progress, 0)[..] else { panic!("one step is left") };
    assert_eq!(request, "[1,2,3] null Skipped");
    progress.succeeded(*last, json!("done"));
    assert_eq!((progress.next(0), progress.output()), (Next::Succeed, Ok(json!("done"))));
}

#[test]
fn retries_wait_longer_each_time_and_then_the_run_fails_or_goes_on() {
    for goes_on in [false, true] {
        let yaml = format!(
            "{{steps: [{{name: a, forEach: [1], retries: 2, continueOnError: {goes_on}}}], output: '${{steps.a}}'}}"
        );
        let (mut progress, mut now) = (start(&yaml, json!({})), 0);
        for pause in [1000, 2000] {
            let (item, _) = advance(&mut progress, now).remove(0);
            progress.failed(item, "no".into(), Some(now));
            now += pause;
            assert_eq!(progress.next(now - 1), Next::Wait(Some(now)));
        }
        let (item, _) = advance(&mut progress, now).remove(0);
        progress.failed(item, "still no".into(), Some(now));
        if goes_on {
            let errors = json!([{"index": 0, "message": "still no"}]);
            assert_eq!(
                progress.output(),
                Ok(json!({"state": "Succeeded", "output": [null], "errors": errors}))
            );
        } else {
            assert!(matches!(progress.next(now), Next::Fail(failed) if failed.why == "still no"));
            assert_eq!(progress.status(0).state, StepState::Failed);
        }
    }
}
