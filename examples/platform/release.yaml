apiVersion: plimsoll.dev/v1
kind: Release
# An update finishes one run level before it starts the next.
components:
  - {path: "20-database", runLevel: 20}
  - {path: "banner", runLevel: 50}
  - {path: "storefront", runLevel: 50}
# The cosign public keys that may sign the next release.
# trust: [cosign.pub]
# Uninstall a component that is taken off the list.
prune: true
