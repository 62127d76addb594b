pub fn routes() -> axum::Router<std::sync::Arc<crate::server::shared::Monitor>> {
    axum::Router::new()
}
