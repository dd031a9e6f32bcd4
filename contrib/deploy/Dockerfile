# From the top of the repository: docker build -f contrib/deploy/Dockerfile -t riotlimit-relay .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /riotlimit-relay ./contrib/cmd/riotlimit-relay

# Alpine has the root certificates, and wget for the health check.
FROM alpine:3.23
COPY --from=build /riotlimit-relay /usr/local/bin/
USER 65534:65534
ENV HOST=0.0.0.0 PORT=8985
EXPOSE 8985
HEALTHCHECK --interval=10s --timeout=3s CMD wget -q -Y off --spider "http://127.0.0.1:$PORT/healthz"
ENTRYPOINT ["riotlimit-relay"]
