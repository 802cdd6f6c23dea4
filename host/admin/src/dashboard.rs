//! The dashboard's files. They hold no data: the page asks the API for that, with the token.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

/// Trusted types make the browser refuse any string as HTML, should a script ever try.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("../dashboard/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("../dashboard/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../dashboard/style.css")),
    ("/api.js", SCRIPT, include_str!("../dashboard/api.js")),
    ("/chart.js", SCRIPT, include_str!("../dashboard/chart.js")),
    ("/dom.js", SCRIPT, include_str!("../dashboard/dom.js")),
    ("/history.js", SCRIPT, include_str!("../dashboard/history.js")),
    ("/main.js", SCRIPT, include_str!("../dashboard/main.js")),
    ("/panels.js", SCRIPT, include_str!("../dashboard/panels.js")),
];

pub fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get((headers, text)))
    })
}
