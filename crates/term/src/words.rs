//! Numbers, durations and long messages, formatted for people.

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A number of seconds in its two largest units: `45s`, `6m8s`, `58m`, `1h59m`, `3d4h`.
pub fn span(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86400);
    let (large, unit, small, small_unit) = match minutes {
        0 => (seconds, 's', 0, 's'),
        1..10 => (minutes, 'm', seconds % 60, 's'),
        10..60 => (minutes, 'm', 0, 's'),
        60..2880 => (hours, 'h', minutes % 60, 'm'),
        _ => (days, 'd', hours % 24, 'h'),
    };
    match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{small_unit}"),
    }
}

/// The start of a message's first line, with `…` if that is not all of it.
#[deprecated(note = "use `excerpt`, which keeps the cause at the end of a message")]
pub fn gist(message: &str) -> String {
    let message = message.trim();
    let start: String = message
        .lines()
        .next()
        .unwrap_or_default()
        .chars()
        .take(200)
        .collect();
    if start.len() < message.len() {
        format!("{} …", start.trim_end())
    } else {
        start
    }
}

/// The most characters of a message that an [`excerpt`] keeps.
const EXCERPT_CHARS: usize = 300;

/// A message on one line, [shortened](shorten) if it is long.
pub fn excerpt(message: &str) -> String {
    let mut joined = String::new();
    for line in message.lines().map(str::trim).filter(|l| !l.is_empty()) {
        if !joined.is_empty() {
            joined += if joined.ends_with([':', '.']) {
                " "
            } else {
                "; "
            };
        }
        joined += line.strip_prefix("* ").unwrap_or(line);
    }
    shorten(&joined, EXCERPT_CHARS).unwrap_or(joined)
}

/// `text` with `…` in place of its middle, or `None` if it has no more than `most` characters.
///
/// A wrapped error ends with its cause, so the end gets two thirds of the room.
pub fn shorten(text: &str, most: usize) -> Option<String> {
    text.chars().nth(most)?;
    let (head_end, _) = text.char_indices().nth(most / 3)?;
    let (tail_start, _) = text
        .char_indices()
        .nth_back((most - most / 3).saturating_sub(1))?;
    let (head, tail) = (&text[..head_end], &text[tail_start..]);
    // A word that the cut would split is dropped, unless it is very long.
    let is_short = |word: &str| word.len() < most / 10;
    let head =
        (head.rsplit_once(' ').filter(|(_, word)| is_short(word))).map_or(head, |(rest, _)| rest);
    let tail =
        (tail.split_once(' ').filter(|(word, _)| is_short(word))).map_or(tail, |(_, rest)| rest);
    Some(format!("{head} … {tail}"))
}
