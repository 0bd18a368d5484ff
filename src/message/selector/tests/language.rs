//! What each part of the language means. In a table, `;` separates selectors.

use super::*;
use crate::message::wire::Writer;
use crate::message::{Field, JavaStr, MessageId, ProducerId, schema::code};

#[track_caller]
fn check(message: &Message, expected: Option<bool>, table: &str) {
    for selector in table.split(';') {
        assert_eq!(truth(selector.trim(), message), expected, "{selector}");
    }
}

#[track_caller]
fn are_true(table: &str) {
    check(&order(), Some(true), table);
}

#[track_caller]
fn are_false(table: &str) {
    check(&order(), Some(false), table);
}

#[track_caller]
fn are_unknown(table: &str) {
    check(&order(), None, table);
}

#[test]
fn literals_are_written_as_in_java() {
    are_true("qty = 5L; qty = 0x5; short = 0X12c; short = 0454; qty = 5.; qty = .5e1; qty = 50E-1; 0L = 0");
    are_true("-9223372036854775808 < -9223372036854775807; city = 'O''Fallon'; '' = ''; rush = tRuE");
}

#[test]
fn comments_and_blanks_are_skipped() {
    are_true("qty /* a\n* b */ = -- five\r\n\t\x0c5; qty--3 = 8; qty=5AND(rush); '--/*' LIKE '--/_'");
    assert!(matches(" \n", &order()) && matches("", &order()));
}

#[test]
fn names_keep_their_case_and_may_be_in_any_script() {
    are_true("城市 = '北京'; QTY IS NULL; $é_1€ IS NULL; नमस्ते IS NULL; android IS NULL; regex IS NULL");
}

#[test]
fn operators_bind_as_in_sql() {
    are_true("1 + 2 * 3 = 7; 10 - 4 - 3 = 3; -qty + 6 = 1; 12 / 2 / 3 = 2; (1 + 2) * 3 = 9; TRUE OR TRUE AND FALSE");
    are_true("NOT qty = 6; NOT city LIKE 'B%'; NOT qty IS NULL; NOT rush OR rush; rush = NOT FALSE; qty > 1 = TRUE");
    are_true("qty BETWEEN 1 + 1 AND 9 AND rush; NOT NOT rush; - - +qty = 5");
    are_false("NOT rush AND FALSE; NOT qty < 6");
}

#[test]
fn numbers_of_any_two_types_compare() {
    are_true("qty > byte; byte < qty; 300 = short; price > short - 290; -short < 0; price > ratio; qty = 5.0");
    are_true("big > 9007199254740992; big = 9007199254740992.0; ratio > 0.1; qty <= 5; qty >= 5; qty <> 6");
}

#[test]
fn arithmetic_follows_java_but_divides_in_double() {
    are_true("qty / 2 = 2.5; qty % 2 = 1; -4 % 2 = 0; 2147483647 + 1 < 0; 2147483647 + 1L > 0; 1 / 0 > big");
    are_true("0 / 0 = 0 / 0; 0 / 0 > 1 / 0");
    are_unknown("qty + city = 1; -city = 1; rush * 2 = 2; city - 'n' = 'x'; city + missing = 'x'");
}

#[test]
fn plus_joins_a_string_with_anything_as_java_prints_it() {
    are_true("城市 + '!' + qty + rush = '北京!5true'; '' + ratio + ' ' + price + ' ' + 2.0 = '0.1 19.5 2.0'");
    are_true("'' + 1e7 + ' ' + 0.00015 + ' ' + -1 / 0 + ' ' + 0 / 0 = '1.0E7 1.5E-4 -Infinity NaN'");
}

#[test]
fn a_missing_property_is_unknown() {
    are_unknown("missing; nothing; missing = 1; missing <> 1; missing < 1; qty < missing; missing + 1 = 2; NULL");
    are_unknown("missing LIKE '%'; missing IN ('a'); missing BETWEEN 1 AND 2; missing AND rush; missing OR FALSE");
    are_true("missing OR rush; missing IS NULL; nothing IS NULL; qty IS NOT NULL; qty NOT BETWEEN missing AND 1");
    are_false("missing AND FALSE; qty IS NULL; blob IS NULL; qty BETWEEN missing AND 1");
}

#[test]
fn null_on_the_right_of_equals_behaves_as_in_activemq() {
    are_true("missing = nothing; qty <> missing");
}

