//! SecurityContextConstraints, whose CRD requires fields that manifests leave out. The Go operator
//! passes them through a struct, which writes each one's zero value.

use serde_json::Value;

const NULL: [&str; 5] = [
    "allowedCapabilities",
    "defaultAddCapabilities",
    "priority",
    "requiredDropCapabilities",
    "volumes",
];
const FALSE: [&str; 7] = [
    "allowHostDirVolumePlugin",
    "allowHostIPC",
    "allowHostNetwork",
    "allowHostPID",
    "allowHostPorts",
    "allowPrivilegedContainer",
    "readOnlyRootFilesystem",
];

pub(super) fn complete(constraints: &mut Value) {
    for (keys, zero) in [(&NULL[..], Value::Null), (&FALSE[..], false.into())] {
        for key in keys {
            if constraints[key].is_null() {
                constraints[key] = zero.clone();
            }
        }
    }
}
