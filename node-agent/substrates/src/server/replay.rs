//! Reads given packets as a server's stream, for tests and the fuzzer.

use aedile_engine::Completion;
use bytes::Bytes;

pub use crate::wire::Format;
use crate::{Failure, wire::Reply};

#[derive(Debug, PartialEq)]
pub struct Replayed {
    /// The text that was handed on as it came.
    pub shown: String,
    pub outcome: Result<Completion, Failure>,
}

pub async fn replay<'a>(format: Format, packets: impl IntoIterator<Item = &'a [u8]>) -> Replayed {
    let packets: Vec<_> = packets.into_iter().map(Bytes::copy_from_slice).map(Ok::<_, Failure>).collect();
    let response = http::Response::new(reqwest::Body::wrap_stream(futures::stream::iter(packets)));
    let (mut reply, mut shown) = (Reply::new(format), String::new());
    let received = super::receive(response.into(), &mut reply, &mut |text| shown.push_str(text)).await;
    Replayed { outcome: received.and_then(|_| reply.finish()), shown }
}
