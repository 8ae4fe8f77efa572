-- Requests for a role. Only `state` and `decision` ever change, and only once.
-- `requester` is the SHA-256 of the JSON array of the issuer and the subject, and `role` that of the
-- source and the role. `lapses_at` is in seconds since 1970. `request`, `login` and `decision` are JSON.
CREATE TABLE dq_requests (
  id          TEXT COLLATE "C" PRIMARY KEY,
  requester   TEXT NOT NULL,
  role        TEXT NOT NULL,
  lapses_at   BIGINT NOT NULL,
  state       TEXT NOT NULL,
  request     TEXT NOT NULL,
  login       TEXT NOT NULL,
  role_sha256 TEXT NOT NULL,
  decision    TEXT
);
CREATE INDEX dq_requests_by_requester ON dq_requests (requester);
CREATE INDEX dq_requests_by_lapse ON dq_requests (lapses_at);
