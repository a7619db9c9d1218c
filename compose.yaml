# Three nodes on PostgreSQL and MinIO, at ports 9050 to 9052 of this machine. See docs/install.md.
# This file has not been run: the project's tests have no Docker engine.
name: rowonce

x-node: &node
  build: .
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    minio: { condition: service_healthy }
  environment:
    ROWONCE_TOKEN: ${ROWONCE_TOKEN:?set it to the token that clients are to send}
    ROWONCE_SECRET_KEY: ${ROWONCE_SECRET_KEY:?set it to the output of openssl rand -base64 32}
    ROWONCE_STORE: postgres://rowonce@postgres/rowonce
    ROWONCE_STORE_PASSWORD: &password ${STORAGE_PASSWORD:?set it to a password of 8 characters or more}
    ROWONCE_BUCKET: s3://rowonce
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: rowonce
    AWS_SECRET_ACCESS_KEY: *password

services:
  node1: { <<: *node, ports: ["127.0.0.1:9050:9050"] }
  node2: { <<: *node, ports: ["127.0.0.1:9051:9050"] }
  node3: { <<: *node, ports: ["127.0.0.1:9052:9050"] }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rowonce
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rowonce]
      interval: 2s
      retries: 30

  minio:
    image: minio/minio
    restart: unless-stopped
    # A folder at the top is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/rowonce && exec minio server /data]
    environment:
      MINIO_ROOT_USER: rowonce
      MINIO_ROOT_PASSWORD: *password
    volumes: [minio:/data]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

volumes:
  postgres:
  minio:
