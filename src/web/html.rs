//! HTML as Markdown: the page's main content, with links that can be followed.

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use url::Position::AfterQuery;
use url::Url;

use super::nesting;
use crate::base::text::{fenced, one_line};

const UNSEEN: [&str; 9] =
    ["head", "title", "script", "style", "template", "svg", "iframe", "canvas", "select"];
const STACK_BYTES: usize = 32 << 20;

/// It runs on a thread of its own, for the sake of a stack that holds the deepest page.
pub fn to_markdown(html: &str, url: &Url) -> Result<String, String> {
    let converted = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, || convert(html, url));
        running.ok()?.join().ok()?
    });
    converted.ok_or("The page's HTML is too tangled to convert.".into())
}

/// The text of a line that may hold tags and entities.
pub fn plain(snippet: &str) -> String {
    let tree = HtmlToMarkdown::new().html_to_tree(snippet).ok();
    let tree = tree.filter(|tree| !nesting::is_too_deep(tree.root()));
    tree.map_or(snippet.into(), |tree| text_in(&tree.root()))
}

fn convert(html: &str, url: &Url) -> Option<String> {
    let parser = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let tree = parser.html_to_tree(&nesting::flatten(html)).ok()?;
    if nesting::is_too_deep(tree.root()) {
        return None;
    }
    let root = tree.root();
    let head = root.find(|node| node.tag_name() == Some("head"))?;
    let first = |tag| head.find(|node| node.tag_name() == Some(tag));
    let base = first("base").and_then(|base| url.join(&base.attr("href")?).ok());
    let converter = converter(base.unwrap_or_else(|| url.clone()));
    let main = root.find(|node| {
        node.tag_name() == Some("main") || node.attr("role").is_some_and(|role| role == "main")
    });
    let mut candidates = main.iter().chain([&root]);
    let body = candidates.find_map(|node| converter.convert(node).ok().filter(|it| !it.is_empty()));
    let title = first("title").map(|title| one_line(&text_in(&title), 200));
    Some(match (title, body) {
        (Some(title), Some(body)) if !title.is_empty() => format!("Title: {title}\n\n{body}"),
        (_, body) => body.unwrap_or_default(),
    })
}

fn converter(base: Url) -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(UNSEEN.into())
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            reference(handlers, element, &base)
        })
        .add_handler(vec!["pre"], code_block)
        .add_handler(vec!["table"], table)
        .build()
}

/// A link or an image. One that leads nowhere else on the web leaves only its words.
fn reference(handlers: &dyn Handlers, element: &Element, base: &Url) -> Option<HandlerResult> {
    let node = element.node;
    let (mark, attribute, content) = match element.tag {
        "img" => ("!", "src", node.attr("alt")?.replace(['[', ']'], "")),
        _ => ("", "href", handlers.walk_children_content(node, element.context)),
    };
    let target = node.attr(attribute).and_then(|it| base.join(&it).ok());
    let target = target.filter(|url| url[..AfterQuery] != base[..AfterQuery]);
    let target = target.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
    let words = content.trim();
    Some(match target {
        Some(url) if !words.is_empty() && !element.context.literal => {
            let url = url.as_str().replace('(', "%28").replace(')', "%29");
            let link = format!("{mark}[{}]({url})", one_line(words, usize::MAX));
            content.replacen(words, &link, 1).into()
        }
        _ => content.into(),
    })
}

/// Fences every `pre`, with or without a `code` inside, and leaves out the highlighter's markup.
fn code_block(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let code = element.node.find(|node| node.tag_name() == Some("code"));
    let language = code.iter().chain([element.node]).find_map(|node| {
        let classes = node.attr("class")?;
        let mut names = classes.split_whitespace();
        let language = names.find_map(|name| name.strip_prefix("language-"))?;
        Some(language.replace('`', ""))
    });
    let block = fenced(&language.unwrap_or_default(), &text_in(element.node));
    Some(format!("\n\n{block}\n\n").into())
}

/// The converter's own tables lose the headings of rows, and pad each cell to the widest.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let is_block = |node: &Node| {
        node != element.node && matches!(node.tag_name(), Some("table" | "pre" | "h1" | "h2"))
    };
    // A table that holds these lays out the page.
    if element.node.find(is_block).is_some() {
        let content = handlers.walk_children_content(element.node, element.context);
        return Some(format!("\n\n{}\n\n", content.trim()).into());
    }
    let words =
        |node: Node| one_line(&handlers.walk_children_content(&node, Context::BLOCK), usize::MAX);
    let cells = |row: Node| {
        let cells = children(&row, &["th", "td"]);
        Vec::from_iter(cells.map(|cell| words(cell).replace('|', "\\|")))
    };
    let rows: Vec<_> = children(element.node, &["thead", "tbody", "tfoot"])
        .flat_map(|section| children(&section, &["tr"]))
        .map(cells)
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        .collect();
    let mut lines = rows.iter().map(|row| format!("| {} |\n", row.join(" | ")));
    let caption: String = children(element.node, &["caption"]).map(words).collect();
    let heading = lines.next()?;
    let rule = "| --- ".repeat(rows.first()?.len());
    let body: String = lines.collect();
    let table = format!("{caption}\n\n{heading}{rule}|\n{body}");
    Some(format!("\n\n{}\n\n", table.trim()).into())
}

fn children<'a>(
    parent: &Node<'a>,
    tags: &'static [&str],
) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(parent.first_child(), Node::next_sibling)
        .filter(|node| node.tag_name().is_some_and(|tag| tags.contains(&tag)))
}

fn text_in(node: &Node) -> String {
    let inner = || String::from_iter(node.children().iter().map(|child| text_in(&child)));
    match (node.text(), node.tag_name()) {
        (Some(text), _) => text.to_string(),
        (_, Some("br")) => "\n".into(),
        (_, Some("script" | "style" | "button")) => String::new(),
        // Some highlighters make each line a block, with or without a line break in it.
        (_, Some("div")) => inner().trim_end_matches('\n').to_owned() + "\n",
        _ => inner(),
    }
}