#[test]
fn values_of_different_kinds_are_unequal_and_unordered() {
    are_false("digits = 12; qty = '5'; rush = 1; digits > 1; digits <= 1; qty; qty LIKE '5'; blob = 'x'");
    are_false("city BETWEEN 1 AND 2; city NOT BETWEEN 1 AND 2");
    are_unknown("qty IN ('5'); qty NOT IN ('5')");
    are_true("digits <> 12; city < 城市");
}

#[test]
fn the_prefix_reads_a_string_as_the_type_that_it_meets() {
    let converted =
        |table: &str| table.split(';').map(|s| format!("convert_string_expressions:{s}")).collect::<Vec<_>>();
    are_true(
        &converted("digits = 12; qty < digits; digits > 11.5; 'TRUE' = rush; rush <> 'no'; price = ' 19.5d'").join(";"),
    );
    are_false(&converted("city > 0; '5.0' = qty; digits = '012'; 'inf' = 1 / 0").join(";"));
}

#[test]
fn in_looks_for_a_whole_string() {
    are_true("city IN ('a', 'O''Fallon'); city NOT IN ('O', 'o''fallon'); JMSDeliveryMode in ('NON_PERSISTENT')");
}

#[test]
fn like_counts_characters_and_honours_the_escape() {
    are_true(
        "城市 LIKE '北_'; mood LIKE 'a__b'; mood LIKE '%😀%'; city LIKE '%a_l%'; '' LIKE '%%'; city NOT LIKE '.*'",
    );
    are_true("'1%_!' LIKE '1!%!_!!' ESCAPE '!'; 'a!b!' LIKE 'a!b!' ESCAPE '!'; 'a%' LIKE '_京%' ESCAPE '京'");
    are_false("'aba' LIKE 'ab%ba'; '' LIKE '_'; '12' LIKE '1!%' ESCAPE '!'; city LIKE 'o%'");
}

#[test]
fn regex_searches_with_javas_classes() {
    are_true(
        r"REGEX('Fal+', city); regex('^\d$', qty); REGEX(digits, 'a12'); REGEX('\Q.*\E\<\p{Alpha}\p{L}', '.*<a北')",
    );
    are_false(r"REGEX('\w', 城市); REGEX('[\p{Alpha}\d]', '٣é'); REGEX('', missing); REGEX(missing, city)");
    are_unknown("REGEX('(' + '', city)");
}

#[test]
fn lists_are_made_split_and_searched() {
    are_true("INLIST(MAKELIST(1, missing, 5L), qty); INLIST(SPLIT(tags, ','), 'green'); INLIST(SPLIT('', ','), '')");
    are_true("INLIST(SPLIT(tags, ',', -1), ''); INLIST(SPLIT(tags, ',', 2), 'green,,'); INLIST(SPLIT(城市, ''), '京')");
    are_false("INLIST(SPLIT(tags, ','), ''); INLIST(MAKELIST('5'), qty); INLIST(MAKELIST(missing), missing)");
    are_unknown("INLIST(SPLIT(missing, ','), 'a'); INLIST(city, 'a')");
}

#[test]
fn replace_works_as_javas_replace_all() {
    are_true(r"REPLACE(city, 'l+', 'L') = 'O''FaLon'; REPLACE('abc', 'b*', '-') = '-a--c-'");
    are_true(r"REPLACE(digits, '(?<one>1)(2)(3)?', '$2x${one}$3\$$10') = '2x1$10'");
    are_unknown(r"REPLACE(missing, 'a', 'b') = ''; REPLACE(city, 'a', '$1') = ''; REPLACE(city, 'a', '\') = ''");
}

