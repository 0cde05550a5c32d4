use crate::support::{check_expressions, run};

#[test]
fn numbers() {
    check_expressions(
        r#"
        [ABS(-9223372036854775808), FLOOR(9007199254740993), SQUARE(-3), SIGN(-0.1), ABS("1")] => [9223372036854775808,9007199254740993,9,-1]
        [ROUND(-0.5), ROUND(1.256, 2), ROUND(1250, -2), TRUNC(-1.9), NUMBERBIN(17, 5)] => [-1,1.26,1300,-1,15]
        [POWER(2, 10), LOG(8, 2), SQRT(81), DEGREES(PI())] => [1024,3,9,180]
        [INTADD(9223372036854775807, 1), INTDIV(1, 0), INTMOD(1, 0), INTBITLEFTSHIFT(1, 64), INTMUL(1.5, 2)] => []
        [INTDIV(-7, 2), INTBITLEFTSHIFT(1, 40), INTMOD(-9223372036854775808, -1)] => [-3,1099511627776,0]
        "#,
    );
}

#[test]
fn rand_follows_the_seed() {
    let text = "SELECT VALUE [RAND(), RAND()]";
    assert_eq!(run(text), run(text));
    check_expressions("[RAND() = RAND(), RAND() BETWEEN 0 AND 1] => [false,true]");
}

#[test]
fn strings_count_characters() {
    check_expressions(
        r#"
        [LENGTH("né😀"), INDEX_OF("éaéa", "a", 2), LASTINDEXOF("éaéa", "é"), INDEX_OF("a", "b")] => [3,3,2,-1]
        [LEFT("éab", 2), RIGHT("abé", 1), SUBSTRING("aébc", 1, 2), SUBSTRING("a", 5, 1), REVERSE("aé")] => ["éa","é","éb","","éa"]
        [CONTAINS("ÉLAN", "él", true), STARTSWITH("Ab", "a"), ENDSWITH(1, "1"), STRINGEQUALS("ΟΣ", "ος", true)] => [true,false,true]
        [ContainsAllCS("Rice", "rice"), ContainsAnyCI("Rice", "rice"), IS_BOOLEAN(false)] => [false,true,true]
        [CONTAINS_ALL_CS("Rice", "rice"), CONTAINS_ALL_CI("Rice", "rice"), CONTAINS_ANY_CS("a", 1, "a")] => [false,true,true]
        [TRIM("xyaxby", "yx"), LTRIM(" a "), REPLACE("aXa", "a", "bb"), REPLACE("a", "", "b")] => ["axb","a ","bbXbb","a"]
        [LENGTH(REPLICATE("ab", 5000)), REPLICATE("ab", 5001), REPLICATE("", 1e18), CONCAT("a", 1)] => [10000,""]
        [STRINGSPLIT("a,,b", ","), STRINGJOIN(["a", "b"], "-"), STRINGJOIN([1], "")] => [["a","","b"],"a-b"]
        [SUBSTRINGAFTER("a.b.c", "."), SUBSTRINGBEFORE("a.b.c", "."), LASTSUBSTRINGAFTER("a.b.c", "."), LASTSUBSTRINGBEFORE("a.b.c", ".")] => ["b.c","a","c","a.b"]
        [REGEXMATCH("A\nb", "^a.b$", "is"), REGEXMATCH("a", "a", "q"), REGEXEXTRACT("k=12", "=(\\d+)", "", 1), REGEXEXTRACTALL("a1b22", "\\d+")] => [true,"12",["1","22"]]
        [TOSTRING({a: [1.0]}), STRINGTONUMBER(" 1e2 "), STRINGTONUMBER("inf"), STRINGTOARRAY("{}")] => ["{\"a\":[1]}",100]
        "#,
    );
}

#[test]
fn arrays() {
    check_expressions(
        r#"
        [ARRAY_CONTAINS([1], 1.0), ARRAY_CONTAINS([{a: 1, b: 2}], {a: 1}), ARRAY_CONTAINS([{a: 1, b: 2}], {a: 1}, true), ARRAY_CONTAINS(1, 1)] => [true,false,true]
        [ARRAY_SLICE([1, 2, 3], -2, 1), ARRAY_SLICE([1], -9), ARRAY_SLICE([1], 9), ARRAY_CONCAT([1], [[2]])] => [[2],[1],[],[1,[2]]]
        [ARRAY_MEDIAN([9, 1, 2, 4]), ARRAY_MEDIAN([]), ARRAY_SUM([]), ARRAY_MAX([1, "a"]), CHOOSE(2, "a", "b")] => [3,0,"a","b"]
        [SETUNION([2, 2], [1]), SETINTERSECT([1, 2], [2, 1]), SETDIFFERENCE([1, 2], [1]), SETEQUAL([1, 1], [1.0])] => [[2,1],[2,1],[2],true]
        OBJECTTOARRAY({b: 1, a: 2}, "n") => [{"n":"b","v":1},{"n":"a","v":2}]
        "#,
    );
}

#[test]
fn dates() {
    check_expressions(
        r#"
        [GETCURRENTDATETIME(), GETCURRENTTIMESTAMP(), AGO("dd", 4)] => ["2021-03-04T05:06:07.0080090Z",1614834367008,"2021-02-28T05:06:07.0080090Z"]
        DATETIMEADD("month", 1, "2024-01-31") => "2024-02-29T00:00:00.0000000Z"
        [DATETIMEADD("yy", 1, "9999-01-01"), DATETIMEADD("dd", 9e18, "2000-01-01"), TICKSTODATETIME(9e18), DATETIMEFROMPARTS(2023, 2, 29)] => []
        [DATETIMEDIFF("yy", "2020-12-31T23:59:59", "2021-01-01"), DATETIMEDIFF("hh", "1969-12-31T23:59", "1970-01-01")] => [1,1]
        [TICKSTODATETIME(-1), DATETIMETOTIMESTAMP("1969-12-31T23:59:59.9999Z")] => ["1969-12-31T23:59:59.9999999Z",-1]
        [DATETIMEBIN("1969-12-31T10:00:00", "dd"), DATETIMEBIN("2021-05-20", "mm", 3)] => ["1969-12-31T00:00:00.0000000Z","2021-04-01T00:00:00.0000000Z"]
        DATETIMEPART("hh", "2020-01-01T01:00:00+07:00") => 18
        DATETIMEFORMAT("2021-03-04T15:06:07.5", "ddd d MMM yy, h:mm tt .FFF") => "Thu 4 Mar 21, 3:06 PM .5"
        [IS_DATETIME("2021-02-30"), IS_DATETIME("20210203"), IS_DATETIME("2021-02-03T1é"), IS_DATETIME(1)] => [false,false,false,false]
        "#,
    );
}
