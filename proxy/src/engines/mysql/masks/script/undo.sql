-- Reverses the exchanges of one stage. A grant is given back only if the account still has all that
-- it got for it, so that nothing returns which was revoked in the meantime.
DROP PROCEDURE IF EXISTS reverse_stage//
CREATE PROCEDURE reverse_stage(wanted int) SQL SECURITY INVOKER
BEGIN
    CALL read_grants();
    INSERT INTO steps (statement)
    SELECT CONCAT('GRANT ', what, ' TO ', account) FROM exchanges JOIN accounts USING (account)
    WHERE stage = wanted AND side = 'taken' AND (account, item) NOT IN (
        SELECT account, item FROM exchanges LEFT JOIN held USING (account, what)
        WHERE stage = wanted AND side = 'given' AND held.id IS NULL);
    CALL run_steps();

    CALL read_grants();
    SELECT CONCAT_WS('\n', @dq_notes, GROUP_CONCAT(
        account, ' does not get back ', what, ', because a part of it was revoked.' SEPARATOR '\n')) INTO @dq_notes
    FROM exchanges JOIN accounts USING (account) LEFT JOIN held USING (account, what)
    WHERE stage = wanted AND side = 'taken' AND held.id IS NULL HAVING COUNT(*) > 0;
    -- The grants on tables stay if the grant on their database has not returned.
    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('REVOKE ', what, ' FROM ', account) FROM exchanges JOIN held USING (account, what)
    WHERE stage = wanted AND side = 'given' AND NOT was_held AND (stage > 1 OR account NOT IN (
        SELECT account FROM exchanges LEFT JOIN held USING (account, what)
        WHERE stage = 1 AND side = 'taken' AND held.id IS NULL));
    -- Revoking a table also revokes its columns, which the account may have had before.
    INSERT INTO steps (statement)
    SELECT CONCAT('GRANT ', held.what, ' TO ', account) FROM held JOIN exchanges USING (account)
    WHERE wanted = 1 AND stage = 1 AND col IS NOT NULL AND exchanges.what = CONCAT(privilege, ' ON ', object);
    CALL run_steps();
    DELETE FROM exchanges WHERE stage = wanted AND account IN (SELECT account FROM accounts);
END//

-- Removes the masks of an earlier run.
DROP PROCEDURE IF EXISTS remove_masks//
CREATE PROCEDURE remove_masks() SQL SECURITY INVOKER
BEGIN
    REPLACE INTO accounts SELECT account FROM exchanges WHERE item = 'reveal';
    -- This fails for a user who cannot see the grants of other accounts.
    DO (SELECT COUNT(*) FROM mysql.tables_priv);

    -- Each of dq's queries reads the marker first. So this waits for the queries that are running,
    -- and no new one can start while the real columns are readable.
    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('DROP VIEW IF EXISTS ', marker) FROM protected JOIN accounts USING (account);
    INSERT INTO steps (statement)
    SELECT CONCAT('DROP VIEW ', table_name) FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name LIKE 'reveal\_%';
    CALL run_steps();

    CALL reverse_stage(3);
    CALL reverse_stage(2);
    CALL reverse_stage(1);

    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('DROP DATABASE IF EXISTS ', view_db) FROM protected JOIN accounts USING (account);
    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('REVOKE EXECUTE ON PROCEDURE describe_database FROM ', account)
    FROM accounts JOIN mysql.procs_priv p ON account = CONCAT(QUOTE(p.user), '@', QUOTE(p.host))
    WHERE p.db = DATABASE() AND p.routine_name = 'describe_database' AND account IN (SELECT account FROM protected);
    CALL run_steps();
    DELETE FROM protected WHERE account IN (SELECT account FROM accounts);
END//
