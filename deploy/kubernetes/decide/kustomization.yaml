# The relays base, with relays that also decide and report, for a service in any language.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../relays
patches:
  - path: inference.yaml
