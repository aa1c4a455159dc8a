//! Which manifest defines a kind.

use plimsoll_manifest::{Manifest, ObjectId, parse};

fn manifest(kind: &str, spec: &str) -> Manifest {
    let head = "apiVersion: apiextensions.k8s.io/v1\nmetadata: {name: mice.example.com}";
    let text = format!("{head}\nkind: {kind}\nspec: {spec}");
    parse("f", text.as_bytes()).unwrap().remove(0)
}

const SPEC: &str = "{group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice}}";

#[test]
fn a_crd_defines_one_group_and_kind_whatever_its_plural() {
    let crd = manifest("CustomResourceDefinition", SPEC);
    let defined = crd.defined_kind().unwrap();
    assert_eq!((defined.plural(), defined.is_namespaced()), ("mice", false));
    for (group, kind, expected) in [
        ("example.com", "Mouse", true),
        ("example.com", "Mice", false),
        ("com", "Mouse", false),
        ("", "Mouse", false),
    ] {
        let id = ObjectId::new(group, kind, "", "a");
        assert_eq!(crd.defines(&id), expected, "{id}");
    }
}

#[test]
fn another_kind_or_an_incomplete_crd_defines_nothing() {
    for (kind, spec) in [
        ("Other", SPEC),
        ("CustomResourceDefinition", "{group: example.com}"),
        ("CustomResourceDefinition", "[]"),
    ] {
        assert_eq!(manifest(kind, spec).defined_kind(), None, "{kind} {spec}");
    }
}
