version: 2
project_name: rmqtopo

builds:
  - env: [CGO_ENABLED=0]
    # `rmqtopo version` reads the tag from the build information.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, docs/*, examples, topology/rmqtopo.schema.json, cmd/internal/render/graph/page/*/LICENSE]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
