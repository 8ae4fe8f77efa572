-- The columns of the tables that masks may name
--
-- $1 is a JSON array of the tables' names. Whether the role can read a column does not matter.
SELECT n.nspname, c.relname, a.attname, quote_ident(a.attname::text),
       CASE WHEN pg_table_is_visible(c.oid) THEN quote_ident(c.relname::text)
           ELSE format('%I.%I', ('dq_' || current_user::text || '_' || n.nspname::text)::name, c.relname) END
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
  AND lower(c.relname::text) = ANY (ARRAY(SELECT lower(name COLLATE "C") FROM json_array_elements_text($1::json) name))
  AND n.nspname <> 'information_schema' AND n.nspname !~ '^(pg_|dq_masks$|dq_reveal_)'
  AND pg_get_userbyid(n.nspowner) !~ '^dq_masks_'
ORDER BY 1, 2, a.attnum
