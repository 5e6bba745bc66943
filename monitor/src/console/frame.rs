//! What surrounds every page.

use axum::response::Html;
use longshore_common::Error;
use maud::{DOCTYPE, Markup, html};

use super::{Page, parts};

const SECTIONS: [(&str, &str); 7] = [
    ("", "Overview"),
    ("batches", "Batches"),
    ("tables", "Tables"),
    ("lineage", "Lineage"),
    ("held", "Held rows"),
    ("errors", "Errors"),
    ("workers", "Workers"),
];

pub(super) fn around(page: Page, path: &str, project: &str, fault: Option<&Error>) -> Html<String> {
    let section = path.split('/').nth(1).unwrap_or_default();
    let body = html! {
        header {
            a.brand href="/" {
                img src="/icon.svg" alt="" width="24" height="24";
                "Longshore"
                @if !["", "longshore"].contains(&project) { span { (project) } }
            }
            nav {
                @for (target, name) in SECTIONS {
                    a href={ "/" (target) } aria-current=[(target == section).then_some("page")] { (name) }
                }
            }
        }
        main {
            @if let Some(fault) = fault {
                @let place = fault.place.as_ref().map(|place| format!("{place:?}: ")).unwrap_or_default();
                @let message = place + &fault.message;
                (parts::problem("No batch can start until the project file is mended", &message, fault.remedy.as_deref()))
            }
            (page.body)
        }
    };
    document(&page.title, page.reload_seconds, body)
}

pub fn sign_in(was_wrong: bool) -> Html<String> {
    let body = html! {
        form.card.sign-in method="post" {
            img src="/icon.svg" alt="" width="44" height="44";
            h1 { "Longshore" }
            label for="token" { "Enter this cluster’s " code { "LONGSHORE_TOKEN" } }
            input id="token" name="token" type="password" autocomplete="current-password" required autofocus;
            @if was_wrong { p.bad role="alert" { "That is not the token." } }
            button { "Sign in" }
        }
    };
    document("Sign in", None, body)
}

fn document(title: &str, reload_seconds: Option<u32>, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                @if let Some(seconds) = reload_seconds { meta http-equiv="refresh" content=(seconds); }
                title { (title) " · Longshore" }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}
