//! Parsing in a process of its own, so that no file can take its caller down.

use std::{
    fs::File,
    io::{BufWriter, Read, Write},
    sync::LazyLock,
    time::Duration,
};

use aedile_sandbox::{Ending, Helper, Limit, Limits, Output, Sandbox};
use tokio::sync::Semaphore;

use crate::{Document, Fault, MAX_FILE_BYTES, fault::damaged, formats};

pub(crate) const MAX_TIME: Duration = Duration::from_secs(60);
pub(crate) const MAX_MEMORY_BYTES: u64 = 512 << 20;
const MAX_CHILDREN: usize = 4;

/// The child's side of [`read`]. A binary that reads documents gives it to `aedile_sandbox::enter`.
pub const HELPER: Helper = Helper { name: "documents", main: answer };

fn answer(_: &[String], mut input: File, output: File) -> Result<(), String> {
    let (mut bytes, mut output) = (Vec::new(), BufWriter::with_capacity(64 << 10, output));
    input.read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    serde_json::to_writer(&mut output, &formats::parse(bytes)).map_err(|error| error.to_string())?;
    output.flush().map_err(|error| error.to_string())
}

/// The text of bytes that [`is_document`](crate::is_document) accepts. It blocks.
pub fn read(bytes: &[u8]) -> Result<Document, Fault> {
    // JSON may take twice the bytes for quotes and line feeds.
    let output = 3 * MAX_FILE_BYTES;
    read_within(bytes, Limits { time: Some(MAX_TIME), memory: MAX_MEMORY_BYTES, output, ..Limits::default() })
}

pub(crate) fn read_within(bytes: &[u8], limits: Limits) -> Result<Document, Fault> {
    static CHILDREN: LazyLock<Semaphore> = LazyLock::new(|| {
        Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CHILDREN))
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let output = runtime.map_err(|_| Fault::NoProcess)?.block_on(async {
        let _turn = CHILDREN.acquire().await;
        Sandbox::helper(&HELPER)?.limits(limits).output(bytes).await
    });
    document(&output.map_err(|_| Fault::NoProcess)?)
}

pub(crate) fn document(output: &Output) -> Result<Document, Fault> {
    let document: Document = match output.ending {
        Ending::Exited(0) => {
            serde_json::from_slice::<Result<_, Fault>>(&output.stdout).map_err(damaged)??
        }
        Ending::Exceeded(Limit::Time) => return Err(Fault::TooSlow),
        Ending::Exceeded(Limit::Memory) => return Err(Fault::TooMuchMemory),
        Ending::Exceeded(Limit::Output) => return Err(Fault::TooMuchText),
        // Rust's last words when an allocation is refused.
        _ if output.stderr.starts_with(b"memory allocation of") => return Err(Fault::TooMuchMemory),
        _ => return Err(Fault::Damaged),
    };
    let sound = document.parts.iter().all(|part| document.text.get(part.span.clone()).is_some());
    if sound { Ok(document) } else { Err(Fault::Damaged) }
}
