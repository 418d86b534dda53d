# A tag such as v1.2.3 publishes the images and the chart to this repository's package registry.
name: release
on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read
  packages: write

jobs:
  test:
    uses: ./.github/workflows/ci.yml
  publish:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag, the package and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$(jq -r .version package.json)" = "$version"
          test "$(yq .version helm/Chart.yaml)" = "$version"
          test "$(yq .appVersion helm/Chart.yaml)" = "$version"
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.REGISTRY }}/belay:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: docker/parakeet.Dockerfile
          build-args: BELAY_IMAGE=${{ env.REGISTRY }}/belay:${{ env.VERSION }}
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.REGISTRY }}/belay-parakeet:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: docker/sherpa.Dockerfile
          tags: ${{ env.REGISTRY }}/belay-sherpa:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true
      - name: Publish the chart, pointed at those images
        env:
          TOKEN: ${{ github.token }}
        run: |
          yq -i '.image.repository = env(REGISTRY) + "/belay" | .sherpaImage.repository = env(REGISTRY) + "/belay-sherpa"' helm/values.yaml
          yq -i '.parakeetImage.repository = env(REGISTRY) + "/belay-parakeet"' helm/values.yaml
          helm package helm
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "belay-$VERSION.tgz" "oci://$REGISTRY/charts"
