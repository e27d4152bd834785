-- Functions that stand for an expression of their arguments, and of the constants that `System` has.
--
-- Each is `SELECT expression AS name FROM arguments (…)`. An argument that a call leaves out is NULL. One that is called
-- `oid` is a BIGINT, and one that is called `text` a VARCHAR. `FROM each_of (…)` makes a table function of an array.
-- Those whose names start with `#` are for the binder alone.

-- The connection.
SELECT 'PostgreSQL ' || COALESCE(settings['server_version'], 'millpond') AS version FROM arguments ();
SELECT the_database AS current_database, the_database AS current_catalog FROM arguments ();
SELECT the_user AS user, the_user AS current_user, the_user AS session_user, the_user AS current_role
FROM arguments ();
SELECT 'public' AS current_schema FROM arguments ();
SELECT CASE WHEN with_system THEN ['pg_catalog', 'public'] ELSE ['public'] END AS current_schemas FROM arguments (with_system);
SELECT settings[LOWER(text)] AS current_setting FROM arguments (text, missing_ok);
SELECT the_process AS pg_backend_pid FROM arguments ();
SELECT FALSE AS pg_is_in_recovery, 0 AS pg_my_temp_schema, '' AS pg_advisory_unlock_all, 'UTF8' AS pg_client_encoding FROM arguments ();
SELECT 'UTF8' AS pg_encoding_to_char FROM arguments (encoding);
SELECT the_user AS pg_get_userbyid FROM arguments (oid);

-- There are no roles, and every name is on the search path.
SELECT TRUE AS has_table_privilege, TRUE AS has_schema_privilege, TRUE AS has_database_privilege, TRUE AS has_column_privilege,
    TRUE AS has_any_column_privilege, TRUE AS has_function_privilege, TRUE AS has_type_privilege, TRUE AS pg_has_role
FROM arguments (first, second, third, fourth);
SELECT class_schemas[oid] IS DISTINCT FROM 'information_schema' AS pg_table_is_visible, TRUE AS pg_type_is_visible,
    TRUE AS pg_function_is_visible, TRUE AS pg_collation_is_visible, TRUE AS pg_opclass_is_visible,
    FALSE AS pg_is_other_temp_schema, FALSE AS pg_relation_is_publishable
FROM arguments (oid);

-- Definitions.
SELECT definitions[oid] AS pg_get_viewdef, definitions[oid] AS pg_get_constraintdef FROM arguments (oid, pretty);
SELECT CASE WHEN place > 0 THEN index_columns[oid][place] ELSE definitions[oid] END AS pg_get_indexdef FROM arguments (oid, place, pretty);
SELECT text AS pg_get_expr FROM arguments (text, relation, pretty);
SELECT CASE
    WHEN oid IN (1700, 1231) AND modifier >= 4
    THEN 'numeric(' || ((modifier - 4) >> 16) || ',' || ((modifier - 4) & 65535) || CASE oid WHEN 1700 THEN ')' ELSE ')[]' END
    WHEN oid IS NOT NULL THEN COALESCE(type_names[oid], '???')
END AS format_type FROM arguments (oid, modifier);

-- What there is none of.
SELECT NULL::VARCHAR AS obj_description, NULL::VARCHAR AS col_description, NULL::VARCHAR AS shobj_description,
    NULL::VARCHAR AS pg_get_serial_sequence, NULL::VARCHAR AS pg_get_ruledef, NULL::VARCHAR AS pg_get_triggerdef,
    NULL::VARCHAR AS pg_get_partkeydef, NULL::VARCHAR AS pg_get_functiondef, NULL::VARCHAR AS pg_get_function_result,
    NULL::VARCHAR AS pg_get_function_arguments, NULL::VARCHAR AS pg_get_function_identity_arguments,
    NULL::VARCHAR AS pg_get_statisticsobjdef_columns, NULL::VARCHAR AS pg_tablespace_location
FROM arguments (first, second);

-- Sizes are not known here.
SELECT NULL::BIGINT AS pg_table_size, NULL::BIGINT AS pg_relation_size, NULL::BIGINT AS pg_total_relation_size,
    NULL::BIGINT AS pg_indexes_size, NULL::BIGINT AS pg_database_size
FROM arguments (first, second);
SELECT CASE
    WHEN ABS(bytes) < 10240 THEN bytes || ' bytes'
    WHEN ABS(bytes) < 10240 * 1024 THEN ROUND(bytes / 1024.0)::BIGINT || ' kB'
    WHEN ABS(bytes) < 10240::BIGINT * 1048576 THEN ROUND(bytes / 1048576.0)::BIGINT || ' MB'
    ELSE ROUND(bytes / 1073741824.0)::BIGINT || ' GB'
END AS pg_size_pretty FROM arguments (bytes);

-- Names and their oids.
SELECT REGEXP_REPLACE(LOWER(REPLACE(TRIM(text), '"', '')), '^(public|pg_catalog|information_schema) *\. *', '') AS "#plain" FROM arguments (text);
SELECT class_oids["#plain"(text)] AS to_regclass, type_oids["#plain"(text)] AS to_regtype, proc_oids["#plain"(text)] AS to_regproc,
    namespace_oids["#plain"(text)] AS to_regnamespace, CASE WHEN text = the_user THEN 10::BIGINT END AS to_regrole
FROM arguments (text);
SELECT class_names[oid] AS "#regclass", type_names[oid] AS "#regtype", proc_names[oid] AS "#regproc",
    namespace_names[oid] AS "#regnamespace", CASE WHEN oid = 10 THEN the_user END AS "#regrole"
FROM arguments (oid);
SELECT COALESCE(text, CASE WHEN oid = 0 THEN '-' ELSE oid::VARCHAR END) AS "#name_or_oid" FROM arguments (text, oid);
SELECT ARRAY_TO_STRING(items, ' ') AS "#vector" FROM arguments (items);

-- Arrays.
SELECT CASE WHEN dimension = 1 AND LEN(items) > 0 THEN 1 END AS array_lower,
    CASE WHEN dimension = 1 AND LEN(items) > 0 THEN LEN(items) END AS array_upper
FROM arguments (items, dimension);
SELECT GENERATE_SERIES(1, CASE WHEN dimension = 1 THEN LEN(items) ELSE 0 END, 1) AS generate_subscripts FROM each_of (items, dimension);
SELECT GENERATE_SERIES(0, LEN(items) - 1, 1) AS "#vector_subscripts" FROM each_of (items);
SELECT TRANSFORM(GENERATE_SERIES(1, LEN(items), 1), n => {x: items[n], n: n}) AS _pg_expandarray FROM each_of (items);

-- In a client's time zone, a day is one of the calendar there.
SELECT TO_MONTHS(12 * DATE_PART('year', length)::INT + DATE_PART('month', length)::INT) + TO_DAYS(DATE_PART('day', length)::INT) AS "#days"
FROM arguments (length);
SELECT CASE
    WHEN "#days"(length) = INTERVAL '0' THEN instant
    ELSE TIMEZONE(the_zone, TIMEZONE(the_zone, instant) + "#days"(length))
END + (length - "#days"(length)) AS "#add_in_zone" FROM arguments (instant, length);
