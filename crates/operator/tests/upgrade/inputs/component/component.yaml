apiVersion: plimsoll.dev/v1
kind: Component
name: shop
namespace: shop
operands:
  web: registry.example.com/web:1
tasks:
  - name: Config
    manifests: [config.yaml.gotmpl]
  - name: Checkout
    manifests: [checkout.yaml]
    featureGate: NewCheckout
  - name: Web
    manifests: [web.yaml.gotmpl]
    timeout: 30m
  - name: Banner
    manifests: [banner.yaml.gotmpl]
