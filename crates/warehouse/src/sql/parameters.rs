//! A query's parameters. Their values become tokens, and never pass through the tokenizer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rowonce_transport::Result;
use serde_json::Value;
use sqlparser::tokenizer::Token;

use super::MAX_TOKENS;
use crate::invalid;

/// Replaces each `@name` and `?`. The parameters are as the REST API spells them.
pub(super) fn bind(tokens: Vec<Token>, parameters: &[Value]) -> Result<Vec<Token>> {
    let mut positional =
        parameters.iter().filter(|it| it["name"].as_str().is_none_or(str::is_empty));
    let named = |name: &str| {
        let is_it =
            |it: &&Value| it["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
        let missing = || invalid(format!("the query has no parameter {name:.130}; pass it"));
        parameters.iter().find(is_it).ok_or_else(missing)
    };
    let (mut bound, mut tokens) = (Vec::new(), tokens.into_iter());
    while let Some(token) = tokens.next() {
        let parameter = match &token {
            Token::Word(word) if word.quote_style.is_none() && word.value.starts_with('@') => {
                named(&word.value[1..])?
            }
            Token::AtSign => match tokens.next() {
                Some(Token::Word(word)) => named(&word.value)?,
                _ => return Err(invalid("a parameter's name must follow its @")),
            },
            Token::Placeholder(_) | Token::Question => {
                positional.next().ok_or_else(|| invalid("the query has more ? than parameters"))?
            }
            _ => {
                bound.push(token);
                continue;
            }
        };
        push(&parameter["parameterType"], &parameter["parameterValue"], &mut bound)?;
        if bound.len() > MAX_TOKENS {
            return Err(invalid(format!("the parameters take the query past {MAX_TOKENS} tokens")));
        }
    }
    Ok(bound)
}

fn push(kind: &Value, value: &Value, out: &mut Vec<Token>) -> Result<()> {
    let name = kind["type"].as_str().unwrap_or_default().to_uppercase();
    let wrong = || invalid(format!("a parameter's value is not of its type {name:.30}"));
    let text = match &value["value"] {
        _ if name == "ARRAY" => return push_array(&kind["arrayType"], &value["arrayValues"], out),
        _ if matches!(&*name, "STRUCT" | "RANGE") => {
            return Err(invalid(format!("a {name} cannot be compared; pass each part by itself")));
        }
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    match (text, &*name) {
        (None, _) => out.push(Token::make_keyword("NULL")),
        (Some(text), "STRING") => out.push(Token::SingleQuotedString(text)),
        (Some(text), "INT64" | "INTEGER") => {
            let number: i64 = text.parse().map_err(|_| wrong())?;
            out.extend((number < 0).then_some(Token::Minus));
            out.push(Token::Number(number.unsigned_abs().to_string(), false));
        }
        (Some(text), "BYTES") => {
            let bytes = BASE64.decode(text).map_err(|_| wrong())?;
            let escaped = bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
            out.push(Token::SingleQuotedByteStringLiteral(escaped));
        }
        (Some(text), name) => {
            let kind = Token::make_word(if name == "FLOAT" { "FLOAT64" } else { name }, None);
            let [cast, r#as] = ["CAST", "AS"].map(Token::make_keyword);
            let text = Token::SingleQuotedString(text);
            out.extend([cast, Token::LParen, text, r#as, kind, Token::RParen]);
        }
    }
    Ok(())
}

fn push_array(kind: &Value, values: &Value, out: &mut Vec<Token>) -> Result<()> {
    out.push(Token::LBracket);
    for (index, value) in values.as_array().into_iter().flatten().enumerate() {
        out.extend((index > 0).then_some(Token::Comma));
        push(kind, value, out)?;
    }
    out.push(Token::RBracket);
    Ok(())
}
