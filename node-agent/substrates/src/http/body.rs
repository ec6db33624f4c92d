//! Reading a response without trusting its size.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use reqwest::{Response, header::CONTENT_TYPE};
use sse_stream::{Sse, SseByteStream};

use super::transport;
use crate::Failure;

const MAX_EVENT_MIB: usize = 4;
const MAX_STREAM_MIB: usize = 256;

pub(crate) fn is_json(response: &Response) -> bool {
    response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(b"application/json"))
}

pub(crate) async fn read(response: Response, max_mib: usize) -> Result<Vec<u8>, Failure> {
    let (body, more) = read_start(response, max_mib << 20).await.map_err(transport)?;
    within(body.len() + usize::from(more), max_mib, "the response")?;
    Ok(body)
}

/// The first `max` bytes at most, and whether there were more. The rest is never read.
pub async fn read_start(mut response: Response, max: usize) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let room = max - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

/// The server-sent events of a response. The parser has no limit of its own, so bytes are counted under it.
pub(crate) fn events(response: Response) -> impl Stream<Item = Result<Sse, Failure>> {
    let since_event = Arc::new(AtomicUsize::new(0));
    let (counter, mut total) = (since_event.clone(), 0);
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(transport)?;
        total += chunk.len();
        within(total, MAX_STREAM_MIB, "the stream")?;
        within(counter.fetch_add(chunk.len(), Relaxed), MAX_EVENT_MIB, "an event")?;
        Ok::<_, Failure>(chunk)
    });
    // Some servers close without the blank line that ends the last event.
    let bytes = bytes.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    SseByteStream::new(bytes).map(move |event| {
        since_event.store(0, Relaxed);
        event.map_err(|error| match error {
            sse_stream::Error::Body(cause) => {
                cause.downcast().map_or_else(|other| Failure::invalid(other.to_string()), |failure| *failure)
            }
            other => Failure::invalid(format!("the stream is malformed: {other}")),
        })
    })
}

fn within(bytes: usize, max_mib: usize, what: &str) -> Result<(), Failure> {
    if bytes > max_mib << 20 {
        Err(Failure::invalid(format!("{what} is over {max_mib} MiB")))
    } else {
        Ok(())
    }
}
