//! SQL's `like`, by characters. The pattern may be a captured value, so it is read as it is matched.

enum Token {
    AnyRun,
    AnyOne,
    Literal(char),
}

fn next_token(pattern: &str, escape: Option<char>) -> Option<(Token, &str)> {
    let mut rest = pattern.chars();
    let token = match rest.next()? {
        first if Some(first) == escape => Token::Literal(rest.next().unwrap_or(first)),
        '%' => Token::AnyRun,
        '_' => Token::AnyOne,
        other => Token::Literal(other),
    };
    Some((token, rest.as_str()))
}

/// The text after a start that fits the pattern up to its next `%`, and the pattern after that, if it has one.
fn take_part<'t, 'p>(text: &'t str, mut pattern: &'p str, escape: Option<char>) -> Option<(&'t str, Option<&'p str>)> {
    let mut letters = text.chars();
    while let Some((token, after)) = next_token(pattern, escape) {
        match token {
            Token::AnyRun => return Some((letters.as_str(), Some(after))),
            Token::AnyOne => letters.next()?,
            Token::Literal(wanted) => letters.next().filter(|&found| found == wanted)?,
        };
        pattern = after;
    }
    Some((letters.as_str(), None))
}

/// The characters of text that the pattern takes, if it has no `%`.
fn fixed_length(mut pattern: &str, escape: Option<char>) -> Option<usize> {
    let mut length = 0;
    while let Some((token, after)) = next_token(pattern, escape) {
        (!matches!(token, Token::AnyRun)).then_some(())?;
        (length, pattern) = (length + 1, after);
    }
    Some(length)
}

/// As `take_part`, at the first place where a part between two `%`s fits.
fn find_part<'t, 'p>(mut text: &'t str, pattern: &'p str, escape: Option<char>) -> Option<(&'t str, Option<&'p str>)> {
    let plain_len = pattern.find(|letter| matches!(letter, '%' | '_') || Some(letter) == escape);
    let (plain, rest) = pattern.split_at(plain_len.unwrap_or(pattern.len()));
    loop {
        // The library's search takes linear time.
        text = &text[text.find(plain)?..];
        if let Some(found) = take_part(&text[plain.len()..], rest, escape) {
            return Some(found);
        }
        text = &text[text.chars().next()?.len_utf8()..];
    }
}

pub fn matches(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let mut left = take_part(text, pattern, escape);
    while let Some((text, Some(pattern))) = left {
        left = match fixed_length(pattern, escape) {
            // The last part can only lie at the end.
            Some(length) => {
                let start = text.char_indices().rev().take(length).last().map_or(text.len(), |(start, _)| start);
                take_part(&text[start..], pattern, escape)
            }
            None => find_part(text, pattern, escape),
        };
    }
    left.is_some_and(|(text, _)| text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn wildcards_match_characters_and_escapes_match_themselves() {
        for (text, pattern, expected) in [
            ("aéc", "a_c", true),
            ("abc", "a_", false),
            ("", "%", true),
            ("abab", "%ab", true),
            ("abac", "%ab", false),
            ("xaybz", "%a%b_", true),
            ("a%c", "a!%c", true),
            ("abc", "a!%c", false),
        ] {
            assert_eq!(matches(text, pattern, Some('!')), expected, "{text} like {pattern}");
        }
    }

    fn by_trying_all(text: &[char], pattern: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['!', wanted, rest @ ..] => text.first() == Some(wanted) && by_trying_all(&text[1..], rest),
            ['%', rest @ ..] => (0..=text.len()).any(|taken| by_trying_all(&text[taken..], rest)),
            [wanted, rest @ ..] => {
                text.first().is_some_and(|found| found == wanted || *wanted == '_') && by_trying_all(&text[1..], rest)
            }
        }
    }

    fn words(letters: &[char], length_max: u32) -> Vec<Vec<char>> {
        let base = letters.len();
        let word = |length, number: usize| (0..length).map(|at| letters[number / base.pow(at) % base]).collect();
        (0..=length_max).flat_map(|length| (0..base.pow(length)).map(move |number| word(length, number))).collect()
    }

    #[test]
    fn every_short_pattern_agrees_with_trying_all_ways() {
        let texts = words(&['a', 'é', '%'], 4);
        for pattern in words(&['a', 'é', '%', '_', '!'], 5) {
            let spelt: String = pattern.iter().collect();
            for text in &texts {
                let found = matches(&text.iter().collect::<String>(), &spelt, Some('!'));
                assert_eq!(found, by_trying_all(text, &pattern), "{text:?} like {spelt}");
            }
        }
    }
}
