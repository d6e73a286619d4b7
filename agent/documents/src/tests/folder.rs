use std::{fs, os::unix::fs::symlink, path::Path};

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::{Unreadable, limits::FILE_BYTES, list};

fn folder_with(names: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for path in names.iter().map(|name| folder.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "Text.").unwrap();
    }
    folder
}

fn names(folder: &Path) -> Vec<String> {
    list(folder).unwrap().files.into_iter().map(|file| file.name).collect()
}

#[test]
fn documents_are_listed_and_only_those_in_another_format_are_named_as_skipped() {
    let folder = folder_with(&[
        "z.md",
        "hr/A.TXT",
        ".git/x.md",
        ".x.md",
        "~$open.docx",
        "logo.png",
        "hr/old.doc",
    ]);
    assert_eq!(names(folder.path()), ["hr/A.TXT", "z.md"]);
    let [(name, reason)] = &list(folder.path()).unwrap().skipped[..] else { panic!() };
    assert_eq!(
        format!("{name}: {reason}"),
        "hr/old.doc: files that end in .doc are not read. Save it as .docx"
    );
}

#[test]
fn links_within_the_folder_work_and_loops_end() {
    let folder = folder_with(&["..2027/a.md", "..2027/hr/b.md", "it/c.md"]);
    for (target, link) in [
        ("..2027", "..data"),
        ("..data/a.md", "a.md"),
        ("..data/hr", "hr"),
        ("..", "it/up"),
        ("it", "alias"),
    ] {
        symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(names(folder.path()), ["a.md", "hr/b.md", "it/c.md"]);
    assert_eq!(list(folder.path()).unwrap().skipped, []);
}

#[test]
fn a_link_that_leaves_the_folder_or_leads_nowhere_and_a_pipe_are_named() {
    let outer = folder_with(&["library/a.md", "library-private/pay.md"]);
    let folder = outer.path().join("library");
    symlink("../library-private/pay.md", folder.join("b.md")).unwrap();
    symlink("../library-private", folder.join("c")).unwrap();
    symlink("d.md", folder.join("d.md")).unwrap();
    mkfifoat(CWD, folder.join("e.txt"), Mode::RWXU).unwrap();
    let reasons: Vec<_> =
        list(&folder).unwrap().skipped.into_iter().map(|(_, reason)| reason).collect();
    use Unreadable::{Inaccessible, LeavesFolder, NotAFile};
    assert!(
        matches!(reasons[..], [LeavesFolder, LeavesFolder, Inaccessible(_), NotAFile]),
        "{reasons:?}"
    );
    assert_eq!(names(&folder), ["a.md"]);
}

#[test]
fn a_file_that_became_a_link_since_it_was_listed_is_not_read() {
    let outer = folder_with(&["library/a.md", "pay.md"]);
    let folder = outer.path().join("library");
    let listed = list(&folder).unwrap().files.remove(0);
    fs::remove_file(folder.join("a.md")).unwrap();
    symlink("../pay.md", folder.join("a.md")).unwrap();
    assert_eq!(listed.load().err(), Some(Unreadable::Replaced));
}

#[test]
fn a_listing_changes_only_when_a_file_does_even_if_its_size_and_time_are_kept() {
    let folder = folder_with(&["a.md", ".new"]);
    let before = list(folder.path()).unwrap();
    assert_eq!(list(folder.path()).unwrap(), before);
    let time = fs::metadata(folder.path().join("a.md")).unwrap().modified().unwrap();
    fs::File::open(folder.path().join(".new")).unwrap().set_modified(time).unwrap();
    fs::rename(folder.path().join(".new"), folder.path().join("a.md")).unwrap();
    assert_ne!(list(folder.path()).unwrap(), before);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = folder_with(&[]);
    fs::File::create(folder.path().join("a.html")).unwrap().set_len(FILE_BYTES as u64 + 1).unwrap();
    assert_eq!(list(folder.path()).unwrap().files[0].load().err(), Some(Unreadable::TooLarge));
}
