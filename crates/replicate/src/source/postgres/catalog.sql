-- One JSON object for each table. It runs on PostgreSQL 13 and later, so what came later is read
-- through to_jsonb. The catalog row of a table's `tableoid` is never updated, so its xmin and cmin
-- tell which other rows are as CREATE TABLE left them.
WITH published AS MATERIALIZED (
    SELECT DISTINCT ON (t.schemaname, t.tablename) t.schemaname, t.tablename, p.oid, p.pubname,
        p.pubupdate AND p.pubdelete AS has_changes,
        to_jsonb(p) ->> 'pubgencols' = 's' AS has_generated,
        to_jsonb(t) ->> 'rowfilter' AS filter,
        to_jsonb(t) -> 'attnames' AS columns
    FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
    WHERE p.pubname = ANY ($1::name[])
    ORDER BY t.schemaname, t.tablename, p.pubname
)
SELECT json_build_object(
    'oid', c.oid::int8,
    'id', json_build_object('schema', n.nspname, 'name', c.relname),
    'is_partitioned', c.relkind = 'p',
    'other_owner', (SELECT json_build_object('name', o.rolname, 'is_superuser', o.rolsuper)
        FROM pg_roles o WHERE o.oid = c.relowner AND NOT pg_has_role(c.relowner, 'USAGE')),
    'is_readable',
        has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'),
    'hides_rows', row_security_active(c.oid),
    'has_first_name', (SELECT t.xmin = birth.xmin FROM pg_type t WHERE t.oid = c.reltype) IS TRUE,
    'named_by', (SELECT t.xmin::text FROM pg_type t WHERE t.oid = c.reltype),
    'toast', NULLIF(c.reltoastrelid, 0)::int8,
    'membership', CASE WHEN p.oid IS NOT NULL THEN json_build_object(
        'publication', p.pubname,
        'entry', (SELECT r.oid::int8 FROM pg_publication_rel r
            WHERE r.prrelid = c.oid AND r.prpubid = p.oid),
        'has_changes', p.has_changes,
        'has_generated', p.has_generated IS TRUE,
        'filter', p.filter,
        'columns', p.columns) END,
    'columns', ARRAY(
        SELECT json_build_object(
            'number', a.attnum,
            'name', a.attname,
            'type_oid', a.atttypid::int8,
            'modifier', a.atttypmod,
            'type_name', format_type(a.atttypid, a.atttypmod),
            'is_required', a.attnotnull,
            'is_generated', a.attgenerated <> '',
            'is_toastable', a.attstorage <> 'p',
            'has_default', a.atthasmissing OR a.atthasdef OR a.attidentity <> '',
            'altered_by', CASE WHEN NOT a.xmin = birth.xmin THEN a.xmin::text END)
        FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY a.attnum),
    -- The table itself, and then its partitions that hold rows.
    'parts', ARRAY(
        SELECT json_build_object(
            'oid', l.oid::int8,
            'id', json_build_object('schema', ln.nspname, 'name', l.relname),
            'file', l.relfilenode::int8,
            'is_logged', l.relpersistence = 'p' AND l.relkind <> 'f',
            'identity', l.relreplident,
            'attached_by', (SELECT min(i.xmin::text) FROM pg_inherits i WHERE i.inhrelid = l.oid),
            -- Attaching or detaching a table touches all its columns.
            'is_where_born', EXISTS (
                SELECT FROM pg_attribute a JOIN pg_attribute b USING (attrelid)
                WHERE a.attrelid = l.oid AND a.attnum > 0 AND b.attname = 'tableoid'
                    AND a.xmin = b.xmin AND a.cmin = b.cmin),
            'key', (
                SELECT json_build_object('is_deferrable', NOT i.indimmediate, 'columns', ARRAY(
                    SELECT a.attname FROM unnest(i.indkey) WITH ORDINALITY k(attnum, place)
                    JOIN pg_attribute a ON a.attrelid = l.oid AND a.attnum = k.attnum
                    WHERE k.place <= i.indnkeyatts ORDER BY k.place))
                FROM pg_index i WHERE i.indrelid = l.oid AND i.indisvalid AND
                    CASE l.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
                LIMIT 1))
        FROM pg_class l JOIN pg_namespace ln ON ln.oid = l.relnamespace
        -- Not by pg_partition_tree, which would wait for locks.
        WHERE l.oid = ANY (ARRAY(
            WITH RECURSIVE tree(oid) AS (
                SELECT c.oid
                UNION ALL
                SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid
                WHERE c.relkind = 'p')
            SELECT oid FROM tree))
            AND (l.oid = c.oid OR l.relkind <> 'p')
        ORDER BY l.oid <> c.oid, l.oid))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute birth ON birth.attrelid = c.oid AND birth.attname = 'tableoid'
LEFT JOIN published p ON p.schemaname = n.nspname AND p.tablename = c.relname
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384
    AND n.nspname <> 'information_schema'
    AND (NOT c.relispartition OR p.oid IS NOT NULL)
