package capture

const postgresRelation = `(SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)`

var postgresCatalog = catalog{
	session: `SELECT coalesce(current_schema(), ''), quote_ident(current_user)`,
	triggers: `SELECT nspname, proname, prosrc FROM pg_catalog.pg_proc JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace
		WHERE proname LIKE 'tablefeed%' ORDER BY 1, 2`,
	find: `SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE CASE $1::text WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(nspname::text COLLATE "default") = lower($1) END
		AND lower(relname::text COLLATE "default") = lower($2) AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 1, 2`,
	table: `SELECT CASE relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned' WHEN 'f' THEN 'a foreign table' ELSE 'a view' END,
			coalesce(obj_description(oid, 'pg_class'), ''), 0, relowner::regrole::text,
			relkind = 'p' OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE c.oid IN (inhrelid, inhparent)), row_security_active(oid)
		FROM pg_catalog.pg_class c WHERE oid = ` + postgresRelation,
	// A domain counts as its base type. An extension's type has its = in its own schema.
	columns: `WITH RECURSIVE typed AS (
			SELECT attnum, attname, attgenerated, attcollation, atttypid AS type FROM pg_catalog.pg_attribute
			WHERE attrelid = ` + postgresRelation + ` AND attnum > 0 AND NOT attisdropped
			UNION ALL
			SELECT attnum, attname, attgenerated, attcollation, typbasetype FROM typed JOIN pg_catalog.pg_type t ON t.oid = type AND typtype = 'd')
		SELECT attname, CASE nspname WHEN 'pg_catalog' THEN format_type(t.oid, -1) ELSE format('%I.%I', nspname, typname) END, '', typcategory::text, attgenerated <> '',
			CASE WHEN nspname <> 'pg_catalog' AND EXISTS (SELECT FROM pg_catalog.pg_operator WHERE oprname = '=' AND oprleft = t.oid AND oprnamespace = n.oid)
				THEN format('OPERATOR(%I.=)', nspname) ELSE '=' END,
			typname IN ('int2', 'int4', 'int8', 'bool', 'date', 'timestamp', 'timestamptz', 'uuid', 'bytea')
		FROM typed JOIN pg_catalog.pg_type t ON t.oid = type AND typtype <> 'd' JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace ORDER BY attnum`,
	indexes: `SELECT indexrelid::text, indisprimary, coalesce(attname, '')
		FROM pg_catalog.pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) AS part
		LEFT JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[part]
		WHERE indrelid = ` + postgresRelation + ` AND indisvalid
		AND (indpred IS NULL OR indnkeyatts = 1 AND pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', coalesce(attname, '')))
		ORDER BY indexrelid, part`,
	foreignKeys: `SELECT conname, nspname, relname, a.attname, b.attname
		FROM pg_catalog.pg_constraint CROSS JOIN generate_subscripts(conkey, 1) AS part
		JOIN pg_catalog.pg_class c ON c.oid = confrelid JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		JOIN pg_catalog.pg_attribute a ON a.attrelid = conrelid AND a.attnum = conkey[part]
		JOIN pg_catalog.pg_attribute b ON b.attrelid = confrelid AND b.attnum = confkey[part]
		WHERE conrelid = ` + postgresRelation + ` AND contype = 'f' ORDER BY conname, part`,
	descendants: `WITH RECURSIVE below AS (
			SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = ` + postgresRelation + `
			UNION SELECT i.inhrelid FROM pg_catalog.pg_inherits i JOIN below ON i.inhparent = below.inhrelid)
		SELECT nspname, relname, CASE relkind WHEN 'f' THEN 'a foreign table' ELSE 'table' END
		FROM below JOIN pg_catalog.pg_class c ON c.oid = inhrelid JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace ORDER BY 1, 2`,
}

var mysqlCatalog = catalog{
	session: `SELECT COALESCE(DATABASE(), ''), CURRENT_USER()`,
	triggers: `SELECT TRIGGER_SCHEMA, TRIGGER_NAME, ACTION_STATEMENT FROM information_schema.TRIGGERS
		WHERE TRIGGER_NAME LIKE 'tablefeed%' AND TRIGGER_SCHEMA = ? ORDER BY 2`,
	find: `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
		WHERE TABLE_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND LOWER(TABLE_NAME) = LOWER(?) ORDER BY 2`,
	table: `SELECT IF(t.TABLE_TYPE LIKE '%VIEW', 'a view', IF(e.TRANSACTIONS <=> 'YES', 'table', 'without transactions')), COALESCE(t.TABLE_COMMENT, ''), 0, '', FALSE, FALSE
		FROM information_schema.TABLES t LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE WHERE t.TABLE_SCHEMA = ? AND t.TABLE_NAME = ?`,
	columns: `SELECT COLUMN_NAME, COLUMN_TYPE, COALESCE(COLLATION_NAME, ''), '', COALESCE(GENERATION_EXPRESSION, '') <> '', '=',
			DATA_TYPE IN ('tinyint', 'smallint', 'mediumint', 'int', 'bigint', 'decimal', 'float', 'double', 'date', 'datetime', 'timestamp')
		FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`,
	indexes: `SELECT INDEX_NAME, INDEX_NAME = 'PRIMARY', COALESCE(COLUMN_NAME, '') FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND INDEX_TYPE NOT IN ('FULLTEXT', 'SPATIAL') ORDER BY INDEX_NAME, SEQ_IN_INDEX`,
	foreignKeys: `SELECT CONSTRAINT_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
		FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND REFERENCED_TABLE_NAME IS NOT NULL
		ORDER BY CONSTRAINT_NAME, ORDINAL_POSITION`,
}

var sqliteCatalog = catalog{
	session:  `SELECT 'main', ''`,
	triggers: `SELECT 'main', name, sql FROM sqlite_schema WHERE type = 'trigger' AND name LIKE 'tablefeed%' ORDER BY name`,
	find:     `SELECT 'main', name FROM sqlite_schema WHERE lower(?1) IN ('', 'main') AND name = ?2 COLLATE NOCASE AND type IN ('table', 'view')`,
	table: `SELECT CASE WHEN type = 'view' THEN 'a view' WHEN rootpage = 0 THEN 'a virtual table' ELSE 'table' END, sql, length(sql), '', false, false
		FROM sqlite_schema WHERE ?1 = 'main' AND name = ?2 AND type IN ('table', 'view')`,
	columns: `SELECT name, type, '', '', hidden > 1, '=', false FROM pragma_table_xinfo(?2, ?1) WHERE hidden <> 1 ORDER BY cid`,
	indexes: `SELECT id, id = '', name FROM (
		SELECT '' AS id, name, pk AS part FROM pragma_table_xinfo(?2, ?1) WHERE pk
		UNION ALL
		SELECT l.name, coalesce(i.name, ''), i.seqno FROM pragma_index_list(?2, ?1) AS l JOIN pragma_index_info(l.name, ?1) AS i WHERE NOT l.partial
	) ORDER BY id, part`,
	// A key may spell its target in any letter case, and leave out a primary key's columns.
	foreignKeys: `SELECT k.id, 'main', s.name, k."from", coalesce((SELECT c.name FROM pragma_table_xinfo(s.name, ?1) AS c
			WHERE c.name = k."to" COLLATE NOCASE OR k."to" IS NULL AND c.pk = k.seq + 1), '')
		FROM pragma_foreign_key_list(?2, ?1) AS k JOIN sqlite_schema AS s ON s.type = 'table' AND s.name = k."table" COLLATE NOCASE
		ORDER BY k.id DESC, k.seq`,
}
