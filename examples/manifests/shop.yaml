# A store and its credentials, from the broker that `osb dev --sample-broker` registers.
kind: Instance
metadata:
  name: settings
  labels: {app: shop, release: 1.10}
spec:
  offering: kv
  plan: instant
  parameters:
    seed:
      country: no
      currency: NOK
      greeting: Velkommen til Tromsø
      opened: 2024-03-01
---
kind: Binding
metadata:
  name: storefront
  labels: {app: shop}
spec:
  instance: settings
  parameters:
    readOnly: true
  secretTransforms:
    - rename: {from: uri, to: SETTINGS_URL}
  rotation:
    everySeconds: 2592000 # 30 days
