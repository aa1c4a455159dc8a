//! Numbers, durations and long messages, as people would say them.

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
