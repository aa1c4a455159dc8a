apiVersion: plimsoll.dev/v1
kind: Component
name: "storefront"
namespace: "storefront"
# Delete the objects that leave this folder. Namespaces, CRDs, claims and volumes are left.
prune: true
# Reported under status.versions once rolled out. A *.gotmpl manifest reads one as {{ .Operands.web }}.
# operands:
#   web: registry.example.com/web:1.0.0
tasks:
  - name: "Manifests"
    manifests:
      - "web.yaml"
