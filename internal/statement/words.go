package statement

import (
	"strings"

	"github.com/tablefeed/tablefeed/internal/database"
)

func set(words string) map[string]bool {
	members := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// operatorWords are followed by an operand. None of them is a function.
var operatorWords = set(`AND OR XOR NOT IS IN LIKE ILIKE RLIKE REGEXP GLOB BETWEEN SYMMETRIC ESCAPE COLLATE
	WHEN THEN ELSE DISTINCT FROM FOR BY AS INTERVAL BINARY DIV ANY SOME ALL EXISTS ARRAY OVER OVERLAPS BOTH LEADING TRAILING`)

// valueWords look like columns and are none.
var valueWords = set(`NULL TRUE FALSE DEFAULT CURRENT_USER CURRENT_ROLE CURRENT_CATALOG CURRENT_SCHEMA SESSION_USER SYSTEM_USER`)

// suffixWords may follow an operand, and leave the expression complete.
var suffixWords = set(`ISNULL NOTNULL NULL PRECISION VARYING MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR
	DAY_HOUR DAY_MINUTE DAY_SECOND HOUR_MINUTE HOUR_SECOND MINUTE_SECOND YEAR_MONTH`)

// A vocabulary is what we know of a dialect's built-in functions.
type vocabulary struct {
	// pure functions give one value, which depends on their arguments alone.
	// Types that take parentheses are listed too, because they look the same.
	pure       map[string]bool
	aggregates map[string]bool
	// clocks and volatile functions differ on every read. Each has a constant
	// of its own type, to stand in for it.
	clocks, volatile map[string]string
	// bareClocks need no parentheses.
	bareClocks map[string]bool
}

// constants inverts a table of constants and the functions that they stand for.
func constants(functions map[string]string) map[string]string {
	constant := make(map[string]string)
	for value, names := range functions {
		for name := range set(names) {
			constant[name] = "(" + value + ")"
		}
	}
	return constant
}

const (
	someInstant = "'2000-01-01 00:00:00'"
	someUUID    = "'00000000-0000-0000-0000-000000000000'"

	commonPure = `ABS CAST CEIL CEILING CHAR COALESCE CONCAT CONCAT_WS DATE DECIMAL EXP FLOAT FLOOR FORMAT JSON_ARRAY
		JSON_OBJECT LENGTH LN LOG LOG10 LOWER LTRIM MOD NULLIF NUMERIC OCTET_LENGTH PI POW POWER REPLACE ROUND RTRIM
		SIGN SQRT SUBSTR SUBSTRING TIME TRIM UPPER VARCHAR `
	serverPure = `ASCII BIT BIT_LENGTH CHARACTER CHARACTER_LENGTH CHAR_LENGTH CONVERT EXTRACT GREATEST JSON_VALUE LEAST LEFT
		LPAD MD5 POSITION REGEXP_INSTR REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR REPEAT REVERSE RIGHT ROW RPAD
		ST_ASGEOJSON ST_ASTEXT ST_X ST_Y TIMESTAMP TO_CHAR `
	commonAggregates = `AVG COUNT MAX MIN SUM `
	serverAggregates = `ANY_VALUE BIT_AND BIT_OR BIT_XOR JSON_ARRAYAGG JSON_OBJECTAGG STDDEV STDDEV_POP STDDEV_SAMP
		VARIANCE VAR_POP VAR_SAMP `
	commonBareClocks = `CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME `
)

var vocabularies = map[*database.Dialect]*vocabulary{
	database.Postgres: {
		pure: set(commonPure + serverPure + `AGE ARRAY_APPEND ARRAY_CAT ARRAY_LENGTH ARRAY_POSITION ARRAY_PREPEND
			ARRAY_REMOVE ARRAY_TO_JSON ARRAY_TO_STRING BTRIM CARDINALITY CHR CONVERT_FROM CONVERT_TO DATE_BIN DATE_PART
			DATE_TRUNC DECODE ENCODE HASHTEXT HOST INITCAP ISFINITE JSONB_ARRAY_LENGTH JSONB_BUILD_ARRAY
			JSONB_BUILD_OBJECT JSONB_EXISTS JSONB_EXTRACT_PATH JSONB_EXTRACT_PATH_TEXT JSONB_INSERT JSONB_PATH_EXISTS
			JSONB_PATH_QUERY_ARRAY JSONB_PATH_QUERY_FIRST JSONB_PRETTY JSONB_SET JSONB_STRIP_NULLS JSONB_TYPEOF
			JSON_ARRAY_LENGTH JSON_BUILD_ARRAY JSON_BUILD_OBJECT JSON_EXTRACT_PATH JSON_EXTRACT_PATH_TEXT
			JSON_STRIP_NULLS JSON_TYPEOF MAKE_DATE MAKE_INTERVAL NUM_NONNULLS NUM_NULLS OVERLAY QUOTE_IDENT
			QUOTE_LITERAL REGEXP_MATCH REGEXP_SPLIT_TO_ARRAY ROW_TO_JSON SHA256 SHA512 SPLIT_PART STARTS_WITH
			STRING_TO_ARRAY STRPOS TIMESTAMPTZ TIMEZONE TO_DATE TO_HEX TO_JSON TO_JSONB TO_NUMBER TO_TIMESTAMP
			TO_TSVECTOR TRANSLATE TRUNC UNACCENT VARYING ZONE`),
		aggregates: set(commonAggregates + serverAggregates + `ARRAY_AGG BOOL_AND BOOL_OR EVERY JSONB_AGG JSONB_OBJECT_AGG
			JSON_AGG JSON_OBJECT_AGG MODE PERCENTILE_CONT PERCENTILE_DISC RANGE_AGG STRING_AGG XMLAGG`),
		clocks: constants(map[string]string{
			"TIMESTAMPTZ '2000-01-01 00:00:00+00'": "NOW CURRENT_TIMESTAMP CLOCK_TIMESTAMP STATEMENT_TIMESTAMP TRANSACTION_TIMESTAMP",
			"TIMESTAMP " + someInstant:             "LOCALTIMESTAMP",
			"TEXT " + someInstant:                  "TIMEOFDAY",
			"DATE '2000-01-01'":                    "CURRENT_DATE",
			"TIMETZ '00:00:00+00'":                 "CURRENT_TIME",
			"TIME '00:00:00'":                      "LOCALTIME",
		}),
		volatile: constants(map[string]string{
			"UUID " + someUUID: "GEN_RANDOM_UUID UUID_GENERATE_V1 UUID_GENERATE_V1MC UUID_GENERATE_V4 UUIDV4 UUIDV7",
			"1::float8":        "RANDOM RANDOM_NORMAL",
			"1":                "PG_BACKEND_PID",
			"1::int8":          "TXID_CURRENT",
		}),
		bareClocks: set(commonBareClocks + "LOCALTIME LOCALTIMESTAMP"),
	},
	database.MySQL: {
		pure: set(commonPure + serverPure + `ADDDATE ADDTIME BIN BIN_TO_UUID CONV CONVERT_TZ CRC32 DATEDIFF DATETIME
			DATE_ADD DATE_FORMAT DATE_SUB DAY DAYOFMONTH DAYOFWEEK ELT FIELD FIND_IN_SET FROM_BASE64 FROM_UNIXTIME HEX
			HOUR IF IFNULL INET6_NTOA INET_NTOA INSTR ISNULL JSON_COMPACT JSON_CONTAINS JSON_CONTAINS_PATH JSON_EXTRACT
			JSON_INSERT JSON_KEYS JSON_LENGTH JSON_MERGE_PATCH JSON_MERGE_PRESERVE JSON_QUERY JSON_QUOTE JSON_REMOVE
			JSON_REPLACE JSON_SET JSON_TYPE JSON_UNQUOTE JSON_VALID LAST_DAY LCASE LOCATE LOG2 MID MINUTE MONTH NCHAR
			QUARTER QUOTE SECOND SHA1 SHA2 STRCMP STR_TO_DATE SUBDATE SUBSTRING_INDEX SUBTIME TIMEDIFF TIMESTAMPADD
			TIMESTAMPDIFF TIME_FORMAT TO_BASE64 TO_DAYS TRUNCATE UCASE UNHEX UNIX_TIMESTAMP UUID_TO_BIN WEEK WEEKDAY YEAR`),
		aggregates: set(commonAggregates + serverAggregates + "GROUP_CONCAT STD"),
		clocks: constants(map[string]string{
			"TIMESTAMP " + someInstant: "NOW SYSDATE CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP UTC_TIMESTAMP",
			"DATE '2000-01-01'":        "CURDATE CURRENT_DATE UTC_DATE",
			"TIME '00:00:00'":          "CURTIME CURRENT_TIME UTC_TIME",
			"946684800":                "UNIX_TIMESTAMP",
		}),
		volatile: constants(map[string]string{
			someUUID: "UUID UUID_V4 UUID_V7 SYS_GUID",
			"0.5e0":  "RAND",
			"1":      "UUID_SHORT CONNECTION_ID",
			"x'00'":  "RANDOM_BYTES",
		}),
		bareClocks: set(commonBareClocks + "LOCALTIME LOCALTIMESTAMP UTC_TIMESTAMP UTC_DATE UTC_TIME"),
	},
	database.SQLite: {
		pure: set(commonPure + `DATETIME HEX IF IFNULL IIF INSTR JSON JSONB JSON_ARRAY_LENGTH JSON_EXTRACT JSON_INSERT
			JSON_PATCH JSON_QUOTE JSON_REMOVE JSON_REPLACE JSON_SET JSON_TYPE JSON_VALID JULIANDAY LIKELY LOG2 MAX MIN
			PRINTF QUOTE STRFTIME TIMEDIFF TRUNC TYPEOF UNHEX UNICODE UNIXEPOCH UNLIKELY ZEROBLOB`),
		aggregates: set(commonAggregates + `GROUP_CONCAT JSONB_GROUP_ARRAY JSONB_GROUP_OBJECT JSON_GROUP_ARRAY
			JSON_GROUP_OBJECT STRING_AGG TOTAL`),
		clocks: constants(map[string]string{
			someInstant:    "CURRENT_TIMESTAMP DATETIME STRFTIME",
			"'2000-01-01'": "CURRENT_DATE DATE",
			"'00:00:00'":   "CURRENT_TIME TIME",
			"946684800":    "UNIXEPOCH",
			"2451544.5":    "JULIANDAY",
		}),
		volatile:   constants(map[string]string{"1": "RANDOM", "x'00'": "RANDOMBLOB"}),
		bareClocks: set(commonBareClocks),
	},
}

// sqliteTimeFunctions read the clock when they are given one of sqliteNow.
var (
	sqliteTimeFunctions = set("DATE TIME DATETIME JULIANDAY UNIXEPOCH STRFTIME TIMEDIFF")
	sqliteNow           = set("now subsec subsecond")
	postgresNow         = set("now today tomorrow yesterday")
)
