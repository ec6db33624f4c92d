//! A bar on the terminal while an export is read. It goes when the export does.

use aedile_ledger::api::Export;
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{options::Options, output};

/// How long an export is.
#[derive(Clone, Copy)]
pub enum Extent {
    Bytes(u64),
    /// An entry is a line. The few other lines count too, which is near enough.
    Entries(u64),
    Unknown,
}

pub fn show(export: Export, doing: &str, extent: Extent, options: &Options) -> Export {
    let (bar, template) = match extent {
        Extent::Bytes(total) | Extent::Entries(total) => {
            (ProgressBar::new(total), "{msg}  {bar:30} {percent}%  {elapsed}, {eta} left")
        }
        Extent::Unknown => (ProgressBar::no_length(), "{msg}  {bytes}  {elapsed}"),
    };
    match ProgressStyle::with_template(template) {
        Ok(style) if !options.json && !bar.is_hidden() => {
            advance(export, extent, bar.with_style(style).with_message(output::line(doing)))
        }
        _ => export,
    }
}

fn advance(export: Export, extent: Extent, bar: ProgressBar) -> Export {
    let size = move |bytes: &[u8]| match extent {
        Extent::Entries(_) => bytes.iter().filter(|byte| **byte == b'\n').count(),
        Extent::Bytes(_) | Extent::Unknown => bytes.len(),
    };
    export.inspect_ok(move |bytes| bar.inc(size(bytes) as u64)).boxed()
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn the_bar_counts_what_passes_and_changes_none_of_it() {
        let pieces = ["one\ntw", "o\n"];
        for (extent, position) in [(Extent::Entries(2), 2), (Extent::Bytes(8), 8), (Extent::Unknown, 8)] {
            let (bar, export) = (ProgressBar::hidden(), stream::iter(pieces.map(|it| Ok(it.into()))).boxed());
            let passed: Vec<_> = advance(export, extent, bar.clone()).try_collect().await.unwrap();
            assert_eq!(passed, pieces);
            assert_eq!(bar.position(), position);
        }
    }
}
