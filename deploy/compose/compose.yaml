# dq with a PostgreSQL that holds both its store and a database to query. docs/operations.md has the steps.
name: dq

x-passwords: &passwords
  STORE_PASSWORD: ${STORE_PASSWORD:?set it in .env}
  ANALYST_PASSWORD: ${ANALYST_PASSWORD:?set it in .env}

services:
  dq:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment: *passwords
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - ./dq.toml:/etc/dq/dq.toml:ro
      - keys:/var/lib/dq
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      <<: *passwords
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server listens only on its socket while the script above runs.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  keys:
