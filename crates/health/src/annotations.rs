//! What a manifest's annotations say about waiting for its object.

use crate::Rule;

/// Whether, and how, a manifest asks for its object to be awaited.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Awaiting {
    /// It does not say.
    #[default]
    AsUsual,
    /// It is not to be awaited.
    Never,
    /// It is to be awaited, by this rule.
    By(Rule),
}

#[cfg(feature = "cel")]
impl Awaiting {
    /// Read `plimsoll.dev/wait`, `plimsoll.dev/ready` and `plimsoll.dev/failed`. The error names the one at fault.
    pub fn read<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> Result<Self, String> {
        const WAIT: &str = "plimsoll.dev/wait";
        const READY: &str = "plimsoll.dev/ready";
        const FAILED: &str = "plimsoll.dev/failed";
        let (ready, failed) = (annotation(READY), annotation(FAILED));
        match (annotation(WAIT), ready.or(failed)) {
            (None, None) => return Ok(Self::AsUsual),
            (Some("false"), None) => return Ok(Self::Never),
            (Some("false"), Some(_)) => {
                return Err(format!(
                    "the annotation {WAIT} is \"false\", so {READY} and {FAILED} would have no effect"
                ));
            }
            (None | Some("true"), _) => {}
            (Some(other), _) => {
                return Err(format!(
                    "the annotation {WAIT} must be \"true\" or \"false\", not {other:?}"
                ));
            }
        }
        let mut rule = Rule::new();
        let within = |key| move |cause| format!("in the annotation {key}, {cause}");
        if let Some(expression) = ready {
            rule = rule.ready_when(expression).map_err(within(READY))?;
        }
        if let Some(expression) = failed {
            rule = rule.failed_when(expression).map_err(within(FAILED))?;
        }
        Ok(Self::By(rule))
    }
}

impl Awaiting {
    /// The rule, if there is one.
    pub fn rule(&self) -> Option<&Rule> {
        match self {
            Self::By(rule) => Some(rule),
            Self::AsUsual | Self::Never => None,
        }
    }
}
