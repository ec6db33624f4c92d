//! The command line and environment of `vllm serve`.

use crate::managed::{Layout, Managed, Refused};

/// Usage reporting is on by default, and the weights are in place before the server starts. The
/// workers of one server talk over loopback, not the pod's address.
pub(crate) const ENVIRONMENT: &[(&str, &str)] = &[
    ("VLLM_NO_USAGE_STATS", "1"),
    ("DO_NOT_TRACK", "1"),
    ("HF_HUB_OFFLINE", "1"),
    ("VLLM_HOST_IP", "127.0.0.1"),
];
/// Without one, vLLM refuses a request that offers tools.
pub(crate) const TOOL_PARSER: &str = "--tool-call-parser";
/// An empty list would allow every domain, and this one never resolves.
const NO_DOMAIN: &str = "none.invalid";

pub(crate) fn arguments(managed: &Managed, name: &str, layout: &Layout) -> Vec<String> {
    let server = &managed.server;
    let mut options = vec![
        ("--served-model-name", name.to_owned()),
        ("--allowed-media-domains", NO_DOMAIN.to_owned()),
        ("--host", "127.0.0.1".to_owned()),
        ("--port", layout.port.to_string()),
    ];
    options.extend(managed.context_window.map(|tokens| ("--max-model-len", tokens.to_string())));
    options.extend(server.parallel.map(|requests| ("--max-num-seqs", requests.to_string())));
    let is_divided =
        server.sets("-tp --tensor-parallel-size -pp --pipeline-parallel-size -dp --data-parallel-size");
    if server.gpus > 1 && !is_divided {
        options.push(("--tensor-parallel-size", server.gpus.to_string()));
    }
    if server.chat_template.is_some() {
        options.push(("--chat-template", layout.template.display().to_string()));
    }
    if managed.embeds && !server.sets("--runner") {
        options.push(("--runner", "pooling".to_owned()));
    }
    let options = options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]);
    let tools = server.sets(TOOL_PARSER) && !server.sets("--enable-auto-tool-choice");
    let switches =
        ["--disable-uvicorn-access-log"].into_iter().chain(tools.then_some("--enable-auto-tool-choice"));
    let command = ["serve".to_owned(), layout.weights.display().to_string()];
    command.into_iter().chain(options).chain(switches.map(str::to_owned)).collect()
}

pub(crate) const REFUSED: &Refused = &[
    (
        "--host --port --uds --grpc --grpc-port --headless --root-path --api-key --ssl-*",
        "the server listens on loopback, for the node-agent alone",
    ),
    ("--max-model-len", "set contextWindow"),
    ("--max-num-seqs", "set parallel"),
    ("--model --served-model-name --revision --hf-token --download-dir", "set model"),
    ("--chat-template --trust-request-chat-template", "set chatTemplate"),
    ("--config", "give each setting in args"),
    (
        "--tool-server --middleware --trust-remote-code --allowed-local-media-path --allowed-media-domains",
        "the server may not use tools, files or downloaded code itself",
    ),
    (
        "--kv-transfer-config --kv-events-config --ec-transfer-config --ec-events-config --otlp-traces-endpoint \
         --master-addr --data-parallel-address -dpa",
        "it would send material to another host",
    ),
    ("--enable-log-requests --enable-log-outputs --logging-config", "it would log prompts"),
    ("--disable-log-stats", "the node-agent tells a busy server from a hung one by its figures"),
];
