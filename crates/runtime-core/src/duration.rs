//! Durations as people write them.

use std::time::Duration;

/// Read a duration such as `90s`, `10m` or `1h30m`. It must be above zero, and at most a year.
///
/// ```
/// # use plimsoll_runtime_core::parse_duration;
/// assert_eq!(parse_duration("1m30s").map(|d| d.as_secs()), Ok(90));
/// assert!(parse_duration("10").is_err());
/// assert!(parse_duration("-5m").is_err());
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let signed: jiff::SignedDuration = text
        .parse()
        .map_err(|_| format!("{text:?} is not a duration such as 30s, 10m or 1h30m"))?;
    Duration::try_from(signed)
        .ok()
        .filter(|duration| !duration.is_zero() && *duration <= YEAR)
        .ok_or_else(|| format!("the duration {text:?} must be above zero and at most a year"))
}
