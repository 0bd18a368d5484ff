//! Large selectors and large messages. An algorithm that backtracked would not finish these.

use super::super::limits::*;
use super::*;

#[test]
fn long_chains_are_not_nesting() {
    let alternatives: Vec<_> = (0..5000).rev().map(|number| format!("qty={number}")).collect();
    assert!(matches(&alternatives.join(" OR "), &order()));
    assert!(matches(&format!("{}rush", "rush AND ".repeat(7000)), &order()));
    assert!(matches(&format!("{}0 = 30000", "1+".repeat(30_000)), &order()));
    assert!(matches(&format!("{}rush", "rush=".repeat(13_000)), &order()));
}

#[test]
fn text_past_the_limit_is_refused() {
    let longest = format!("{}rush", " ".repeat(TEXT_BYTES_MAX - 4));
    assert!(matches(&longest, &order()));
    assert!(refusal(&(longest + " ")).contains("limit of 65536 bytes"));
    assert!(refusal(&"北".repeat(TEXT_BYTES_MAX)).contains("limit of 65536 bytes"));
}

#[test]
fn the_deepest_nesting_fits_a_threads_stack_and_deeper_is_refused() {
    for (open, close, levels) in
        [("(", ")", 1), ("NOT ", "", 1), ("-", "", 1), ("MAKELIST(", ")", 1), ("SPLIT(", ",s)", 1), ("1+(", ")", 2)]
    {
        // Inside `(…) IS NULL` is one level down already.
        let nested = |count| format!("({}missing{}) IS NULL", open.repeat(count), close.repeat(count));
        let count = if open == "SPLIT(" { REGEX_COUNT_MAX } else { (NESTING_MAX - 1) / levels };
        assert_eq!(matches(&nested(count), &order()), open != "MAKELIST(", "{open}");
        assert!(refusal(&nested(NESTING_MAX)).contains("limit of 256 levels"), "{open}");
    }
}

#[test]
fn like_does_not_backtrack() {
    let message = with_text(&"a".repeat(100_000));
    assert!(!matches(&format!("s LIKE '{}%b%'", "%a".repeat(5000)), &message));
    assert!(!matches(&format!("s LIKE '%{}b%'", "a".repeat(50_000)), &message));
    assert!(matches(&format!("s LIKE '{0}%{1}%{0}'", "_".repeat(1000), "a_".repeat(64)), &message));
    assert!(refusal(&format!("s LIKE '%{}b%'", "a_".repeat(64))).contains("128 characters"));
}

#[test]
fn regular_expressions_are_bounded_and_do_not_backtrack() {
    assert!(!matches("REGEX('^(a+)+b', s)", &with_text(&"a".repeat(10_000))));
    assert!(refusal("REGEX('((a{100}){100}){100}', s)").contains("size limit"));
    assert!(refusal(&format!("REGEX('{}', s)", "a".repeat(REGEX_TEXT_BYTES_MAX + 1))).contains("limit of 8192"));
    assert!(refusal(&("REGEX(s, s) OR ".repeat(REGEX_COUNT_MAX + 1) + "s")).contains("100 regular expressions"));
}

#[test]
fn classes_that_ignore_case_are_limited_across_a_selector() {
    let selector = |flags, count| vec![format!("REGEX('(?{flags})[a-c][x-z]', s)"); count].join(" AND ");
    assert!(matches(&selector("si", FOLDED_CLASSES_MAX / 2), &with_text("BY")));
    assert!(refusal(&selector("si", FOLDED_CLASSES_MAX / 2 + 1)).contains("32 character classes"));
    assert!(matches(&selector("s", FOLDED_CLASSES_MAX), &with_text("by")));
    assert!(matches("REGEX(s, '') IS NULL", &with_text(&format!("(?i){}", r"\p{Any}".repeat(1000)))));
}

#[test]
fn a_string_that_would_grow_past_the_budget_is_null() {
    let doubled = |count| format!("{}s{} IS NULL", "REPLACE(".repeat(count), ", '(a+)', '$1$1')".repeat(count));
    assert!(!matches(&doubled(8), &with_text("a")));
    assert!(matches(&doubled(64).replace("$1$1", &"$1".repeat(200)), &with_text("a")));

    let message = with_text(&"a".repeat(100_000));
    assert!(matches(&format!("{}s IS NOT NULL", "s+".repeat(9)), &message));
    assert!(matches(&format!("{}s IS NULL", "s+".repeat(30_000)), &message));
}

#[test]
fn a_series_of_searches_past_the_budget_is_null() {
    assert!(matches("INLIST(SPLIT(s, ','), 'b')", &with_text(&("a,".repeat(5000) + "b"))));
    assert!(matches("SPLIT(s, ',') IS NULL", &with_text(&"a,".repeat(100_000))));
}
