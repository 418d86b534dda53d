# kubectl apply -k k8s, after making the Secret: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, belay.yaml]
images:
  - name: belay
    newName: belay # where you pushed the image. With belay-parakeet, engines need no download
