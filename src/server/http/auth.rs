//! Who may do what: tokens, and keeping web pages away from a monitor on loopback.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use super::error::ApiError;
use super::rejections::{RejectionReason, Rejections};
use super::{admission, encoding};
use crate::config::{Access, AccessRole};
use crate::lock;

const REREAD_TOKENS_EVERY: Duration = Duration::from_secs(2);

pub struct Authenticator {
    access: Access,
    /// Those of the newest settings.
    allowed_hosts: Mutex<Vec<String>>,
    is_on_loopback: bool,
    tokens: Mutex<CachedTokens>,
}

struct CachedTokens {
    read_at: Instant,
    tokens: Vec<(AccessRole, String)>,
}

impl CachedTokens {
    fn read(access: &Access) -> Self {
        Self { read_at: Instant::now(), tokens: access.read_tokens() }
    }
}

impl Authenticator {
    pub fn new(access: &Access, address: SocketAddr) -> Result<Arc<Self>> {
        let is_on_loopback = address.ip().to_canonical().is_loopback();
        ensure!(
            is_on_loopback || access.allow_anonymous || !access.tokens.is_empty(),
            "{} is not loopback, so anybody could post, read and silence; set HOMEOSTAT_INGEST_TOKEN, HOMEOSTAT_READ_TOKEN and HOMEOSTAT_ADMIN_TOKEN, or pass --allow-anonymous",
            address.ip()
        );
        for (role, secret) in &access.tokens {
            secret.reveal().with_context(|| format!("the {} token", role.name()))?;
        }
        Ok(Arc::new(Self {
            access: access.clone(),
            allowed_hosts: Mutex::new(access.allowed_hosts.clone()),
            is_on_loopback,
            tokens: Mutex::new(CachedTokens::read(access)),
        }))
    }

    pub fn allow_hosts(&self, hosts: &[String]) {
        *lock(&self.allowed_hosts) = hosts.to_vec();
    }

    /// Puts the checks before `routes`. `respond` words an error in their protocol.
    pub fn protect<S: Clone + Send + Sync + 'static>(
        self: &Arc<Self>,
        routes: Router<S>,
        role: Option<AccessRole>,
        rejections: &Arc<Rejections>,
        respond: fn(ApiError) -> Response,
    ) -> Router<S> {
        let auth = Arc::clone(self);
        let rejections = Arc::clone(rejections);
        let check = move |request: Request, next: Next| {
            let checked = auth.check(&request, role).inspect_err(|error| rejections.count(RejectionReason::of(error)));
            async move {
                let Err(error) = checked else { return next.run(request).await };
                let (head, body) = request.into_parts();
                admission::discard(&head.headers, body);
                let mut response = respond(error);
                // The page asks for a token itself, and the browser's own dialog would get in the way.
                if head.headers.contains_key("x-requested-with") {
                    response.headers_mut().remove(WWW_AUTHENTICATE);
                }
                response
            }
        };
        routes.route_layer(from_fn(check))
    }

    fn check(&self, request: &Request, role: Option<AccessRole>) -> Result<(), ApiError> {
        self.check_source(request)?;
        role.map_or(Ok(()), |role| self.check_token(request.headers(), role))
    }

    /// A page can post to any address, and read from one by pointing its own name at it.
    fn check_source(&self, request: &Request) -> Result<(), ApiError> {
        let forbidden = |why: &str| Err(ApiError::new(StatusCode::FORBIDDEN, why));
        let host = request
            .uri()
            .authority()
            .map_or_else(|| encoding::header(request.headers(), HOST), |it| it.as_str().to_ascii_lowercase());
        if self.is_on_loopback && !host.is_empty() && !self.is_allowed(&host) && !is_local(&name_in(&host)) {
            return forbidden("this Host is not the monitor's; add it to `allowed_hosts` if it should be");
        }
        let origin = encoding::header(request.headers(), ORIGIN);
        let is_same_origin =
            origin.split_once("://").is_some_and(|(_, authority)| authority == host || self.is_allowed(authority));
        if request.headers().contains_key(ORIGIN) && !is_same_origin {
            return forbidden("requests from other web pages are refused");
        }
        Ok(())
    }

    fn is_allowed(&self, authority: &str) -> bool {
        let name = name_in(authority);
        !is_local(&name)
            && lock(&self.allowed_hosts).iter().any(|allowed| name_in(&allowed.to_ascii_lowercase()) == name)
    }

    fn check_token(&self, headers: &HeaderMap, role: AccessRole) -> Result<(), ApiError> {
        if self.access.is_open(role) {
            return Ok(());
        }
        let offered = offered_token(headers).unwrap_or_default();
        let mut cached = lock(&self.tokens);
        if cached.read_at.elapsed() >= REREAD_TOKENS_EVERY {
            *cached = CachedTokens::read(&self.access);
        }
        let held: Vec<_> = cached
            .tokens
            .iter()
            .filter(|(_, token)| token.as_bytes().ct_eq(&offered).into())
            .map(|(role, _)| *role)
            .collect();
        if held.contains(&role) || held.contains(&AccessRole::Admin) {
            return Ok(());
        }
        let status = if held.is_empty() { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
        Err(ApiError::new(
            status,
            format!("this needs the {} token, as a bearer token or a basic password", role.name()),
        ))
    }
}

fn name_in(authority: &str) -> String {
    authority.parse::<Authority>().map_or(authority.to_owned(), |it| it.host().trim_end_matches('.').to_owned())
}

fn is_local(name: &str) -> bool {
    name == "localhost"
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// With basic authentication the user's name is free, unless it is all there is.
fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = std::str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    let login = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
    let (user, password) = login.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::Secret;

    #[test]
    fn off_loopback_needs_a_token_or_a_plain_word() {
        let starts = |access: &Access, address: &str| Authenticator::new(access, address.parse().unwrap()).is_ok();
        let with_token = Access { tokens: vec![(AccessRole::Ingest, Secret::Given("t".into()))], ..Access::default() };
        let anonymous = Access { allow_anonymous: true, ..Access::default() };
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert_eq!(
                [&Access::default(), &with_token, &anonymous].map(|it| starts(it, address)),
                [false, true, true]
            );
        }
        assert!(starts(&Access::default(), "127.0.0.2:1") && starts(&Access::default(), "[::1]:1"));
    }
}
