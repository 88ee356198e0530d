# The binaries of a release. CONTRIBUTING.md says how to make one, and .ci/packaging checks this file.
version: 2
project_name: retaind

builds:
  - main: ./cmd/retaind
    # The Dockerfile builds with the same flags.
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - files: [LICENSE, README.md, CHANGELOG.md]
    format_overrides: [{ goos: windows, formats: [zip] }]

checksum:
  name_template: checksums.txt

# CHANGELOG.md is the changelog, so none is made from the commits.
changelog:
  disable: true

release:
  github: { owner: retaind, name: retaind }
  draft: true
