//! Sending a request, and reading a reply of limited size.

use reqwest::{RequestBuilder, Response};

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error(transparent)]
    Request(reqwest::Error),
    #[error("the body is over {} MiB, before or after decompression", .limit >> 20)]
    TooLarge { limit: usize },
}

/// Drops the URL, which may hold a secret.
impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error.without_url())
    }
}

/// Returns once the headers have come.
pub async fn send(request: RequestBuilder) -> Result<Response, HttpError> {
    Ok(request.send().await?)
}

/// Appends the decompressed body to `buffer`, which never grows past `limit` bytes.
pub async fn download(response: &mut Response, limit: usize, buffer: &mut Vec<u8>) -> Result<(), HttpError> {
    while let Some(chunk) = response.chunk().await? {
        if buffer.len() + chunk.len() > limit {
            return Err(HttpError::TooLarge { limit });
        }
        buffer.extend_from_slice(&chunk);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_may_fill_the_limit_but_not_pass_it() {
        let reply = || Response::from(axum::http::Response::new("12345"));
        let mut buffer = Vec::new();
        assert!(matches!(download(&mut reply(), 4, &mut buffer).await, Err(HttpError::TooLarge { limit: 4 })));
        download(&mut reply(), 5, &mut buffer).await.unwrap();
        assert_eq!(buffer, b"12345");
    }

    #[tokio::test]
    async fn an_error_leaves_out_the_url() {
        // The scheme is refused before any connection is made.
        let request = reqwest::Client::new().get("ftp://127.0.0.1/hunter2");
        let error = anyhow::Error::from(send(request).await.unwrap_err());
        assert!(!format!("{error:#} {error:?}").contains("hunter2"), "{error:?}");
    }
}
