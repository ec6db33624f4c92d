use std::path::Path;

use aedile_crds::{LlamaServer, ModelSource, SubstrateSpec};

use crate::parse;

fn substrate(settings: &str) -> SubstrateSpec {
    parse(&format!(
        "{{jurisdiction: eu, maxClass: public, llamaServer: {{model: {{repo: a/b, file: c.gguf}}, {settings}}}}}"
    ))
}

fn command_line(settings: &str, context_window: Option<u32>) -> String {
    let server: LlamaServer = substrate(settings).llama_server.expect("a managed substrate");
    server.arguments("local", context_window, &server.pod_layout()).join(" ")
}

#[test]
fn the_server_listens_on_loopback_with_bounded_memory() {
    assert_eq!(
        command_line("", None),
        "--model /var/cache/aedile/hub/a/b/main/c.gguf --alias local --host 127.0.0.1 --port 8080 \
         --parallel 1 --ctx-size 8192 --cache-ram 256 --offline --no-webui --no-slots"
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
fn each_source_has_its_own_url_and_file() {
    let digest = "ab".repeat(32);
    let cases = [
        (
            "{repo: a/b, file: c.gguf, revision: v2}".to_owned(),
            Some("https://huggingface.co/a/b/resolve/v2/c.gguf"),
            "/cache/hub/a/b/v2/c.gguf".to_owned(),
        ),
        (
            format!("{{url: 'https://example.com/m', sha256: {digest}}}"),
            Some("https://example.com/m"),
            format!("/cache/sha256/{digest}.gguf"),
        ),
        (
            "{path: small/m.gguf, volume: {hostPath: {path: .}}}".to_owned(),
            None,
            "/volume/small/m.gguf".to_owned(),
        ),
    ];
    for (yaml, url, file) in cases {
        let source: ModelSource = parse(&yaml);
        assert_eq!(source.download_url().as_deref(), url);
        assert_eq!(source.weights(Path::new("/cache"), Path::new("/volume")), Path::new(&file));
    }
}
