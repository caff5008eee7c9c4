package database

import "strings"

// A form says how a column's values appear in documents.
type form uint8

const (
	asText      form = iota // also for any type that the driver itself decodes
	asNumber                // digits, or a name such as NaN
	asBool                  // t and f, or 1 and 0
	asBinary                // bytes
	asJSON                  // JSON text
	asDate                  // a date
	asDateTime              // a date and time, with no zone
	asInstant               // a moment
	asClock                 // a time of day, or MySQL's TIME
	asClockZone             // a time of day with an offset
	asBits                  // MySQL's BIT: a big-endian number
	asVector                // MySQL's VECTOR: little-endian floats
)

// An equality says how a column is matched as a key.
type equality uint8

const (
	// byText compares the value's text or bytes, for want of a usable = operator.
	byText equality = iota
	// exact uses =, which holds only between values that read the same.
	exact
	// loose uses = to reach an index, and the text to tell 'a' from 'A', or 1.0 from 1.00.
	loose
	// counted is exact, and nothing lies between n and n+1.
	counted
)

// traits is what we know of a column type.
type traits struct {
	form     form // of the elements, for an array
	equality equality
	// delimiter parts the elements of a PostgreSQL array. It is 0 for other types.
	delimiter byte
	// float is for PostgreSQL's real and double precision.
	float bool
	// padded is for PostgreSQL's char(n), whose trailing spaces mean nothing.
	padded bool
	// collation is that of a MariaDB column that is not in UTF-8.
	collation string
}

// postgresTypes is keyed by lib/pq's names. Types that it lacks are text, matched by text.
var postgresTypes = map[string]traits{
	"INT2":        {form: asNumber, equality: counted},
	"INT4":        {form: asNumber, equality: counted},
	"INT8":        {form: asNumber, equality: counted},
	"OID":         {form: asNumber, equality: exact},
	"FLOAT4":      {form: asNumber, equality: exact, float: true},
	"FLOAT8":      {form: asNumber, equality: exact, float: true},
	"NUMERIC":     {form: asNumber, equality: loose},
	"BOOL":        {form: asBool, equality: exact},
	"BYTEA":       {form: asBinary, equality: exact},
	"JSON":        {form: asJSON},
	"JSONB":       {form: asJSON, equality: loose},
	"DATE":        {form: asDate, equality: exact},
	"TIMESTAMP":   {form: asDateTime, equality: exact},
	"TIMESTAMPTZ": {form: asInstant, equality: exact},
	"TIME":        {form: asClock, equality: exact},
	"TIMETZ":      {form: asClockZone, equality: exact},
	"TEXT":        {equality: loose},
	"VARCHAR":     {equality: loose},
	"BPCHAR":      {equality: loose, padded: true},
	"NAME":        {equality: exact},
	"INTERVAL":    {equality: loose},
	"UUID":        {equality: exact},
	"INET":        {equality: exact},
	"CIDR":        {equality: exact},
	"MACADDR":     {equality: exact},
	"MONEY":       {equality: exact},
	"BIT":         {equality: exact},
	"VARBIT":      {equality: exact},
	"PG_LSN":      {equality: exact},
	"TID":         {equality: exact},
	"INT4RANGE":   {equality: exact},
	"INT8RANGE":   {equality: exact},
	"DATERANGE":   {equality: exact},
	"TSRANGE":     {equality: exact},
	"TSTZRANGE":   {equality: exact},
	"NUMRANGE":    {equality: loose},
}

func postgresTraits(name string) traits {
	if name == "_BOX" {
		return traits{delimiter: ';'}
	}
	if element, ok := strings.CutPrefix(name, "_"); ok {
		return traits{form: postgresTypes[element].form, delimiter: ','}
	}
	return postgresTypes[name]
}

func mysqlTraits(name string) traits {
	switch strings.TrimPrefix(name, "UNSIGNED ") {
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT":
		return traits{form: asNumber, equality: counted}
	case "DECIMAL", "FLOAT", "DOUBLE", "YEAR":
		return traits{form: asNumber, equality: exact}
	case "BIT":
		return traits{form: asBits, equality: exact}
	case "DATE":
		return traits{form: asDate, equality: exact}
	case "DATETIME":
		return traits{form: asDateTime, equality: exact}
	case "TIMESTAMP":
		return traits{form: asInstant, equality: exact}
	case "TIME":
		return traits{form: asClock, equality: exact}
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
		return traits{form: asBinary, equality: exact}
	case "GEOMETRY":
		return traits{form: asBinary}
	case "VECTOR":
		return traits{form: asVector}
	case "JSON":
		return traits{form: asJSON}
	}
	return traits{equality: loose}
}

// sqliteTraits goes by the declared type, which is only a hint: any column can
// hold any value, under any collation.
func sqliteTraits(name string) traits {
	t := traits{equality: loose}
	base, _, _ := strings.Cut(name, "(")
	switch strings.TrimSpace(base) {
	case "BOOL", "BOOLEAN":
		t.form = asBool
	case "JSON", "JSONB":
		t.form = asJSON
	case "DATE", "DATETIME", "TIMESTAMP", "TIMESTAMPTZ":
		t.form = asDateTime
	}
	if strings.Contains(name, "INT") { // SQLite's own rule for integer affinity
		t.equality = counted
	}
	return t
}
