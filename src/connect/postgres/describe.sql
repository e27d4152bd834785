-- What there is to know of the tables that $names has, and of their place in the publication $publication.
-- It takes no lock on them. JSON would have an oid as text, so each is cast.
SELECT
    class.oid::int8 AS oid,
    format('%I.%I', namespace.nspname, class.relname) AS name,
    class.relkind AS kind,
    pg_has_role(class.relowner, 'USAGE') AS is_own,
    row_security_active(class.oid) AS hides_rows,
    (
        SELECT concat_ws(' ', member.oid, member.xmin, publication.xmin)
        FROM pg_publication_rel member JOIN pg_publication publication ON publication.oid = member.prpubid
        WHERE member.prrelid = class.oid AND publication.pubname = $publication
    ) AS membership,
    ARRAY(
        SELECT json_build_object(
            'name', attribute.attname,
            'version', concat_ws(' ', attribute.attnum, attribute.xmin),
            'type_oid', attribute.atttypid::int8,
            'type_name', format_type(attribute.atttypid, attribute.atttypmod),
            'base_oid', base.oid::int8,
            'modifier', base.modifier,
            'dimensions', CASE WHEN base.dimensions > 0 THEN greatest(base.dimensions, attribute.attndims) ELSE 0 END,
            'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = base.oid ORDER BY oid),
            'is_generated', attribute.attgenerated <> '',
            'is_readable', has_column_privilege(class.oid, attribute.attnum, 'SELECT')
        )
        FROM pg_attribute attribute, LATERAL (
            -- Through domains and arrays, to the type of the values themselves.
            WITH RECURSIVE chain (oid, modifier, dimensions, depth) AS (
                SELECT attribute.atttypid, attribute.atttypmod, 0, 0
                UNION ALL
                SELECT
                    CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
                    CASE WHEN typtype = 'd' THEN typtypmod ELSE modifier END,
                    dimensions + (typtype <> 'd')::int,
                    depth + 1
                FROM chain JOIN pg_type USING (oid)
                WHERE typtype = 'd' OR (typinput = 'array_in'::regproc AND typdelim = ',')
            )
            SELECT * FROM chain ORDER BY depth DESC LIMIT 1
        ) base
        WHERE attribute.attrelid = class.oid AND attribute.attnum > 0 AND NOT attribute.attisdropped
        ORDER BY attribute.attnum
    ) AS columns,
    ARRAY(
        -- Only such an index tells rows apart at every moment. The replica identity is first, and then the primary key.
        SELECT json_build_object('columns', key.columns, 'is_identity', indisreplident OR indisprimary)
        FROM pg_index, LATERAL (
            SELECT array_agg(attname ORDER BY place) AS columns, bool_and(attnotnull) AS has_no_nulls
            FROM unnest(indkey) WITH ORDINALITY AS part (attnum, place) JOIN pg_attribute USING (attnum)
            WHERE attrelid = indrelid AND place <= indnkeyatts
        ) key
        WHERE indrelid = class.oid AND indisunique AND indimmediate AND indisvalid
            AND indpred IS NULL AND indexprs IS NULL AND key.has_no_nulls
        ORDER BY indisreplident DESC, indisprimary DESC, indexrelid
    ) AS keys,
    ARRAY(
        WITH RECURSIVE tree (oid, version) AS (
            SELECT class.oid, ''
            UNION ALL
            SELECT inhrelid, concat_ws(' ', version, pg_inherits.xmin) FROM tree JOIN pg_inherits ON inhparent = tree.oid
        )
        SELECT json_build_object(
            'oid', leaf.oid::int8,
            'name', leaf.oid::regclass::text,
            'version', tree.version,
            'is_logged', leaf.relkind = 'r' AND leaf.relpersistence = 'p',
            'logs_whole_rows', leaf.relreplident = 'f',
            'identity', ARRAY(
                SELECT attname
                FROM pg_index, unnest(indkey) WITH ORDINALITY AS part (attnum, place) JOIN pg_attribute USING (attnum)
                WHERE indrelid = leaf.oid AND attrelid = leaf.oid AND place <= indnkeyatts AND indimmediate AND indisvalid
                    AND CASE leaf.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
            )
        )
        FROM tree JOIN pg_class leaf USING (oid)
        WHERE leaf.relkind <> 'p'
        ORDER BY leaf.oid
    ) AS leaves
FROM unnest($names) WITH ORDINALITY AS wanted (name, place)
    JOIN pg_class class ON class.oid = to_regclass(wanted.name)
    JOIN pg_namespace namespace ON namespace.oid = class.relnamespace
ORDER BY wanted.place
