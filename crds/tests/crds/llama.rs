use std::path::Path;

use aedile_crds::{Capability, ModelSource, SubstrateSpec};

use crate::parse;

fn substrate(settings: &str) -> SubstrateSpec {
    parse(&format!(
        "{{jurisdiction: eu, maxClass: public, llamaServer: {{model: {{repo: a/b, file: c.gguf}}, {settings}}}}}"
    ))
}

fn command_line(settings: &str, context_window: Option<u32>) -> String {
    line(&SubstrateSpec { context_window, ..substrate(settings) })
}

fn line(spec: &SubstrateSpec) -> String {
    let managed = spec.managed().expect("a managed substrate");
    managed.arguments("local", &managed.pod_layout()).join(" ")
}

fn vllm(fields: &str, settings: &str) -> SubstrateSpec {
    parse(&format!(
        "{{jurisdiction: eu, maxClass: public, vllm: {{model: {{repo: a/b}}, {settings}}}, {fields}}}"
    ))
}

#[test]
fn the_server_listens_on_loopback_with_bounded_memory() {
    assert_eq!(
        command_line("", None),
        "--model /var/cache/aedile/hub/a/b/main/c.gguf --alias local --host 127.0.0.1 --port 8080 \
         --parallel 1 --ctx-size 8192 --cache-ram 256 --offline --no-webui --no-slots --metrics"
    );
}

#[test]
fn every_slot_gets_the_whole_context_window() {
    assert!(command_line("parallel: 4", Some(16384)).contains("--parallel 4 --ctx-size 65536"));
}

#[test]
fn the_prompt_cache_and_the_template_can_be_set() {
    let line = command_line("chatTemplate: x, args: [--cache-ram, '4096']", None);
    assert_eq!(line.matches("--cache-ram").count(), 1);
    assert!(line.ends_with("--cache-ram 4096"));
    assert!(line.contains("--chat-template-file /var/run/aedile/model/chat-template.jinja"));
}

#[test]
fn arguments_that_undo_the_confinement_are_refused() {
    let refused = "--host --host=0.0.0.0 --port -c --ctx_size -np --tools --ui-mcp-proxy --webui --rpc -hf -hfd \
                   --spec-draft-hf --model-url -m --models-dir -v --log-verbose --slots --api-key-file --no-jinja \
                   --gpt-oss-20b-default --fim-qwen-7b-spec";
    for flag in refused.split(' ') {
        let faults = substrate(&format!("args: [-t, '2', '{flag}']")).validate().unwrap_err();
        assert_eq!(faults.len(), 1, "{flag}");
        assert_eq!(faults[0].path, "spec.llamaServer.args[2]");
    }
    let tuning = "args: [-t, '1', --cache-reuse, '256', -ngl, '-1', --chat-template-kwargs, '{}', --mlock]";
    assert_eq!(substrate(tuning).validate(), Ok(()));
}

#[test]
fn vllm_listens_on_loopback_and_spreads_the_model_over_its_gpus() {
    assert_eq!(
        line(&vllm("contextWindow: 32768", "gpus: 2, parallel: 64, args: [--tool-call-parser, hermes]")),
        "serve /var/cache/aedile/hub/a/b/main --served-model-name local --allowed-media-domains none.invalid \
         --host 127.0.0.1 --port 8080 --max-model-len 32768 --max-num-seqs 64 --tensor-parallel-size 2 \
         --disable-uvicorn-access-log --enable-auto-tool-choice --tool-call-parser hermes"
    );
    assert!(!line(&vllm("", "gpus: 2, args: [-pp, '2']")).contains("--tensor-parallel-size"));
}

#[test]
fn vllm_refuses_a_flag_however_it_is_written() {
    let refused = "--host --hos --port=1 --api_key --ssl-keyfile --config --trust-remote --enable-log-requests \
                   --kv-transfer-config.kv_role --tool-server --max-model-len --allowed-media-domains";
    for flag in refused.split(' ') {
        assert_eq!(
            vllm("", &format!("args: ['{flag}']")).validate().unwrap_err()[0].path,
            "spec.vllm.args[0]"
        );
    }
    let tuning = "args: [--gpu-memory-utilization, '0.8', --config-format, hf, --model-impl, auto, -q, fp8]";
    assert_eq!(vllm("", tuning).validate(), Ok(()));
}

#[test]
fn vllm_has_tools_only_with_a_parser() {
    assert!(!vllm("", "").supports(Capability::Tools) && vllm("", "").supports(Capability::JsonSchema));
    assert!(vllm("", "args: [--tool_call_parser=hermes]").supports(Capability::Tools));
    assert_eq!(vllm("capabilities: [tools]", "").validate().unwrap_err()[0].path, "spec.capabilities");
}

#[test]
fn an_embedding_model_does_nothing_else() {
    let capabilities = Some(vec![Capability::Embeddings]);
    let llama = SubstrateSpec { capabilities, context_window: Some(512), ..substrate("") };
    assert!(!llama.chats() && !llama.supports(Capability::Tools));
    assert!(line(&llama).contains("--ubatch-size 512") && line(&llama).ends_with("--embeddings"));
    assert!(line(&vllm("capabilities: [embeddings]", "")).contains("--runner pooling"));
    assert!(vllm("capabilities: [embeddings, jsonSchema]", "").validate().is_err());
}

#[test]
fn each_source_has_its_own_place() {
    let digest = "ab".repeat(32);
    let cases = [
        ("{repo: a/b, file: c.gguf, revision: v2}".to_owned(), "/cache/hub/a/b/v2/c.gguf".to_owned()),
        (
            format!("{{url: 'https://example.com/m', sha256: {digest}}}"),
            format!("/cache/sha256/{digest}.gguf"),
        ),
        ("{path: small/m.gguf, volume: {hostPath: {path: .}}}".to_owned(), "/volume/small/m.gguf".to_owned()),
    ];
    for (yaml, file) in cases {
        let source: ModelSource = parse(&yaml);
        assert_eq!(source.weights(Path::new("/cache"), Path::new("/volume")), Path::new(&file));
    }
}

#[test]
fn a_split_model_is_named_by_its_first_part() {
    let mut spec = substrate("");
    let mut faults = |file: &str| {
        spec.llama_server.as_mut().unwrap().model.file = Some(file.to_owned());
        spec.validate().is_err()
    };
    assert!(faults("q4/m-00002-of-00002.gguf") && !faults("q4/m-00001-of-00002.gguf"));
    assert_eq!(
        spec.llama_server.unwrap().model.files(),
        ["q4/m-00001-of-00002.gguf", "q4/m-00002-of-00002.gguf"]
    );
}
