//! Reads a whole log in order, several stretches of it at a time.

use std::{ops::Range, sync::Arc};

use aedile_ledger::{
    Error,
    api::{EntryFilter, Logged, MAX_PAGE, Organisation},
};
use aedile_ledger_http::client::NativeApi;
use futures::{Stream, StreamExt, stream};

/// Several pages, since a page that is filtered looks at more entries than it holds.
const STRETCH: u64 = 8 * MAX_PAGE as u64;
const STRETCHES_IN_FLIGHT: usize = 3;

pub fn read(
    api: &Arc<dyn NativeApi>,
    org: &Organisation,
    filter: &EntryFilter,
) -> impl Stream<Item = anyhow::Result<Vec<Logged>>> {
    let stretches = (0..org.entries).step_by(STRETCH as usize).map(move |start| async move {
        let positions = start..org.entries.min(start + STRETCH);
        Ok(tokio::spawn(stretch(api.clone(), org.name.clone(), filter.clone(), positions)).await??)
    });
    stream::iter(stretches).buffered(STRETCHES_IN_FLIGHT)
}

async fn stretch(
    api: Arc<dyn NativeApi>,
    org: String,
    filter: EntryFilter,
    mut positions: Range<u64>,
) -> Result<Vec<Logged>, Error> {
    let mut entries = Vec::new();
    while !positions.is_empty() {
        let page = api.page(&org, EntryFilter { from: Some(positions.start), ..filter.clone() }).await?;
        entries.extend(page.entries.into_iter().filter(|logged| logged.position < positions.end));
        // A recovery may have shortened the log meanwhile.
        positions = page.next..positions.end.min(page.size);
    }
    Ok(entries)
}
