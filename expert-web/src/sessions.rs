//! Who is signed in. A password lives here, in memory, and is dropped when its session ends.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use handraise_xmpp::{Account, BareJid, unique_id};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

pub(crate) const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const SESSIONS_EACH: usize = 16;
/// Each tab is an XMPP connection, and past ten ejabberd drops an account's oldest: their own client.
const TABS_EACH: usize = 5;

#[derive(Clone)]
pub(crate) struct Session {
    pub account: Account,
    pub until: Instant,
    pub ended: CancellationToken,
    /// Shared by all of the account's sessions.
    tabs: Arc<Semaphore>,
}

impl Session {
    pub fn open_tab(&self) -> Option<OwnedSemaphorePermit> {
        self.tabs.clone().try_acquire_owned().ok()
    }
}

#[derive(Default)]
pub(crate) struct Sessions {
    by_token: Mutex<HashMap<String, Session>>,
    invited: Mutex<HashMap<String, Account>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sessions {
    /// Returns the token for the session's cookie.
    pub fn start(&self, account: Account) -> String {
        self.end_where(|_, session| session.until <= Instant::now());
        let mut own: Vec<_> = lock(&self.by_token)
            .values()
            .filter(|s| s.account.jid == account.jid)
            .cloned()
            .collect();
        own.sort_by_key(|session| std::cmp::Reverse(session.until));
        if let Some(oldest) = own.get(SESSIONS_EACH - 1) {
            self.end_where(|_, session| {
                session.account.jid == account.jid && session.until <= oldest.until
            });
        }
        let tabs = own
            .first()
            .map_or_else(|| Arc::new(Semaphore::new(TABS_EACH)), |other| other.tabs.clone());
        let session = Session {
            account,
            until: Instant::now() + LIFETIME,
            ended: CancellationToken::new(),
            tabs,
        };
        let token = unique_id();
        lock(&self.by_token).insert(token.clone(), session);
        token
    }

    pub fn get(&self, token: &str) -> Option<Session> {
        lock(&self.by_token).get(token).filter(|session| session.until > Instant::now()).cloned()
    }

    pub fn end(&self, token: &str) {
        self.end_where(|own, _| own == token);
    }

    /// For when the server refuses the account, so that no session tries its password again.
    pub fn end_all_of(&self, jid: &BareJid) {
        self.end_where(|_, session| session.account.jid == *jid);
    }

    fn end_where(&self, ends: impl Fn(&str, &Session) -> bool) {
        for (_, session) in lock(&self.by_token).extract_if(|token, session| ends(token, session)) {
            session.ended.cancel();
        }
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
