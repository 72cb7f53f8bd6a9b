# The archives of a release. .github/workflows/release.yaml adds the image and the chart.
version: 2
project_name: kinespan

builds:
  - main: ./cmd/kinespan
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -X github.com/kinespan/kinespan/internal/buildinfo.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, docs]

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  github: {owner: kinespan, name: kinespan}
  prerelease: auto
  header: Read [CHANGELOG.md](https://github.com/kinespan/kinespan/blob/{{ .Tag }}/CHANGELOG.md) before you upgrade.
