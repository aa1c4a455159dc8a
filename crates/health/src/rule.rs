//! How the objects of some kind say that they are ready.

use serde_json::Value;

use crate::Readiness;
#[cfg(feature = "cel")]
use crate::{conventions::unobserved, expression::Expression};

/// Judges an object by kstatus's conventions, or by the expressions that replace them.
///
/// An expression sees `apiVersion`, `kind`, `metadata`, `spec`, `status` and `data`, and the whole object as `self`.
/// One that reads an absent field is false.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rule {
    #[cfg(feature = "cel")]
    ready: Option<Expression>,
    #[cfg(feature = "cel")]
    failed: Option<Expression>,
}

impl Rule {
    /// The rule with no expression.
    pub fn new() -> Self {
        Self::default()
    }

    /// The object is ready when this CEL expression is true. The error says what is wrong with it.
    #[cfg(feature = "cel")]
    pub fn ready_when(mut self, expression: &str) -> Result<Self, String> {
        self.ready = Some(Expression::compile(expression)?);
        Ok(self)
    }

    /// The object has failed when this CEL expression is true. The error says what is wrong with it.
    #[cfg(feature = "cel")]
    pub fn failed_when(mut self, expression: &str) -> Result<Self, String> {
        self.failed = Some(Expression::compile(expression)?);
        Ok(self)
    }

    /// `usual` is the verdict without any expression.
    #[cfg(feature = "cel")]
    pub(crate) fn judge(&self, object: &Value, usual: Readiness) -> Readiness {
        if let Some(waiting) = unobserved(object, &object["status"]) {
            return waiting;
        }
        let evaluate = || {
            if let Some(failed) = &self.failed
                && failed.holds(object)? == Ok(true)
            {
                return Ok(Readiness::Failed(format!("`{failed}` is true")));
            }
            let Some(ready) = &self.ready else {
                return Ok(usual);
            };
            Ok(match ready.holds(object)? {
                Ok(true) => Readiness::Ready,
                Ok(false) => Readiness::Waiting(format!("`{ready}` is not true")),
                Err(absent) => Readiness::Waiting(format!("`{ready}` is not true: {absent}")),
            })
        };
        evaluate().unwrap_or_else(Readiness::Failed)
    }

    #[cfg(not(feature = "cel"))]
    pub(crate) fn judge(&self, _object: &Value, usual: Readiness) -> Readiness {
        usual
    }
}
