use super::*;

/// `label|word|count`.
fn read(row: &str) -> String {
    match parse(row) {
        Ok(PairRow::Pair(pair) | PairRow::Scala(pair)) => {
            format!("{}|{}|{}", pair.label.unwrap_or_default(), pair.word, pair.count)
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn every_form_gives_its_word_as_written() {
    for (row, expected) in [
        ("Word,3", "|Word|3"),
        (" word ;\u{a0}3 ;;", "|word|3"),
        ("\u{feff}word,3.0", "|word|3"),
        ("word,\t3", "|word,|3"),
        ("\"Hello\"\t3", "|\"Hello\"|3"),
        ("\"Hello\"\t\"3\"", "|Hello|3"),
        ("New York\t3", "|New York|3"),
        ("\"New York\",\"3\"", "|New York|3"),
        ("\"a,\"\"b\"\"\t;\",3", "|a,\"b\"\t;|3"),
        ("a;b,3", "|a;b|3"),
        ("Jan-01 able,5 ", "Jan-01|able|5"),
        ("Jan-01  \"a, b\";5", "Jan-01|a, b|5"),
        ("Jan-01 able\t5", "Jan-01|able|5"),
        ("\"2026-01-01 able\",\"5\"", "2026-01-01|able|5"),
        ("Monday \"able\",5", "Monday|able|5"),
        ("covid-19 cases\t5", "|covid-19 cases|5"),
        ("[('Jan-01 able', 5),", "|Jan-01 able|5"),
        ("'=1+1,3", "|=1+1|3"),
        ("''-,3", "|'-|3"),
        ("'tis,3", "|'tis|3"),
        ("count,3", "|count|3"),
        ("('word', 3)", "|word|3"),
        ("( \"don't\" ,  3 )", "|don't|3"),
        (r"(u'\'\\\t\xe9\u0c24\U0001f600, ', 3L)", "|'\\\té\u{c24}😀, |3"),
        ("(word,3)", "|word|3"),
        ("((yes),,3)", "|(yes),|3"),
        ("('tis,3)", "|'tis|3"),
        ("(a,3)\t2", "|(a,3)|2"),
        (r#"  {"word": "a\"", "count": 3},"#, "|a\"|3"),
        ("a,18446744073709551615", "|a|18446744073709551615"),
    ] {
        assert_eq!(read(row), expected, "{row}");
    }
}

#[test]
fn headers_and_padding_say_nothing() {
    for row in
        ["", " ", ",,", ";", "[", "[]", "sep=;", "word,count", "\"Term\";\"Word count\"", "w\tn"]
    {
        assert_eq!(parse(row), Ok(PairRow::Nothing), "{row}");
    }
    for row in ["('', 3)", "(,3)", "\"\",3"] {
        assert_eq!(parse(row), Ok(PairRow::EmptyWord), "{row}");
    }
}

#[test]
fn doubtful_rows_are_errors() {
    let not_a_count = |field: &str| BadRow::NotACount(field.into());
    for (row, expected) in [
        ("word", BadRow::NoCount),
        ("word 3", BadRow::NoCount),
        ("word,", BadRow::NoCount),
        (",3", BadRow::NoWord),
        ("word,five", not_a_count("five")),
        ("word,3 times", not_a_count("3 times")),
        ("word,n/a", not_a_count("n/a")),
        ("word,-3", not_a_count("-3")),
        ("word;1.000", not_a_count("1.000")),
        ("word\t1,234", not_a_count("1,234")),
        ("word,\"1,234\"", not_a_count("1,234")),
        ("a,18446744073709551616", BadRow::TooLarge("18446744073709551616".into())),
        ("word,1,234", BadRow::Columns),
        ("word;1,234", BadRow::Columns),
        ("\"a\",\"b\",3", BadRow::Columns),
        ("a, \"b\",3", BadRow::Columns),
        ("Jan-01\table\t5", BadRow::Columns),
        ("('a', 'b', 3)", BadRow::Columns),
        ("a b c,3", BadRow::LabelOrWord("a b c".into())),
        ("New York,3", BadRow::LabelOrWord("New York".into())),
        ("  {", BadRow::Json),
        ("\"word,3", BadRow::Quotes),
        (r"('\ud800', 3)", BadRow::Quotes),
        (r"('a\nb', 3)", BadRow::LineEnd),
        ("a\0,3", BadRow::LineEnd),
    ] {
        assert_eq!(parse(row), Err(expected), "{row}");
    }
}

#[test]
fn no_row_panics_or_gives_a_word_that_cannot_be_stored() {
    let pieces: Vec<_> = "( ) ' \" , ; \t \\ u x 3 0 . é { } [ \0 \u{feff} \u{a0} L"
        .split(' ')
        .chain([" "])
        .collect();
    for seed in 0..20_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let middle: String =
            (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        for row in
            [format!("{middle},3"), format!("({middle},3)"), format!("('{middle}', 3)"), middle]
        {
            let words = match parse(&row) {
                Ok(PairRow::Pair(pair) | PairRow::Scala(pair)) => vec![pair.word],
                Ok(PairRow::Either { scala, unquoted }) => vec![scala.word, unquoted.word],
                _ => vec![],
            };
            assert!(
                words.iter().all(|word| !word.is_empty() && !word.contains('\0')),
                "seed {seed}"
            );
        }
    }
}
