//! The released paths of items that live in other crates. This file fails to compile if one is lost.
#![expect(unused_imports, reason = "naming them is the test")]

#[expect(deprecated, reason = "it is released")]
use plimsoll_inspect::term::gist;
use plimsoll_inspect::{
    Answer, Error,
    check::{
        Args as CheckArgs, Checker, Finding, Report as CheckReport, Rule, Severity,
        run as run_check,
    },
    plan::{
        Action, Args, Basis, Effect, Explanation, FieldChange, Graph, Item, Match, Mode, Node,
        Object, Precondition, Release, Report, RunLevel, plan, run,
    },
    source::{Cause, Dump, Kind, Missing, Scope, Snapshot, Source, SourceArgs},
    term::{
        Format, Line, OutputArgs, Page, Style, Terminal, count, inert, json, note, print, span,
    },
};
