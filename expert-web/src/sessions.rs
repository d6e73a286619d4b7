//! Sessions. A session is a cookie that holds the account's address and password, encrypted with a
//! key of its own. The browser stores only the cookie and the gateway only the key, so neither
//! stores a readable password. Deleting the key ends the session at every gateway.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use handraise_protocol::BareJid;
use handraise_xmpp::{Account, unique_id};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use secrecy::{ExposeSecret, zeroize::Zeroizing};
use tokio_util::sync::CancellationToken;

use crate::keys::{self, Key, KeyName, Keys, Owner};
use crate::texts::translatable;

pub(crate) const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_SESSIONS_PER_ACCOUNT: usize = 16;
/// Each tab is an XMPP connection. When an account has more than ten, ejabberd drops the oldest,
/// which is usually the person's chat client.
const MAX_TABS_PER_ACCOUNT: usize = 5;
const MAX_END_REASONS: usize = 4_096;
/// A browser silently drops a cookie of over 4,096 bytes, its name included.
const MAX_COOKIE: usize = 4_000;
/// The plaintext is padded to a multiple of this many bytes, which hides the password's length.
const PADDING: usize = 128;

/// Milliseconds since 1970. Sessions survive a restart, so they use the wall clock.
pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

pub(crate) struct Session {
    pub account: Account,
    name: KeyName,
}

/// Why a cookie no longer signs anyone in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndReason {
    Expired,
    SignedOut,
    PasswordRefused,
    LoginFailed,
    TooMany,
    NotServed,
    Unknown,
}

impl EndReason {
    pub fn message(self) -> &'static str {
        match self {
            Self::Expired => translatable("Your sign-in has ended, because it lasts 24 hours."),
            Self::SignedOut => translatable("You have signed out."),
            Self::PasswordRefused => translatable(
                "Your sign-in has ended, because the chat server no longer accepts your password.",
            ),
            Self::LoginFailed => translatable(
                "Your sign-in has ended, because the console could not log in to the chat server.",
            ),
            Self::TooMany => {
                translatable("Your sign-in has ended, because you signed in on 16 other browsers.")
            }
            Self::NotServed => translatable(
                "Your sign-in has ended, because this console no longer serves your domain.",
            ),
            Self::Unknown => translatable(
                "Your sign-in has ended, because the console no longer has a record of it.",
            ),
        }
    }
}

