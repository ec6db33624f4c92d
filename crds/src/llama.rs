//! The command line of llama.cpp's server.

use crate::managed::{Layout, Managed, Refused};

/// The tokens per request when the Substrate states no `contextWindow`. The server's own default is
/// the model's whole training context, which can take more memory than the weights.
const DEFAULT_CONTEXT_WINDOW: u32 = 8192;
/// The server's own default is 8 GiB, which is above many pods' memory limit.
const PROMPT_CACHE_MIB: &str = "256";

pub(crate) fn arguments(managed: &Managed, name: &str, layout: &Layout) -> Vec<String> {
    let server = &managed.server;
    let slots = server.parallel.unwrap_or(1);
    let window = managed.context_window.unwrap_or(DEFAULT_CONTEXT_WINDOW);
    let mut options = vec![
        ("--model", layout.weights.display().to_string()),
        ("--alias", name.to_owned()),
        ("--host", "127.0.0.1".to_owned()),
        ("--port", layout.port.to_string()),
        ("--parallel", slots.to_string()),
        // The server divides its context among the slots.
        ("--ctx-size", (u64::from(window) * u64::from(slots)).to_string()),
    ];
    if !server.sets("--cache-ram -cram") {
        options.push(("--cache-ram", PROMPT_CACHE_MIB.to_owned()));
    }
    // The server refuses to embed a text that is longer than one batch.
    if managed.embeds && !server.sets("-b --batch-size -ub --ubatch-size") {
        options.extend(["--batch-size", "--ubatch-size"].map(|flag| (flag, window.to_string())));
    }
    if server.chat_template.is_some() {
        options.push(("--chat-template-file", layout.template.display().to_string()));
    }
    let options = options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]);
    let switches = ["--offline", "--no-webui", "--no-slots", "--metrics"].into_iter();
    options.chain(switches.chain(managed.embeds.then_some("--embeddings")).map(str::to_owned)).collect()
}

pub(crate) const REFUSED: &Refused = &[
    (
        "--host --port --reuse-port --api-prefix --api-key* --ssl-*",
        "the server listens on loopback, for the node-agent alone",
    ),
    ("-c --ctx-size", "set contextWindow"),
    ("-np --parallel", "set parallel"),
    (
        "-m --model -a --alias --models-* -mu --model-url -dr --docker-repo -hf* --hf-* --spec-draft-hf \
         -mmu --mmproj-url --fim-* --gpt-oss-* --vision-gemma-* --embd-gemma-*",
        "set model",
    ),
    ("--chat-template --chat-template-file --no-jinja", "set chatTemplate"),
    (
        "--tools* -ag --agent --mcp-* --ui* --webui* --path --media-path --props",
        "the server may not use tools or files itself",
    ),
    ("--rpc", "it would send material to another host"),
    (
        "-v --verbose* -lv --verbosity --log-verbos* --log-prompts* --slots --slot-save-path -lcd --lookup-cache-dynamic",
        "it would log, store or show prompts",
    ),
];
