name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  image-and-chart:
    needs: ci
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      # Helm falls back on Docker's login.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the image
        run: |
          docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 \
            --build-arg "VERSION=$GITHUB_REF_NAME" --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" --push .
      - name: Push the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          helm package deploy/chart --version "$version" --app-version "$GITHUB_REF_NAME"
          helm push "kinespan-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

  # Last, so that a release is announced only when all of it can be installed.
  archives:
    needs: image-and-chart
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
