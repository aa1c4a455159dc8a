//! Each case is a module before and after a change, documented by the real rustdoc.

use std::{fs, path::Path, process::Command};

use super::{api::Comparison, docs::Docs};

/// The code before, the code after, and a part of what must be reported.
#[rustfmt::skip]
const BREAKING: &[(&str, &str, &str)] = &[
    ("pub fn f() {}", "", "::f is gone"),
    ("pub fn f() {}", "pub(crate) fn f() {}", "::f is gone"),
    ("pub fn f(_: u8) {}", "pub fn f(_: u16) {}", "now: fn(u16) -> ()"),
    ("pub fn f(_: &u8) {}", "pub fn f(_: &mut u8) {}", "now: fn(&mut u8)"),
    ("pub fn f(_: &str) {}", "pub fn f(_: &'static str) {}", "now: fn(&'static str)"),
    ("pub fn f() -> Vec<u8> { vec![] }", "pub fn f() -> Vec<i8> { vec![] }", "Vec<i8>"),
    ("pub fn f() {}", "pub async fn f() {}", "now: async fn"),
    ("pub const fn f() {}", "pub fn f() {}", "was: const"),
    ("pub fn f<T>(_: T) {}", "pub fn f<T: Send>(_: T) {}", "T: core::marker::Send"),
    ("pub fn f(_: impl Fn(u8)) {}", "pub fn f(_: impl Fn(i8)) {}", "Fn(i8)"),
    ("pub const C: u8 = 0;", "pub const C: i8 = 0;", "now: constant: i8"),
    ("pub type T = Vec<u8>;", "pub type T = Vec<i8>;", "Vec<i8>"),
    ("pub struct S { pub a: u8 }", "pub struct S { pub a: i8 }", "now: field: i8"),
    ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, pub b: u8 }", "exactly the fields"),
    ("pub struct S { pub a: u8 }", "pub struct S { pub a: u8, b: u8 }", "exactly the fields"),
    ("pub struct S(pub u8);", "pub struct S(pub u8, u8);", "exactly the fields"),
    ("pub struct S;", "#[non_exhaustive] pub struct S;", "exactly the fields"),
    ("pub enum E { A }", "pub enum E { A, B }", "exactly the variants"),
    ("#[non_exhaustive] pub enum E { A, B }", "#[non_exhaustive] pub enum E { A }", "E::B is gone"),
    ("pub enum E { A { a: u8 } }", "pub enum E { A { a: u8, b: u8 } }", "exactly the fields"),
    ("pub struct S; impl S { pub fn f(&self) {} }", "pub struct S; impl S { pub fn f(self) {} }", "S::f has changed"),
    ("pub struct S<T>(T); impl<T> S<T> { pub fn f() {} }", "pub struct S<T>(T); impl<T: Eq> S<T> { pub fn f() {} }", "S::f has changed"),
    ("#[derive(Clone)] pub struct S;", "pub struct S;", "impl core::clone::Clone for"),
    ("pub struct S(u8);", "pub struct S(std::rc::Rc<u8>);", "impl core::marker::Send for"),
    ("pub trait T {}", "pub trait T { fn f(&self); }", "requires exactly"),
    ("pub trait T {}", "pub trait T { fn f() {} }", "was: can be a trait object"),
    ("pub use std::rc::Rc as P;", "pub use std::sync::Arc as P;", "now: use alloc::sync::Arc"),
    ("pub struct Moved; impl Moved { pub fn lost() {} }", "pub use other::Moved;", "Moved::lost is gone"),
    ("pub struct Moved; impl Moved { pub fn kept(&self) -> i8 { 0 } }", "pub use other::Moved;", "Moved::kept has changed"),
];

#[rustfmt::skip]
const COMPATIBLE: &[(&str, &str)] = &[
    ("pub fn f(a: u8) {}", "#[deprecated] pub const fn f(b: u8) {} pub fn g() {}"),
    ("pub fn f<T: Send + Eq>(_: T) {}", "pub fn f<T>(_: T) where T: Eq + Send {}"),
    ("pub struct S { pub a: u8, b: u8 }", "#[derive(Debug)] pub struct S { pub a: u8, pub b: u8, c: u8 }"),
    ("#[non_exhaustive] pub enum E { A }", "#[non_exhaustive] pub enum E { A, B }"),
    ("pub struct S; impl S { pub fn f() -> S { S } }", "pub struct S; impl S { pub fn f() -> Self { S } }"),
    ("pub trait T {}", "pub trait T { fn f(&self) {} }"),
    ("pub struct S(u8); pub fn f(_: S) {}", "pub struct New(u8); pub type S = New; pub fn f(_: S) {}"),
    ("pub struct S; pub fn f(_: S) {}", "mod inner { pub struct New; } pub use inner::New as S; pub fn f(_: S) {}"),
    (MOVED, "pub use other::Moved; pub fn f(_: Moved) {}"),
    (MOVED, "pub use other::*; pub fn f(_: Moved) {}"),
    ("pub mod m { pub struct Moved; }", "pub use other as m;"),
];

const MOVED: &str = "#[derive(Clone)] pub struct Moved; impl Moved { pub fn kept(&self) -> u8 { 0 } } pub fn f(_: Moved) {}";
const OTHER: &str = "mod inner { #[derive(Clone)] pub struct Moved; impl Moved { pub fn kept(&self) -> u8 { 0 } } } pub use inner::Moved;";

/// Documents the crate `subject`, which has a module for each case and may use the crate `other`.
fn document<'a>(dir: &Path, cases: impl Iterator<Item = &'a str>) -> Docs {
    let modules = (cases.enumerate()).map(|(n, code)| format!("pub mod case{n} {{ {code} }}\n"));
    fs::write(dir.join("subject.rs"), String::from_iter(modules)).unwrap();
    fs::write(dir.join("other.rs"), OTHER).unwrap();
    let json = "-Zunstable-options --output-format=json --out-dir=.";
    for line in [
        "rustc other.rs --emit=metadata".to_owned(),
        format!("rustdoc other.rs {json}"),
        format!("rustdoc subject.rs --extern=other=libother.rmeta {json}"),
    ] {
        let (program, args) = line.split_once(' ').unwrap();
        let status = (Command::new(program).args(args.split(' ')))
            .args(["--edition=2024", "--crate-type=lib", "--cap-lints=allow"])
            .env("RUSTC_BOOTSTRAP", "1")
            .current_dir(dir)
            .status();
        assert!(status.unwrap().success(), "{line}");
    }
    Docs::read(dir, ["subject", "other"]).unwrap()
}

fn breaks(cases: &[(&str, &str)]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    let old = document(dir.path(), cases.iter().map(|case| case.0));
    let new = document(dir.path(), cases.iter().map(|case| case.1));
    let outcome = Comparison::new(&old, &new).of_crate("subject");
    assert!(outcome.checked > cases.len());
    outcome.breaks
}

#[test]
fn each_breaking_change_is_reported() {
    let found = breaks(&Vec::from_iter(
        BREAKING.iter().map(|(old, new, _)| (*old, *new)),
    ));
    for (n, (old, new, expected)) in BREAKING.iter().enumerate() {
        let module = format!("subject::case{n}::");
        let own = Vec::from_iter(found.iter().filter(|text| text.contains(&module)));
        assert!(
            own.iter().any(|text| text.contains(expected)),
            "{old} -> {new}: {own:#?}"
        );
    }
}

#[test]
fn additions_renames_behind_an_alias_and_moves_between_crates_are_compatible() {
    assert_eq!(breaks(COMPATIBLE), [] as [String; 0]);
}
