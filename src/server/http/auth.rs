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

use super::encoding::{self, Refusal};
use crate::config::{Access, AccessRole};
use crate::lock;
use crate::server::Monitor;
use crate::server::ingest::admission;

const REREAD_TOKENS_EVERY: Duration = Duration::from_secs(2);

pub struct Guard {
    access: Access,
    is_on_loopback: bool,
    tokens: Mutex<(Instant, Vec<(AccessRole, String)>)>,
}

impl Guard {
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
            is_on_loopback,
            tokens: Mutex::new((Instant::now(), access.read_tokens())),
        }))
    }

    /// Puts the guard before `routes`. `refuse` words a refusal in their protocol.
    pub fn protect(
        self: &Arc<Self>,
        routes: Router<Arc<Monitor>>,
        role: Option<AccessRole>,
        monitor: &Arc<Monitor>,
        refuse: fn(Refusal) -> Response,
    ) -> Router {
        let (guard, counter) = (Arc::clone(self), Arc::clone(monitor));
        let check = move |request: Request, next: Next| {
            let verdict = guard
                .check_source(&request)
                .and_then(|()| role.map_or(Ok(()), |role| guard.check_token(request.headers(), role)));
            let verdict = verdict.inspect_err(|refusal| counter.intake.count_refusal(refusal));
            async move {
                let Err(refusal) = verdict else { return next.run(request).await };
                let (head, body) = request.into_parts();
                admission::discard(&head.headers, body);
                let mut response = refuse(refusal);
                // The page asks for a token itself, and the browser's own dialog would get in the way.
                if head.headers.contains_key("x-requested-with") {
                    response.headers_mut().remove(WWW_AUTHENTICATE);
                }
                response
            }
        };
        routes.route_layer(from_fn(check)).with_state(Arc::clone(monitor))
    }

    /// A page can post to any address, and read from one by pointing its own name at it.
    fn check_source(&self, request: &Request) -> Result<(), Refusal> {
        let forbidden = |why: &str| Err(Refusal::new(StatusCode::FORBIDDEN, why));
        let host = request
            .uri()
            .authority()
            .map_or_else(|| encoding::header(request.headers(), HOST), |it| it.as_str().to_ascii_lowercase());
        if self.is_on_loopback && !host.is_empty() && !self.is_allowed(&host) && !is_local(&name_in(&host)) {
            return forbidden("this Host is not the monitor's; add it to `allowed_hosts` if it should be");
        }
        let origin = encoding::header(request.headers(), ORIGIN);
        let is_own =
            origin.split_once("://").is_some_and(|(_, authority)| authority == host || self.is_allowed(authority));
        if request.headers().contains_key(ORIGIN) && !is_own {
            return forbidden("requests from other web pages are refused");
        }
        Ok(())
    }

    fn is_allowed(&self, authority: &str) -> bool {
        let name = name_in(authority);
        !is_local(&name)
            && self.access.allowed_hosts.iter().any(|allowed| name_in(&allowed.to_ascii_lowercase()) == name)
    }

    fn check_token(&self, headers: &HeaderMap, role: AccessRole) -> Result<(), Refusal> {
        if self.access.is_open(role) {
            return Ok(());
        }
        let (offered, mut tokens) = (offered_token(headers).unwrap_or_default(), lock(&self.tokens));
        if tokens.0.elapsed() >= REREAD_TOKENS_EVERY {
            *tokens = (Instant::now(), self.access.read_tokens());
        }
        let held: Vec<_> = tokens
            .1
            .iter()
            .filter(|(_, token)| token.as_bytes().ct_eq(&offered).into())
            .map(|(role, _)| *role)
            .collect();
        if held.contains(&role) || held.contains(&AccessRole::Admin) {
            return Ok(());
        }
        let status = if held.is_empty() { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
        Err(Refusal::new(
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
    let login =
        String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?)
            .ok()?;
    let (user, password) = login.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::Secret;

    #[test]
    fn off_loopback_needs_a_token_or_a_plain_word() {
        let starts = |access: &Access, address: &str| Guard::new(access, address.parse().unwrap()).is_ok();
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
