//! `plimsoll gates`: the feature gates of a version, and how two versions differ.

use plimsoll_featuregates::Gates;
use plimsoll_source::{
    Kind, Missing, Scope, Snapshot, SourceArgs,
    answer::{Answer, Error, OutputArgs},
};
use plimsoll_term::{Line, Page, Style, count, note};
use serde::Serialize;

use crate::status::Release;

const EXAMPLES: &str = "\
Examples:
  plimsoll gates                                 The gates of the cluster's version
  plimsoll gates --version 4.16.0                The gates of another version
  plimsoll gates --from 4.15.3 --version 4.16.0  What an update turns on and off
  plimsoll gates -o json | jq -r '.enabled[]'    One name a line";

const KINDS: &[Kind] = &[Kind::FeatureGate, Kind::ClusterVersion];

/// The options of `plimsoll gates`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES, disable_version_flag = true)]
#[non_exhaustive]
pub struct Args {
    /// The version whose gates to show [default: the one that the cluster is at or moving to]
    #[arg(long, value_name = "VERSION")]
    pub version: Option<String>,

    /// Show only what differs from this version
    #[arg(long, value_name = "VERSION")]
    pub from: Option<String>,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}

/// The gates of one version. This is the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The version; none if none was given and the cluster names none.
    pub version: Option<String>,
    /// The cluster's feature set; none if there is no FeatureGate.
    pub feature_set: Option<String>,
    /// Whether the FeatureGate has no entry for the version, so that every gate is off.
    pub unknown_version: bool,
    /// The versions that it has entries for.
    pub known_versions: Vec<String>,
    /// The gates that are on, sorted.
    pub enabled: Vec<String>,
    /// The gates that are listed as off, sorted.
    pub disabled: Vec<String>,
    /// How they differ from the version asked for, or else from the one other that is listed.
    pub difference: Option<Difference>,
    /// What was absent or could not be read.
    pub missing: Vec<Missing>,
}

/// How the gates differ from another version's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// The other version.
    pub from: String,
    /// Whether the FeatureGate has no entry for it.
    pub unknown_version: bool,
    /// The gates that differ, sorted.
    pub changes: Vec<Change>,
}

/// A gate that differs. `true` is on, `false` is off and none is not listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its name.
    pub gate: String,
    /// Its state in the other version.
    pub from: Option<bool>,
    /// Its state in this one.
    pub to: Option<bool>,
}

/// Prints the gates. `UnknownVersion` is not an error.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let source = args.source.open(Scope::Release).await?;
    let snapshot = source.snapshot(KINDS).await?;
    if let Some(advice) = source.missing_crd(&snapshot, Kind::FeatureGate) {
        note(&format!("warning: {advice}"));
    }
    let report = Report::new(&snapshot, args.version.as_deref(), args.from.as_deref())?;
    args.output
        .emit(&report, |report| report.page(args.from.is_some()))?;
    Ok(Answer::Yes)
}

impl Report {
    /// The gates of `version`: by default the ClusterVersion's, or else the newest listed.
    ///
    /// # Errors
    ///
    /// If the FeatureGate could not be read, which must not be reported as "all off".
    pub fn new(
        snapshot: &Snapshot,
        version: Option<&str>,
        from: Option<&str>,
    ) -> Result<Self, Error> {
        if let Some(failure) = snapshot
            .missing(&[Kind::FeatureGate])
            .iter()
            .find(|m| m.is_unread())
        {
            return Err(Error::Cluster(format!(
                "the gates are not known: {}",
                failure.message
            )));
        }
        let object = snapshot.feature_gate.as_ref();
        let known: Vec<_> = object.iter().flat_map(|object| object.versions()).collect();
        let release =
            (snapshot.cluster_version.as_ref()).map(|cluster| Release::new(cluster, snapshot.now));
        let newest = known
            .iter()
            .copied()
            .max_by_key(|text| semver::Version::parse(text).ok());
        let asked = if version.is_some() {
            &KINDS[..1]
        } else {
            KINDS
        };
        let version = version
            .or(release.as_ref().map(|release| &*release.version))
            .or(newest);
        let gates = Gates::resolve(object, version.unwrap_or_default());
        let other = match known.as_slice() {
            [a, b] | [b, a] if Some(*a) == version && Some(*b) != newest => Some(*b),
            _ => None,
        };
        let difference = from.or(other).map(|from| {
            let before = Gates::resolve(object, from);
            let changes = before.diff(&gates).into_iter();
            Difference {
                from: from.to_owned(),
                unknown_version: before.is_unknown_version(),
                changes: changes
                    .map(|d| Change {
                        gate: d.gate,
                        from: d.from,
                        to: d.to,
                    })
                    .collect(),
            }
        });
        Ok(Self {
            version: version.map(str::to_owned),
            feature_set: object.map(|object| object.feature_set().to_owned()),
            unknown_version: gates.is_unknown_version(),
            known_versions: known.into_iter().map(str::to_owned).collect(),
            enabled: gates.enabled().map(str::to_owned).collect(),
            disabled: gates.disabled().map(str::to_owned).collect(),
            difference,
            missing: snapshot.missing(asked),
        })
    }

    /// The report for people; with `only_difference`, without the lists of gates.
    pub fn page(&self, only_difference: bool) -> Page {
        let mut page = Page::new();
        let version = self.version.as_deref().unwrap_or("any version");
        if self.unknown_version {
            self.unknown(&mut page, version);
        } else {
            let set = self.feature_set.as_deref().unwrap_or_default();
            let (on, off) = (count(self.enabled.len(), "gate"), self.disabled.len());
            page.line(Line::styled(
                Style::Bold,
                format!("{version}, feature set {set}: {on} on, {off} off"),
            ));
        }
        if !only_difference {
            page.gap();
            let on = self
                .enabled
                .iter()
                .map(|gate| vec![state(Some(true)), gate.into()]);
            let off = self
                .disabled
                .iter()
                .map(|gate| vec![state(Some(false)), gate.into()]);
            page.table(2, on.chain(off));
        }
        if let Some(difference) = &self.difference {
            page.gap();
            if difference.unknown_version {
                self.unknown(&mut page, &difference.from);
            }
            let changes = count(difference.changes.len(), "change");
            page.line(Line::styled(
                Style::Bold,
                format!("{changes} from {}", difference.from),
            ));
            let row = |change: &Change| {
                vec![
                    state(change.from),
                    Line::from("→ ").then(state(change.to)),
                    (&change.gate).into(),
                ]
            };
            page.table(2, difference.changes.iter().map(row));
        }
        if !self.missing.is_empty() {
            page.gap();
            page.table(0, self.missing.iter().map(Missing::row));
        }
        page
    }

    fn unknown(&self, page: &mut Page, version: &str) {
        let cause = match (&self.feature_set, self.known_versions.as_slice()) {
            (None, _) => "there is no FeatureGate".to_owned(),
            (Some(set), []) => format!("the FeatureGate (feature set {set}) lists no version yet"),
            (Some(set), known) => format!(
                "the FeatureGate (feature set {set}) lists only {}",
                known.join(", ")
            ),
        };
        page.line(
            Line::styled(Style::Warn, "UnknownVersion").plain(format!(" for {version}: {cause}.")),
        );
        page.line(
            "Operators of that version take every gate to be off, and keep what is already there.",
        );
    }
}

fn state(on: Option<bool>) -> Line {
    match on {
        Some(true) => Line::styled(Style::Good, "on"),
        Some(false) => Line::from("off"),
        None => Line::styled(Style::Dim, "unlisted"),
    }
}
