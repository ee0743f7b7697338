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

pub fn matches(mut text: &str, mut pattern: &str, escape: Option<char>) -> bool {
    // Only the last `%` ever needs to take more text.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        let mut rest = text.chars();
        match (next_token(pattern, escape), rest.next()) {
            (None, None) => return true,
            (Some((Token::AnyRun, after)), _) => (pattern, retry) = (after, Some((text, after))),
            (Some((Token::AnyOne, after)), Some(_)) => (text, pattern) = (rest.as_str(), after),
            (Some((Token::Literal(wanted), after)), Some(found)) if wanted == found => {
                (text, pattern) = (rest.as_str(), after);
            }
            _ => {
                let Some((from, after)) = retry else { return false };
                let mut from = from.chars();
                if from.next().is_none() {
                    return false;
                }
                (text, pattern, retry) = (from.as_str(), after, Some((from.as_str(), after)));
            }
        }
    }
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
}
