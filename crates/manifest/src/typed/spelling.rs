//! Suggestions for misspelt names.

/// The candidate that `word` is most likely a misspelling of, if any is near.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let max_distance = (word.len() / 3).clamp(1, 4);
    (candidates.into_iter())
        .filter(|candidate| {
            *candidate != word
                && candidate.len().abs_diff(word.len()) <= max_distance
                && word.len() <= 256
        })
        .map(|candidate| {
            (
                strsim::osa_distance(&lower, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= max_distance)
        .min()
        .map(|(_, candidate)| candidate)
}
