//! What a token is.
//!
//! [`scan`] finds candidate spans with vector instructions. An ASCII span is exactly one token. A
//! span with other characters may hold any number, and [`resolve`] takes it apart.

pub(crate) mod escape;
mod ids;
mod kind;
mod lexicon;
mod list;
#[cfg(test)]
pub(crate) mod naive;
mod ngram;
mod resolve;
mod scan;
pub(crate) mod search;
mod social;
mod span;
mod tokenizer;
mod unseen;
mod unspaced;
mod watched;
mod words;

pub use kind::{ByKind, Kind};
pub use lexicon::{LONGEST_TOKEN, Lexicon, NotOneToken, one_token};
pub use list::{Token, tokens};
pub(crate) use ngram::Ngrams;
pub(crate) use resolve::resolve;
pub use scan::{scan, scan_without_ids};
pub(crate) use social::{ends_every_token, is_word as is_social_word};
pub use span::Span;
pub use tokenizer::{NGRAM_LENGTHS, Splitter, Tokenizer};
pub(crate) use unseen::without_unseen;
pub use watched::Watched;
pub(crate) use words::{Class, GERESH, GERSHAYIM, LONGEST_RUN, class, fold};

#[cfg(test)]
mod tests {
    use super::*;

    const SPLITTERS: [Splitter; 4] =
        [Splitter::Words, Splitter::Whitespace, Splitter::Whole, Splitter::Social];

    fn split(tokenizer: Tokenizer, text: &str) -> String {
        tokens(tokenizer, text).into_iter().map(|token| token.text).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn words_follow_the_documented_rules() {
        for (text, expected) in [
            ("user_id a__b _x y_", "user_id|a|b|x|y"),
            ("Don’t 'quote' rock'n'roll 5'a", "don't|quote|rock'n'roll|5|a"),
            ("10.0.0.1. a.b 1,000 17:41:44,503", "10.0.0.1|a|b|1|000|17|41|44,503"),
            ("\x1b[31mER\x1b[0mROR \x1b]0;title\x07ok co\u{ad}op", "error|ok|coop"),
            ("İSTANBUL I\u{307}z Cafe\u{301} ΟΔΟΣ", "istanbul|iz|café|οδος"),
            ("తెలుగు భాష\u{200c}, ప్రపంచం.", "తెలుగు|భాష|ప్రపంచం"),
            ("мʼята ʼa bʼ ʼ", "м'ята|ʼa|bʼ|ʼ"),
            ("צה״ל ג׳ירפה וכו׳, ״שלום״ 5׳", "צה״ל|ג׳ירפה|וכו׳|שלום|5"),
            ("a\u{fffd}b a\rb a\0b", "a|b|a|b|a|b"),
        ] {
            assert_eq!(split(Tokenizer::Words, text), expected);
        }
    }

    #[test]
    fn unspaced_scripts_are_segmented_and_cut_from_their_neighbours() {
        for (text, expected) in [
            ("连接失败error404世界", "连接|失败|error404|世界"),
            ("こんにちは世界、サーバー", "こんにちは|世界|サーバー"),
            ("サーハ\u{3099}ー", "サーバー"),
            ("ภาษาไทยง่าย", "ภาษา|ไทย|ง่าย"),
            ("ພາສາລາວ", "ພາສາ|ລາວ"),
            ("ខ្ញុំស្រលាញ់អ្នក", "ខ្ញុំ|ស្រលាញ់|អ្នក"),
            ("ကျောင်းသွားတယ်", "ကျောင်း|သွား|တယ်"),
        ] {
            assert_eq!(split(Tokenizer::Words, text), expected);
        }
    }

    #[test]
    fn whitespace_splits_where_python_does() {
        let text = "To be,\u{a0}or\x1cnot\0to\u{3000}\u{200b}be \x1b[0m";
        assert_eq!(split(Tokenizer::Whitespace, text), "To|be,|or|not|to|\u{200b}be|\x1b[0m");
    }

    #[test]
    fn whole_takes_each_line_or_field_as_written() {
        let text = "GET /A?b=1\r\n\n \t\n  Two, words \0é\n";
        assert_eq!(split(Tokenizer::Whole, text), "GET /A?b=1|  Two, words |é");
    }

    #[test]
    fn social_keeps_signs_links_and_emoji() {
        for (text, expected) in [
            ("#WorldCup! @Ana_B: #a#b (#Köln)", "#worldcup|@ana_b|#a|#b|#köln"),
            ("@ana@example.org @b", "@ana|example|org|@b"),
            ("#1 a@b.org C# it&#39;s # @", "1|a|b|org|c|it|39|s"),
            ("今日は#東京五輪 ＃Tag", "今日|は|#東京五輪|#tag"),
            ("see HTTPS://T.co/AbC?x=1#y, ok", "see|https://t.co/AbC?x=1#y|ok"),
            ("(www.a.org/b_(c)). http:// www...", "www.a.org/b_(c)|http|www"),
            ("[a](http://b.c/d)🔥 \"http://e.f\"", "a|http://b.c/d|🔥|http://e.f"),
            ("goal⚽⚽wow 👍🏽👩‍🔧 🇩🇪🇫🇷", "goal|⚽|⚽|wow|👍🏽|👩‍🔧|🇩🇪|🇫🇷"),
            (
                "❤ ❤\u{fe0f} ⚽\u{fe0f} 1\u{20e3} Acme™",
                "❤\u{fe0f}|❤\u{fe0f}|⚽|1\u{fe0f}\u{20e3}|acme",
            ),
            ("🏴\u{e0067}\u{e0062}\u{e007f}!", "🏴\u{e0067}\u{e0062}\u{e007f}"),
        ] {
            assert_eq!(split(Tokenizer::Social, text), expected);
        }
        let found =
            tokens(Tokenizer::Social, "#euro2024 @u12345 http://10.0.0.1/ 1\u{20e3} 7 80ms");
        let kinds: Vec<_> = found.iter().map(|token| token.kind.name()).collect();
        assert_eq!(kinds, ["word", "word", "word", "word", "number", "id"]);
    }

    #[test]
    fn social_is_words_where_there_is_nothing_social() {
        for seed in 0..300 {
            let text = naive::awkward_text(&mut fastrand::Rng::with_seed(seed), 120);
            let text = text.replace(['@', '🙂'], " ").replace("://", " ");
            assert_eq!(tokens(Tokenizer::Social, &text), tokens(Tokenizer::Words, &text), "{seed}");
        }
    }

    #[test]
    fn social_finds_what_it_would_a_character_at_a_time() {
        const SIGNS: [&str; 8] =
            ["#", " @", " WWW.", "http://", "⚽", " ", " 17:41:44,503 ", " a-b/C "];
        for seed in 0..300 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let piece = |_| naive::awkward_text(rng, 2) + SIGNS[rng.usize(..SIGNS.len())];
            let text: String = (0..if seed == 0 { 2000 } else { 40 }).map(piece).collect();
            let mut expected = Vec::new();
            for chunk in without_unseen(&text, &mut String::new()).split_ascii_whitespace() {
                social::resolve(chunk, &mut |token| expected.push(token.to_owned()));
            }
            assert_eq!(split(Tokenizer::Social, &text), expected.join("|"), "seed {seed}");
        }
    }

