//! Every relative link in the repository's Markdown files leads to a file, and to a heading if it names one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::{DirEntry, WalkDir};

use crate::support::{Sandbox, repository};

/// The Markdown files below `root`, but for those of builds, of runs and of hidden folders.
fn pages(root: &Path) -> Vec<PathBuf> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_a_run = entry.file_type().is_dir() && entry.path().parent() == Some(&root.join("reports"));
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || is_a_run)
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_ours);
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension() == Some("md".as_ref())).collect()
}

fn events(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// The anchors that GitHub gives a page's headings. A heading that repeats gets `-1`, then `-2`, and so on.
fn anchors(text: &str) -> HashSet<String> {
    let (mut anchors, mut heading) = (HashSet::new(), String::new());
    for event in events(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = heading.to_lowercase().replace(' ', "-");
                plain.retain(|it| it.is_alphanumeric() || it == '-' || it == '_');
                let (mut anchor, mut repeats) = (plain.clone(), 0);
                while !anchors.insert(anchor) {
                    repeats += 1;
                    anchor = format!("{plain}-{repeats}");
                }
            }
            _ => {}
        }
    }
    anchors
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if !target.exists() {
        return false;
    }
    anchor.is_empty() || fs::read_to_string(target).is_ok_and(|text| anchors(&text).contains(anchor))
}

/// Each as `page: link`.
fn broken_links(root: &Path) -> Vec<String> {
    let mut broken = Vec::new();
    for page in pages(root) {
        for event in events(&fs::read_to_string(&page).unwrap()) {
            if let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event
                && !link.contains("://")
                && !leads_somewhere(&page, &link)
            {
                broken.push(format!("{}: {link}", page.strip_prefix(root).unwrap().display()));
            }
        }
    }
    broken
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let pages = pages(repository());
    for page in ["README.md", "CHANGELOG.md", "docs/reference/glossary.md", "kernels/README.md", "reports/README.md"] {
        assert!(pages.contains(&repository().join(page)), "{page} is not checked");
    }
    let broken = broken_links(repository());
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_found_beside_links_that_hold() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "docs/page.md",
        "# The `--shard I/N` flag\n## Data\n## Data\n```sh\n# a comment\n```\n[up](../a.md#top)",
    );
    sandbox.write(
        "a.md",
        "# Top\n[a](docs/page.md#the---shard-in-flag) [b](docs/page.md#data-1) [c](#top) [d](https://example.com) `[e](code)`\n\n\
         | table |\n| --- |\n| [f](docs/gone.md) [g](docs/page.md#a-comment) [h](#data) |",
    );
    assert_eq!(broken_links(&sandbox.path("")), ["a.md: docs/gone.md", "a.md: docs/page.md#a-comment", "a.md: #data"]);
}
