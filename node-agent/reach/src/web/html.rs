//! From HTML to the text that a reader would call the page.

use std::{
    io,
    time::{Duration, Instant},
};

use html2text::{Element, Handle, RcDom, config};
use url::Url;

/// Parsing takes time as the square of a page's nesting.
const MAX_PARSING: Duration = Duration::from_secs(10);
/// Rendering copies text once for each level. Below this one, only the words are kept.
const MAX_DEPTH: usize = 48;
/// Lines are left as long as their paragraphs.
const WIDTH: usize = 100_000;

const FURNITURE: [&str; 10] =
    ["head", "nav", "aside", "footer", "script", "style", "template", "svg", "dialog", "select"];

/// Each line of metadata, and the `meta` elements that can give it.
const METADATA: [(&str, [&str; 2]); 3] = [
    ("Author", ["author", "article:author"]),
    ("Published", ["article:published_time", "date"]),
    ("Description", ["description", "og:description"]),
];

pub(super) struct Page {
    pub text: String,
    pub metadata: Vec<(&'static str, String)>,
}

impl Page {
    pub fn parse(html: &str, url: &Url) -> Result<Self, String> {
        let dom = parse(html)?;
        let all = descendants(&dom.document);
        let named = |wanted: &'static str| all.iter().filter(move |node| name(node) == wanted);

        let mut metadata = Vec::new();
        if let Some(title) = named("title").next() {
            metadata.push(("Title", words(title)?));
        }
        for (line, keys) in METADATA {
            let key = |meta: &Handle| attribute(meta, "name").or_else(|| attribute(meta, "property"));
            let meta = named("meta").find(|meta| key(meta).is_some_and(|key| keys.contains(&key.as_str())));
            metadata.extend(meta.and_then(|meta| attribute(meta, "content")).map(|content| (line, content)));
        }
        let only = |wanted| <[_; 1]>::try_from(named(wanted).collect::<Vec<_>>()).ok().map(|[node]| node);
        let content = only("main").or_else(|| only("article")).unwrap_or(&dom.document);
        prune(content, url, 0);
        Ok(Self { text: render(content.children.take())?, metadata })
    }
}

/// The words of a fragment of HTML, on one line.
pub(super) fn plain(html: &str) -> Result<String, String> {
    words(&parse(html)?.document)
}

fn parse(html: &str) -> Result<RcDom, String> {
    let source = UntilDeadline { rest: html.as_bytes(), deadline: Instant::now() + MAX_PARSING };
    config::plain().parse_html(source).map_err(|_| "The page's HTML takes too long to parse.".to_owned())
}

struct UntilDeadline<'a> {
    rest: &'a [u8],
    deadline: Instant,
}

impl io::Read for UntilDeadline<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() < self.deadline {
            self.rest.read(buffer)
        } else {
            Err(io::ErrorKind::TimedOut.into())
        }
    }
}

/// Removes what is not content, and makes each link whole.
fn prune(node: &Handle, url: &Url, depth: usize) {
    if let Element { attrs, .. } = &node.data {
        for link in attrs.borrow_mut().iter_mut().filter(|attribute| &*attribute.name.local == "href") {
            if let Ok(whole) = url.join(&link.value) {
                link.value = whole.as_str().into();
            }
        }
    }
    if depth == MAX_DEPTH {
        node.children.replace(leaves(node));
    } else {
        node.children.borrow_mut().retain(|child| !is_furniture(child));
        node.children.borrow().iter().for_each(|child| prune(child, url, depth + 1));
    }
}

fn is_furniture(node: &Handle) -> bool {
    FURNITURE.contains(&name(node)) || attribute(node, "hidden").is_some()
}

fn words(node: &Handle) -> Result<String, String> {
    Ok(render(leaves(node))?.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn render(nodes: Vec<Handle>) -> Result<String, String> {
    let dom = RcDom::default();
    dom.document.children.replace(nodes);
    // Raw mode gives a table's cells one after the other, so nested tables cost no layout.
    let style = config::plain_no_decorate()
        .raw_mode(true)
        .allow_width_overflow()
        .link_footnotes(true)
        .no_link_wrapping();
    let text = style.dom_to_render_tree(&dom).and_then(|tree| style.render_to_string(tree, WIDTH));
    text.map_err(|error| format!("The page's HTML cannot be shown: {error}."))
}

/// The texts below `node`.
fn leaves(node: &Handle) -> Vec<Handle> {
    let mut below = walk(node, |node| !is_furniture(node));
    below.retain(|node| name(node).is_empty());
    below
}

fn descendants(node: &Handle) -> Vec<Handle> {
    walk(node, |_| true)
}

/// In the document's order, and without recursion.
fn walk(node: &Handle, enter: impl Fn(&Handle) -> bool) -> Vec<Handle> {
    let (mut found, mut ahead) =
        (Vec::new(), node.children.borrow().iter().rev().cloned().collect::<Vec<_>>());
    while let Some(node) = ahead.pop() {
        if enter(&node) {
            ahead.extend(node.children.borrow().iter().rev().cloned());
            found.push(node);
        }
    }
    found
}

/// Empty for a node that is not an element.
fn name(node: &Handle) -> &str {
    if let Element { name, .. } = &node.data { &name.local } else { "" }
}

fn attribute(node: &Handle, wanted: &str) -> Option<String> {
    let Element { attrs, .. } = &node.data else { return None };
    attrs
        .borrow()
        .iter()
        .find(|attribute| &*attribute.name.local == wanted)
        .map(|found| found.value.to_string())
}