    #[test]
    fn ngrams_are_the_runs_of_each_lines_tokens() {
        for seed in 0..60 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let text = naive::awkward_text(rng, if seed == 0 { 20_000 } else { 200 });
            let (splitter, length) = (SPLITTERS[seed as usize % 4], rng.u8(NGRAM_LENGTHS));
            let mut expected = Vec::new();
            for line in text.split('\n') {
                let single = tokens(splitter.into(), line).into_iter().map(|token| token.text);
                let single: Vec<_> = single.collect();
                expected.extend(single.windows(length.into()).map(|run| run.join(" ")));
            }
            assert_eq!(split(Tokenizer::Ngram(splitter, length), &text), expected.join("|"));
        }
        let found = tokens(Tokenizer::Ngram(Splitter::Words, 2), "got 404 500 after 80ms");
        let kinds: Vec<_> = found.iter().map(|token| token.kind.name()).collect();
        assert_eq!(kinds, ["word", "number", "word", "id"]);
    }

    #[test]
    fn stored_tokenizers_keep_their_meaning() {
        let stored = |tokenizer| postcard::to_stdvec(&tokenizer).unwrap();
        assert_eq!((stored(Tokenizer::Words), stored(Tokenizer::Whitespace)), (vec![0], vec![1]));
        assert_eq!(stored(Tokenizer::Ngram(Splitter::Social, 3)), [4, 3, 3]);
        assert_eq!(Tokenizer::Ngram(Splitter::Social, 3).name(), "social --ngram 3");
    }

    #[test]
    fn tokens_equal_the_naive_ones() {
        for seed in 0..300 {
            let text = naive::awkward_text(&mut fastrand::Rng::with_seed(seed), 120);
            for tokenizer in [Tokenizer::Words, Tokenizer::Whitespace] {
                assert_eq!(
                    tokens(tokenizer, &text),
                    naive::tokens(tokenizer, &text),
                    "seed {seed}"
                );
            }
        }
    }
}
