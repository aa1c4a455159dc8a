//! The OpenShift types that Plimsoll reads and writes.
