#!/bin/sh
# Prints belay.yaml. `npm run k8s` writes it, and test/deploy/chart.slow.ts fails when it is out of date.
set -eu
manifests=$(helm template belay "$(dirname "$0")/../helm" --namespace belay --kube-version 1.30.0 --skip-tests \
  --set existingSecret=belay)
echo "# Generated from helm/ by 'npm run k8s'. Change the chart, or patch this from an overlay."
# Versions of Helm differ in the blank lines that they leave. The ConfigMap loses its hash, since overlays patch it by name.
printf '%s\n' "$manifests" | sed -E '/^ *$/d; s/(name: belay-gateway)-[0-9a-f]{8}$/\1/'
