# docker build --build-arg VERSION=$(git describe --tags --always) .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
# .goreleaser.yaml builds with the same flags.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -w -X main.release=$VERSION" -o /out/usr/local/bin/retaind ./cmd/retaind
# retain --wait keeps its notes in a temporary file.
RUN mkdir -m 1777 /out/tmp

# demo and dev need Postgres and a shell, which the image for production leaves out.
# docker build --target demo -t retaind-demo . && docker run --rm retaind-demo
FROM postgres:18 AS demo
COPY --from=build /out/usr/local/bin/retaind /usr/local/bin/
USER postgres
WORKDIR /tmp
ENTRYPOINT ["retaind"]
CMD ["demo"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8377
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["retaind", "health"]
ENTRYPOINT ["retaind"]
CMD ["serve"]
