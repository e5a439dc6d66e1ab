//! The web page. Its files hold no data, so they are served without the token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { [$((concat!("/web/", $name), include_str!($name))),+] };
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files![
        "api.js",
        "changes.js",
        "detail.js",
        "dom.js",
        "format.js",
        "inbox.js",
        "main.js",
        "model.js",
        "roots.js",
        "timeline.js",
        "transcript.js",
        "tree.js",
        "base.css",
        "detail.css",
        "tree.css",
        "icon.svg",
    ];
    files.into_iter().chain([("/", include_str!("index.html"))]).fold(
        Router::new(),
        |router, (path, text)| {
            let media_type = match path.rsplit('.').next() {
                Some("js") => "text/javascript; charset=utf-8",
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/html; charset=utf-8",
            };
            router.route(path, get(async move || ([(header::CONTENT_TYPE, media_type)], text)))
        },
    )
}
