//! Small pieces of the logs' syntax.

/// What follows the first `marker`.
pub(super) fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker).map(|(_, rest)| rest)
}

pub(super) fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    after(text, start)?.split_once(end).map(|(inner, _)| inner)
}

/// The identifier or integer that the text starts with. It is safe to print, and short.
pub(super) fn word(text: &str) -> &str {
    let length = text.bytes().take(80).take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    &text[..length]
}

/// The integers of a list, whatever parts them. A negative one makes the list unreadable.
pub(super) fn numbers(text: &str) -> Option<Vec<usize>> {
    let parts = text.split(|letter: char| !letter.is_ascii_digit() && letter != '-');
    parts.filter(|part| !part.is_empty()).map(|part| part.parse().ok()).collect()
}

pub(super) fn float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// A null pointer is no address.
pub(super) fn address(text: &str) -> Option<u64> {
    let text = word(text);
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).ok().filter(|&address| address != 0)
}

/// The parts of a line from each of the `starts` to the next.
pub(super) fn parts(line: &str, starts: impl Iterator<Item = usize>) -> impl Iterator<Item = &str> {
    let mut starts = starts.peekable();
    std::iter::from_fn(move || Some(&line[starts.next()?..starts.peek().copied().unwrap_or(line.len())]))
}
