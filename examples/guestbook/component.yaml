apiVersion: plimsoll.dev/v1
kind: Component
name: guestbook
namespace: guestbook
operands:
  backend: registry.example.com/guestbook/backend:7.2.0
  frontend: registry.example.com/guestbook/frontend:1.4.0
tasks:
  - name: Config
    manifests: [config.yaml]
  - name: Backend
    manifests: [backend.yaml.gotmpl]
  - name: Frontend
    manifests: [frontend/]
    timeout: 5m
