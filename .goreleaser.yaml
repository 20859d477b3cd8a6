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

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: RabbitMQ topology as code
    maintainer: The rmqtopo authors
    license: MIT
    section: admin
    mtime: "{{ .CommitDate }}"
    # Only a broker with a publicly signed certificate needs them.
    recommends: [ca-certificates]
    contents:
      # rpm removes only the folders that a package names.
      - {dst: /usr/share/doc/rmqtopo, type: dir}
      - {dst: /usr/share/rmqtopo, type: dir}
      - {src: LICENSE, dst: /usr/share/doc/rmqtopo/copyright}
      - {src: cmd/internal/render/graph/page/dagre/LICENSE, dst: /usr/share/doc/rmqtopo/copyright.dagre}
      - {src: cmd/internal/render/graph/page/htm/LICENSE, dst: /usr/share/doc/rmqtopo/copyright.htm}
      - {src: cmd/internal/render/graph/page/preact/LICENSE, dst: /usr/share/doc/rmqtopo/copyright.preact}
      - {src: README.md, dst: /usr/share/doc/rmqtopo/README.md}
      - {src: docs, dst: /usr/share/doc/rmqtopo/docs, type: tree}
      - {src: examples, dst: /usr/share/doc/rmqtopo/examples, type: tree}
      - {src: topology/rmqtopo.schema.json, dst: /usr/share/rmqtopo/rmqtopo.schema.json}

checksum:
  name_template: checksums.txt

changelog:
  disable: true
