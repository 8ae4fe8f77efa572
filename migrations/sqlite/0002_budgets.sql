-- What one caller has received from one role on `day`, counted in days since 1970-01-01 in UTC.
-- `account` is the SHA-256 of the JSON array of the issuer, the subject, the source and the role.
CREATE TABLE dq_budgets (
  account    TEXT PRIMARY KEY,
  day        INTEGER NOT NULL,
  row_count  INTEGER NOT NULL,
  byte_count INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
