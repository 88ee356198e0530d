# docker build --build-arg VERSION=$(git describe --tags --always) .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -w -X main.release=$VERSION" -o /out/usr/local/bin/retaind ./cmd/retaind
# retain --wait keeps its notes in a temporary file.
RUN mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8377
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["retaind", "health"]
ENTRYPOINT ["retaind"]
CMD ["serve"]
