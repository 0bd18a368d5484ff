//! Quantities as people read them.

/// `1 message`, or `2 messages`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// In the largest unit, and the next if that has anything.
pub fn duration(span_ms: u64) -> String {
    let seconds = span_ms / 1000;
    let parts = [
        (seconds / 86_400, "day"),
        (seconds / 3600 % 24, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
    ];
    let shown = parts.into_iter().skip_while(|&(count, _)| count == 0).take(2).filter(|&(count, _)| count > 0);
    let words: Vec<_> = shown.map(|(count, unit)| counted(count, unit)).collect();
    if words.is_empty() { "0 seconds".into() } else { words.join(" ") }
}
