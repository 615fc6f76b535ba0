//! An index's address may hold a password or a token in any part but its host.

/// The text with each URL cut down to its scheme and host, and each bare path without its query.
pub(super) fn redact(text: &str) -> String {
    let redact_word = |word: &str| {
        let (word, space) = word.split_at(word.trim_end().len());
        match (word.split_once("://"), word.split_once('?')) {
            (Some((scheme, _)), _) if scheme.ends_with("file") => format!("{word}{space}"),
            (Some((scheme, rest)), _) => format!("{scheme}://{}/…{space}", host(rest)),
            (None, Some((path, _))) if path.contains('/') => format!("{path}?…{space}"),
            (None, _) => format!("{word}{space}"),
        }
    };
    text.split_inclusive(char::is_whitespace).map(redact_word).collect()
}

/// From what follows the scheme. People paste passwords unescaped, so the host is sought after the last `@` of all.
fn host(rest: &str) -> &str {
    match rest.rsplit_once('@') {
        // The `@` may be a part of the query, and then so is what follows it.
        Some((before, _)) if before.contains('?') => "",
        Some((_, after)) => host(after),
        None => rest.split(['/', '?', '#']).next().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scheme_and_host_of_a_url_are_left() {
        for url in ["me:KEY@pypi.example/simple", "me:a/K@EY@pypi.example", "pypi.example/KEY/", "pypi.example?t=KEY"] {
            assert_eq!(redact(&format!("see https://{url}\nnow")), "see https://pypi.example/…\nnow");
        }
        assert_eq!(redact("https://a.example?t=K@EY url: /simple?t=KEY"), "https:///… url: /simple?…");
        let harmless = "Is it  there? No: file:///wheels /usr/lib\n";
        assert_eq!(redact(harmless), harmless);
    }
}
