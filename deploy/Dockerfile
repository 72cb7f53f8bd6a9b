# From the repository's root:
#
#   docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 -t IMAGE --push .
#
# Where no registry is reachable, deploy/build-image replaces the first stage with this machine's Go.
ARG GO_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:nonroot

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=""
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /kinespan \
    -ldflags "-s -X github.com/kinespan/kinespan/internal/buildinfo.release=$VERSION" ./cmd/kinespan

FROM $BASE_IMAGE
LABEL org.opencontainers.image.title="kinespan" \
      org.opencontainers.image.description="Streams Amazon Kinesis into Google Cloud Spanner, exactly once and in order" \
      org.opencontainers.image.source="https://github.com/kinespan/kinespan" \
      org.opencontainers.image.licenses="Apache-2.0"
# With the CA roots copied, BASE_IMAGE may be scratch.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /kinespan /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 9090
ENTRYPOINT ["kinespan"]
