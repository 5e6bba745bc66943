//! Who may look. A browser trades the token for a pass, which opens the console and nothing else.

use axum::http::{HeaderMap, header};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use longshore_proto::Token;
use ring::hmac;

const PASS_SECONDS: i64 = 7 * 24 * 3600;

pub enum Access {
    /// For the demo.
    Open,
    Guarded {
        token: Token,
        has_tls: bool,
        /// Browsers share cookies among a host's ports, so each port names its own.
        port: u16,
    },
}

impl Access {
    pub(crate) fn admits(&self, headers: &HeaderMap) -> bool {
        let Self::Guarded { token, port, .. } = self else { return true };
        let name = format!("longshore_{port}=");
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut passes = cookies.flat_map(|line| line.split(';')).filter_map(|it| it.trim().strip_prefix(&name));
        headers.get(header::AUTHORIZATION).is_some_and(|offered| token.matches(offered.as_bytes()))
            || passes.any(|pass| is_valid(token, pass).is_some())
    }

    /// The `Set-Cookie` for whoever has typed the token.
    pub(crate) fn sign_in(&self, typed: &str) -> Option<String> {
        let Self::Guarded { token, has_tls, port } = self else { return None };
        let until = (Timestamp::now().as_second() + PASS_SECONDS).to_string();
        let signature = BASE64.encode(hmac::sign(&key(token), until.as_bytes()));
        let secure = if *has_tls { "; Secure" } else { "" };
        token.matches(format!("Bearer {}", typed.trim()).as_bytes()).then(|| {
            format!(
                "longshore_{port}={until}.{signature}; Max-Age={PASS_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}"
            )
        })
    }
}

fn is_valid(token: &Token, pass: &str) -> Option<()> {
    let (until, signature) = pass.split_once('.')?;
    hmac::verify(&key(token), until.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
    (until.parse::<i64>().ok()? > Timestamp::now().as_second()).then_some(())
}

fn key(token: &Token) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes())
}
