//! The web page. Its files are served as they are written, and load nothing from elsewhere.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;

use super::shared::Monitor;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("/page/", $name), include_str!($name))),*] };
}

pub fn routes() -> Router<Arc<Monitor>> {
    let files = files![
        "actions.js",
        "address.js",
        "api.js",
        "chart.js",
        "dom.js",
        "evidence.js",
        "filter.js",
        "format.js",
        "icon.svg",
        "log.js",
        "main.js",
        "panel.js",
        "parts.js",
        "plots.js",
        "refresh.js",
        "silences.js",
        "sparkline.js",
        "style.css",
        "tokens.js",
        "touch.js",
        "verdict.js",
        "views/alerts.js",
        "views/arriving.js",
        "views/group.js",
        "views/groups.js",
        "views/intent.js",
        "views/intents.js",
        "views/overview.js",
        "views/requirement.js",
        "views/start.js",
        "vendor/uPlot.iife.min.js",
        "vendor/uPlot.min.css"
    ];
    let mut routes = Router::new();
    for (path, text) in files.into_iter().chain([("/", include_str!("index.html"))]) {
        let media_type = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes = routes.route(path, get(async move || (headers, text)));
    }
    routes
}
