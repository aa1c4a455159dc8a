//! `status`, `gates`, `check` and `wait`, run as a user runs them.

mod check;
mod files;
mod live;
mod oc;
mod run;
