package capture

import (
	"testing"

	"github.com/tablefeed/tablefeed/internal/database"
)

func TestPasswordsStayOutOfTheSetting(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	for given, want := range map[string]string{
		"postgres://u:s3cret@h/d?sslmode=disable":        "postgres://u:${DB_PASSWORD}@h/d?sslmode=disable",
		"mysql://u:s3@c:r/e#t@h:1/d":                     "mysql://u:${DB_PASSWORD}@h:1/d",
		"postgres://u@h:5432/d":                          "postgres://u@h:5432/d",
		"jdbc:postgresql://h/d?user=u&password=s3cret":   "postgresql://h/d?user=u&password=${DB_PASSWORD}",
		"mysql://h/d?user=u&Pass_Word=s3cret":            "mysql://h/d?user=u&Pass_Word=${DB_PASSWORD}",
		"postgres://u:${SECRET}@h/d":                     "postgres://u:${SECRET}@h/d",
		`host=h password='s3 \'cret' user=u`:             "host=h password='${DB_PASSWORD}' user=u",
		"host=h password = s3cret user=u":                "host=h password = '${DB_PASSWORD}' user=u",
		"u:s3@cret@tcp(h:1)/d":                           "u:${DB_PASSWORD}@tcp(h:1)/d",
		"u@tcp(h:1)/d":                                   "u@tcp(h:1)/d",
		"Driver={MySQL};Server=h;PWD={s3;}}cret};UID=u":  "Driver={MySQL};Server=h;PWD={${DB_PASSWORD}};UID=u",
		"Driver={MySQL};Server=h;PWD={${SECRET}};UID=u":  "Driver={MySQL};Server=h;PWD={${SECRET}};UID=u",
		"Driver={MySQL};Server=h;Password=s3cret;User=u": "Driver={MySQL};Server=h;Password={${DB_PASSWORD}};User=u",
		"sqlite:data/${shop}.db":                         "sqlite:../data/$${shop}.db",
	} {
		if c, err := ParseConnection(given, "conf"); err != nil || c.Setting != want {
			t.Errorf("%s gives %s and %v, want %s", given, c.Setting, err, want)
		}
	}
}

func TestAPasswordFromTheEnvironment(t *testing.T) {
	t.Setenv("SECRET", "a%41 b@/?")
	got, err := ParseConnection("postgres://u:${SECRET}@h/d", ".")
	if err != nil {
		t.Fatal(err)
	}
	if want, _ := database.Parse("postgres://u:a%2541%20b%40%2F%3F@h/d", "."); got.Target != want {
		t.Error("the password was not taken as it is")
	}
	if _, err := ParseConnection("postgres://u:${TABLEFEED_UNSET}@h/d", "."); err == nil {
		t.Error("an unset variable was accepted")
	}
}
