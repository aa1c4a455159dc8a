//! Operators that roll a versioned release out on Kubernetes or OpenShift.
