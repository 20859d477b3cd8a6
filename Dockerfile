FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# This takes .git too, from which Go records the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/rmqtopo .

# The GitLab template needs a shell, curl and jq.
FROM alpine:3.22
RUN apk add --no-cache ca-certificates curl jq
RUN adduser -D -u 10001 rmqtopo
COPY --from=build /out/rmqtopo /source/ci/rmqtopo-ci /usr/local/bin/
COPY LICENSE /usr/share/licenses/rmqtopo/LICENSE
COPY cmd/internal/render/graph/page/dagre/LICENSE /usr/share/licenses/rmqtopo/LICENSE.dagre
COPY cmd/internal/render/graph/page/htm/LICENSE /usr/share/licenses/rmqtopo/LICENSE.htm
COPY cmd/internal/render/graph/page/preact/LICENSE /usr/share/licenses/rmqtopo/LICENSE.preact
USER 10001
WORKDIR /topology
ENTRYPOINT ["rmqtopo"]