pub(crate) struct Sessions {
    keys: Keys,
    /// Each open tab's sign-in, and the token that closes the tab.
    tabs: Mutex<Vec<(KeyName, Weak<CancellationToken>)>>,
    /// The sessions that this process ended recently, oldest first.
    end_reasons: Mutex<VecDeque<(KeyName, EndReason)>>,
    invited: Mutex<HashMap<String, Account>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sessions {
    pub fn new(keys: Keys) -> Self {
        Self {
            keys,
            tabs: Mutex::default(),
            end_reasons: Mutex::default(),
            invited: Mutex::default(),
        }
    }

    /// Returns the cookie's value, or None if the account is too long for a cookie.
    pub fn start(&self, account: &Account, now: u64) -> io::Result<Option<String>> {
        let name = KeyName::new(&account.jid, now + LIFETIME.as_millis() as u64)?;
        let key = keys::random()?;
        let cookie = encrypt(account, &key).map(|sealed| format!("{name}.{sealed}"));
        let Some(cookie) = cookie.filter(|cookie| cookie.len() <= MAX_COOKIE) else {
            return Ok(None);
        };
        for older in
            self.names_of(&account.jid)?.into_iter().rev().skip(MAX_SESSIONS_PER_ACCOUNT - 1)
        {
            self.end(older, EndReason::TooMany)?;
        }
        self.keys.insert(name, key);
        Ok(Some(cookie))
    }

    /// Returns the cookie's session, or why it has ended. The outer error means that the keys could
    /// not be read, so the session may still be valid.
    pub fn open(&self, cookie: &str, now: u64) -> io::Result<Result<Session, EndReason>> {
        let parts =
            cookie.split_once('.').and_then(|(name, sealed)| Some((KeyName::parse(name)?, sealed)));
        let Some((name, sealed)) = parts else { return Ok(Err(EndReason::Unknown)) };
        if name.expires <= now {
            return Ok(Err(EndReason::Expired));
        }
        let account = self.keys.get(name)?.and_then(|key| decrypt(sealed, &key));
        let session = account.map(|account| Session { account, name });
        Ok(session.ok_or_else(|| self.end_reason(name).unwrap_or(EndReason::Unknown)))
    }

    /// Registers a tab until the returned token is dropped. The token is cancelled when the session
    /// ends. Returns None if the account has reached its limit of tabs.
    pub fn open_tab(&self, session: &Session) -> Option<Arc<CancellationToken>> {
        let mut tabs = lock(&self.tabs);
        tabs.retain(|(_, token)| token.strong_count() > 0);
        if tabs.iter().filter(|(name, _)| name.owner == session.name.owner).count()
            >= MAX_TABS_PER_ACCOUNT
        {
            return None;
        }
        let token = Arc::new(CancellationToken::new());
        tabs.push((session.name, Arc::downgrade(&token)));
        // The session may have ended since its cookie was read.
        if self.end_reason(session.name).is_some() {
            token.cancel();
        }
        Some(token)
    }

    pub fn sign_out(&self, cookie: &str, now: u64) -> io::Result<()> {
        self.open(cookie, now)?
            .map_or(Ok(()), |session| self.end(session.name, EndReason::SignedOut))
    }

    pub fn end_all_of(&self, jid: &BareJid, reason: EndReason) -> io::Result<()> {
        self.names_of(jid)?.into_iter().try_for_each(|name| self.end(name, reason))
    }

    /// Closes the tabs whose sign-in has expired or was ended elsewhere, and deletes expired keys.
    pub fn sweep(&self, now: u64) -> io::Result<()> {
        // List the tabs before the keys. Otherwise a new tab's key could seem to have been deleted.
        let in_use: Vec<_> = lock(&self.tabs).iter().map(|(name, _)| *name).collect();
        let names = self.keys.names();
        let is_deleted = |name| names.as_ref().is_ok_and(|names| !names.contains(&name));
        for name in in_use.into_iter().filter(|name| name.expires <= now || is_deleted(*name)) {
            self.close_tabs(name);
        }
        let mut expired = names?.into_iter().take_while(|name| name.expires <= now);
        expired.try_for_each(|name| self.keys.remove(name))
    }

    /// Returns the names of an account's keys, oldest first.
    fn names_of(&self, jid: &BareJid) -> io::Result<Vec<KeyName>> {
        let owner = Owner::of(jid);
        Ok(self.keys.names()?.into_iter().filter(|name| name.owner == owner).collect())
    }

    fn end(&self, name: KeyName, reason: EndReason) -> io::Result<()> {
        self.keys.remove(name)?;
        let mut end_reasons = lock(&self.end_reasons);
        if end_reasons.len() == MAX_END_REASONS {
            end_reasons.pop_front();
        }
        end_reasons.push_back((name, reason));
        drop(end_reasons);
        self.close_tabs(name);
        Ok(())
    }

    fn end_reason(&self, name: KeyName) -> Option<EndReason> {
        lock(&self.end_reasons)
            .iter()
            .find_map(|(ended, reason)| (*ended == name).then_some(*reason))
    }

    fn close_tabs(&self, name: KeyName) {
        let tabs = lock(&self.tabs);
        let own = tabs.iter().filter(|(own, _)| *own == name);
        own.filter_map(|(_, token)| token.upgrade()).for_each(|token| token.cancel());
    }

    pub fn invite(&self, account: Account) -> String {
        let token = unique_id();
        lock(&self.invited).insert(token.clone(), account);
        token
    }

    pub fn invited(&self, token: &str) -> Option<Account> {
        lock(&self.invited).get(token).cloned()
    }
}

/// Each key encrypts only one message, so a fixed nonce is safe.
fn cipher(key: &Key) -> Option<(LessSafeKey, Nonce)> {
    let key = LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).ok()?);
    Some((key, Nonce::assume_unique_for_key(Default::default())))
}

fn encrypt(account: &Account, key: &Key) -> Option<String> {
    let mut text = serde_json::to_vec(&(&account.jid, account.password.expose_secret())).ok()?;
    text.resize(text.len().next_multiple_of(PADDING), b' ');
    let (key, nonce) = cipher(key)?;
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut text).ok()?;
    Some(BASE64.encode(text))
}

fn decrypt(sealed: &str, key: &Key) -> Option<Account> {
    let mut buffer = Zeroizing::new(BASE64.decode(sealed).ok()?);
    let (key, nonce) = cipher(key)?;
    let text = key.open_in_place(nonce, Aad::empty(), &mut buffer).ok()?;
    let (jid, password) = serde_json::from_slice(text).ok()?;
    Some(Account { jid, password })
}

#[cfg(test)]
mod tests;
