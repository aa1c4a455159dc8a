apiVersion: plimsoll.dev/v1
kind: Component
name: "banner"
namespace: "banner"
# Reported under status.versions once rolled out. A *.gotmpl manifest reads one as {{ .Operands.web }}.
# operands:
#   web: registry.example.com/web:1.0.0
tasks:
  - name: "Manifests"
    manifests:
      - "text.yaml"
