//! Seeded comparisons with models that are too slow, or too simple, to be wrong.

use fastrand::Rng;

use super::*;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn like_by_backtracking(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| like_by_backtracking(rest, &text[skipped..])),
        (['!', wanted @ ('%' | '_' | '!'), rest @ ..], _) => {
            text.first() == Some(wanted) && like_by_backtracking(rest, &text[1..])
        }
        ([wanted, rest @ ..], [found, text @ ..]) => [*found, '_'].contains(wanted) && like_by_backtracking(rest, text),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[test]
fn like_agrees_with_trying_every_split() {
    let mut match_count = 0;
    for seed in 0..10_000 {
        let random = &mut Rng::with_seed(seed);
        let pattern: Vec<_> = (0..random.usize(..8)).map(|_| pick(random, &['a', '😀', '%', '%', '_', '!'])).collect();
        let text: Vec<_> = (0..random.usize(..8)).map(|_| pick(random, &['a', 'a', '😀', '😀', '%', '!'])).collect();
        let selector = format!("s LIKE '{}' ESCAPE '!'", String::from_iter(&pattern));
        let expected = like_by_backtracking(&pattern, &text);
        assert_eq!(
            matches(&selector, &with_text(&String::from_iter(&text))),
            expected,
            "seed {seed}: {selector} {text:?}"
        );
        match_count += usize::from(expected);
    }
    assert!(match_count > 500, "only {match_count} patterns matched");
}

/// A condition with no more parentheses than SQL needs, and its truth: 0 is false, 1 unknown and 2 true.
fn condition(random: &mut Rng, depth: u8, floor: u8) -> (String, u8) {
    let precedence = if depth == 0 { 3 } else { random.u8(..4) };
    let mut operand = || condition(random, depth - 1, precedence);
    let (text, truth) = match precedence {
        0 | 1 => match (operand(), operand(), precedence) {
            ((left, a), (right, b), 0) => (format!("{left} OR {right}"), a.max(b)),
            ((left, a), (right, b), _) => (format!("{left} AND {right}"), a.min(b)),
        },
        2 => {
            let (inner, truth) = operand();
            (format!("NOT {inner}"), 2 - truth)
        }
        _ => {
            let atoms =
                [("qty > 5", 0), ("city IS NULL", 0), ("missing = 1", 1), ("qty BETWEEN 1 AND 9", 2), ("rush", 2)];
            let (atom, truth) = pick(random, &atoms);
            (atom.into(), truth)
        }
    };
    (if precedence < floor { format!("({text})") } else { text }, truth)
}

#[test]
fn logic_agrees_with_sqls_truth_tables_and_precedence() {
    let message = order();
    for seed in 0..2000 {
        let (selector, expected) = condition(&mut Rng::with_seed(seed), 5, 0);
        let expected = [Some(false), None, Some(true)][usize::from(expected)];
        assert_eq!(truth(&selector, &message), expected, "seed {seed}: {selector}");
    }
}

#[test]
fn any_mix_of_tokens_is_refused_or_has_one_truth() {
    let tokens = "qty big city rush missing 1 .5 0x 'a%' ' ( ) , + - * / % = <> < NOT AND OR IS NULL LIKE IN REGEX( 北";
    let tokens: Vec<_> = tokens.split(' ').collect();
    let (message, mut accepted_count) = (order(), 0);
    for seed in 0..50_000 {
        let random = &mut Rng::with_seed(seed);
        let selector = (0..random.usize(1..7)).map(|_| pick(random, &tokens)).collect::<Vec<_>>().join(" ");
        if Selector::parse(&selector).is_ok() {
            let is_unknown = truth(&selector, &message).is_none();
            assert_eq!(matches(&format!("({selector}) IS NULL"), &message), is_unknown, "seed {seed}: {selector}");
            accepted_count += 1;
        }
    }
    assert!(accepted_count > 1000, "only {accepted_count} selectors were accepted");
}
