use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use tempfile::TempDir;

use super::*;
use crate::KeyFolder;

const DAY: u64 = LIFETIME.as_millis() as u64;

fn gateway(folder: impl AsRef<Path>) -> Sessions {
    Sessions::new(Keys::open(&KeyFolder::Named(folder.as_ref().to_owned())).unwrap())
}

fn account(name: &str) -> Account {
    Account {
        jid: format!("{name}@example.org").parse().unwrap(), password: "pä\"ss word ".into()
    }
}

impl Sessions {
    fn sign_in(&self, name: &str, now: u64) -> String {
        self.start(&account(name), now).unwrap().unwrap()
    }

    fn reason(&self, cookie: &str, now: u64) -> Option<EndReason> {
        self.open(cookie, now).unwrap().err()
    }

    fn tab(&self, cookie: &str) -> Option<Arc<CancellationToken>> {
        self.open_tab(&self.open(cookie, 0).unwrap().unwrap())
    }
}

#[test]
fn a_sign_in_outlasts_its_gateway_and_only_its_key_is_on_disk() {
    let state = TempDir::new().unwrap();
    let folder = state.path().join("made/for/it");
    let cookie = gateway(&folder).sign_in("ana", 0);
    let session = gateway(&folder).open(&cookie, 1).unwrap().unwrap();
    assert_eq!(session.account.jid, account("ana").jid);
    assert_eq!(session.account.password.expose_secret(), account("ana").password.expose_secret());

    let sealed = BASE64.decode(cookie.split_once('.').unwrap().1).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains("word"));
    let files = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap());
    let files: Vec<_> = files.map(|file| (file.len(), file.permissions().mode() & 0o777)).collect();
    assert_eq!(files, [(32, 0o600)]);
}

/// Whatever changes the format must keep this, or an upgrade would sign everyone out.
#[test]
fn a_cookie_in_the_first_format_still_opens() {
    let folder = TempDir::new().unwrap();
    let name = "86400000-00000000000000a1-000000000000000000000000000000b2";
    fs::write(folder.path().join(name), [7; 32]).unwrap();
    let sealed = "bKZIYgErYYWhH3RsrE-MFNHIOPZimaZPjztmlCyE8usNDb-EkgBAGDz6phc";
    let session = gateway(&folder).open(&format!("{name}.{sealed}"), 0).unwrap().unwrap();
    assert_eq!(session.account.password.expose_secret(), "secret");
}

#[test]
fn signing_out_at_one_gateway_ends_a_copy_of_the_cookie_and_its_tabs_at_all() {
    let folder = TempDir::new().unwrap();
    let (first, second) = (gateway(&folder), gateway(&folder));
    let (cookie, on_her_phone) = (first.sign_in("ana", 0), first.sign_in("ana", 0));
    let tabs = [first.tab(&cookie), second.tab(&cookie), second.tab(&on_her_phone)];
    first.sign_out(&cookie, 0).unwrap();
    second.sweep(0).unwrap();
    assert_eq!(tabs.map(|tab| tab.unwrap().is_cancelled()), [true, true, false]);
    assert_eq!(first.reason(&cookie, 0), Some(EndReason::SignedOut));
    assert_eq!(second.reason(&cookie, 0), Some(EndReason::Unknown));
}

#[test]
fn after_a_day_a_sign_in_ends_and_its_key_is_deleted() {
    let folder = TempDir::new().unwrap();
    let sessions = gateway(&folder);
    let cookie = sessions.sign_in("ana", 0);
    let tab = sessions.tab(&cookie).unwrap();
    assert_eq!(sessions.reason(&cookie, DAY - 1), None);
    assert_eq!(sessions.reason(&cookie, DAY), Some(EndReason::Expired));
    sessions.sweep(DAY).unwrap();
    assert!(tab.is_cancelled());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn an_altered_cookie_neither_opens_nor_signs_anyone_out() {
    let folder = TempDir::new().unwrap();
    let sessions = gateway(&folder);
    let (ana, sam) = (sessions.sign_in("ana", 0), sessions.sign_in("sam", 0));
    let [(name, _), (_, sealed)] = [&ana, &sam].map(|cookie| cookie.split_once('.').unwrap());
    let extended = format!("9{ana}");
    for cookie in [&format!("{name}.{sealed}"), &format!("{name}."), &extended, "../x.y", ""] {
        assert_eq!(sessions.reason(cookie, 0), Some(EndReason::Unknown), "{cookie}");
        sessions.sign_out(cookie, 0).unwrap();
    }
    assert_eq!(sessions.reason(&ana, 0), None);
}

#[test]
fn an_account_has_sixteen_sign_ins_and_five_tabs_whatever_others_have() {
    let folder = TempDir::new().unwrap();
    let sam = gateway(&folder).sign_in("sam", 0);
    let cookies: Vec<_> = (0..16).map(|now| gateway(&folder).sign_in("ana", now)).collect();
    let sessions = gateway(&folder);
    sessions.sign_in("ana", 16);
    assert_eq!(sessions.reason(&cookies[0], 17), Some(EndReason::TooMany));

    let mut tabs: Vec<_> = cookies[1..].iter().filter_map(|cookie| sessions.tab(cookie)).collect();
    assert_eq!(tabs.len(), 5);
    assert!(sessions.tab(&sam).is_some());
    tabs.pop();
    assert!(sessions.tab(&cookies[1]).is_some());
}

#[test]
fn a_folder_that_cannot_be_written_is_passed_over_unless_the_operator_named_it() {
    let state = TempDir::new().unwrap();
    fs::write(state.path().join("file"), "").unwrap();
    let [bad, good] = ["file/keys", "keys"].map(|name| state.path().join(name));
    let with = |folders| Sessions::new(Keys::open(&KeyFolder::FirstOf(folders)).unwrap());
    let cookie = with(vec![bad.clone(), good.clone()]).sign_in("ana", 0);
    assert_eq!(gateway(&good).reason(&cookie, 0), None);

    let in_memory = with(vec![bad.clone()]);
    let cookie = in_memory.sign_in("ana", 0);
    assert_eq!(in_memory.reason(&cookie, 0), None);
    in_memory.sign_out(&cookie, 0).unwrap();
    assert_eq!(in_memory.reason(&cookie, 0), Some(EndReason::SignedOut));

    let refusal = Keys::open(&KeyFolder::Named(bad)).err().unwrap().to_string();
    assert!(refusal.contains("`sign_ins_dir`"), "{refusal}");
}

#[test]
fn a_password_too_long_for_a_cookie_is_refused() {
    let folder = TempDir::new().unwrap();
    let start = |length| {
        let account = Account { password: "x".repeat(length).into(), ..account("ana") };
        gateway(&folder).start(&account, 0).unwrap().is_some()
    };
    assert_eq!([2_000, 4_000].map(start), [true, false]);
}