#[test]
fn headers_have_activemqs_names_and_forms() {
    check(
        &order(),
        Some(true),
        "JMSDestination = 'queue://orders'; JMSPriority = 4; JMSExpiration = 0; JMSXGroupSeq = 0;
         JMSActiveMQBrokerPath = 'null'; JMSActiveMQBrokerInTime = 0; JMSActiveMQBrokerOutTime = 0;
         NOT JMSXGroupFirstForConsumer; JMSReplyTo IS NULL; JMSType IS NULL; JMSCorrelationID IS NULL;
         JMSXGroupID IS NULL; JMSXUserID IS NULL; JMSXProducerTXID IS NULL",
    );
    let (mut transaction, mut path) = (Vec::new(), Vec::new());
    Writer(&mut transaction).object(code::LOCAL_TRANSACTION_ID).i64(7).object(code::CONNECTION_ID).string("ID:c");
    Writer(&mut path).raw(&[1, 0, 2]).object(code::BROKER_ID).string("a").object(code::BROKER_ID).string("b");
    let producer = ProducerId { connection: JavaStr(b"ID:c"), session: 1, value: 2 };
    let sent = draft()
        .id(MessageId { producer, sequence: 3, ..MessageId::default() })
        .persistent(true)
        .timestamp_ms(1000)
        .expiration_ms(2000)
        .reply_to(&Destination::topic("replies"))
        .jms_type("refund")
        .correlation_id("c-3")
        .group("g", 2)
        .text_property("JMSXUserID", "ann")
        .encoded(Field::Transaction, transaction)
        .encoded(Field::BrokerPath, path)
        .build();
    check(
        &Draft::forward(&sent, &Destination::queue("audit")).build(),
        Some(true),
        "JMSDestination = 'queue://orders'; JMSMessageID = 'ID:c:1:2:3'; JMSDeliveryMode = 'PERSISTENT';
         JMSExpiration - JMSTimestamp = 1000; JMSReplyTo = 'topic://replies'; JMSType = 'refund';
         JMSCorrelationID = 'c-3'; JMSXGroupID = 'g'; JMSXGroupSeq = 2; JMSXUserID = 'ann';
         JMSXProducerTXID = 'TX:ID:c:7'; JMSActiveMQBrokerPath = '[a, b]'",
    );
    let mut xid = Vec::new();
    Writer(&mut xid).object(code::XA_TRANSACTION_ID).i32(86).bytes(&[1, 0xfe]).bytes(&[0x2a]);
    let sent = draft().encoded(Field::OriginalTransaction, xid).build();
    assert!(matches("JMSXProducerTXID = 'XID:[86,globalId=1fffffffe,branchId=2a]'", &sent));
}

#[test]
fn the_delivery_count_comes_from_the_broker() {
    let third = Selector::parse("JMSRedelivered AND JMSXDeliveryCount = 3").unwrap();
    assert!(!third.matches(&order()) && third.matches_delivery(&order(), 2));
    let redelivered = draft().redeliveries(2).build();
    assert!(third.matches(&redelivered) && !third.matches_delivery(&redelivered, 0));
}

#[test]
fn a_refusal_says_what_is_wrong_and_where() {
    assert_eq!(refusal("城市 != 'a'\n"), r#"invalid selector: write <> for "not equal", at character 4 ("!= 'a'\n")"#);
    assert_eq!(refusal("a ="), "invalid selector: expected a value, at the end");
    for (selector, problem, position) in [
        ("a = 'b", "never closed", 5),
        ("a = 'b''", "never closed", 5),
        ("a /* b", "never closed", 3),
        ("a = \"b\"", "single quotes", 5),
        ("a # b", "no meaning", 3),
        ("a == 1", "expected a value", 4),
        ("a b", "an operator or the end", 3),
        ("(a b", "an operator or )", 4),
        ("a + 1", "true or false", 1),
        ("a OR 'b'", "true or false", 6),
        ("a > 'b'", "ordered", 5),
        ("a < b < c", "ordered", 1),
        ("a BETWEEN 1 OR 2", "upper bound", 13),
        ("a = NULL", "IS NULL", 5),
        ("TRUE = 1", "cannot be compared", 1),
        ("a IS 1", "expected NULL", 6),
        ("a NOT 1", "BETWEEN, LIKE or IN", 7),
        ("a IN (1)", "single quotes", 7),
        ("a + b IN ('c')", "name on its left", 1),
        ("a LIKE 'b' ESCAPE 'cd'", "one character", 19),
        ("a = 09", "octal", 5),
        ("a = 9223372036854775808", "fit a long", 5),
        ("a = 99999999999999999999", "fit a long", 5),
        ("UPPER(a) = 'A'", "unknown function", 1),
        ("REGEX(a)", "REGEX(pattern, value)", 1),
        ("REGEX('(?=a)', b)", "look-around", 1),
        ("a OR xpath '//b'", "XPATH and XQUERY are not supported", 6),
        ("XQUERY '//b'", "XPATH and XQUERY are not supported", 1),
        ("convert_string_expressions:a b", "an operator", 30),
    ] {
        let refusal = refusal(selector);
        assert!(
            refusal.contains(problem) && refusal.contains(&format!("character {position} ")),
            "{selector}: {refusal}"
        );
    }
}

#[test]
fn selectors_are_equal_by_text_and_cross_threads() {
    let selector = std::thread::spawn(|| Selector::parse("a = 1").unwrap()).join().unwrap();
    assert_eq!(selector, Selector::parse(selector.text()).unwrap());
    assert_ne!(selector, Selector::parse("a=1").unwrap());
}
