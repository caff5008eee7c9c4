package capture

import (
	"os"
	"path/filepath"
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

func TestAPasswordFromAFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("SECRETS", dir)
	if err := os.WriteFile("db", []byte("a b@}/\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for given, plain := range map[string]string{
		"postgres://u:${file:db}@h/d":                               "postgres://u:a%20b%40%7D%2F@h/d",
		"postgres://u:${file:${SECRETS}/db}@h/d":                    "postgres://u:a%20b%40%7D%2F@h/d",
		"host=h password='${file:db}' user=u":                       "host=h password='a b@}/' user=u",
		"Driver={MySQL};Server=h;PWD={${file:${SECRETS}/db}};UID=u": "Driver={MySQL};Server=h;PWD={a b@}}/};UID=u",
	} {
		want, _ := database.Parse(plain, ".")
		if got, err := ParseConnection(given, "."); err != nil || got != (Connection{Target: want, Setting: given}) {
			t.Errorf("%s gives %s with the variable %q, %v", given, got.Setting, got.Variable, err)
		}
	}
	if got, err := ParseConnection("postgres://u:${file:db}@h/d", "conf"); err != nil || got.Setting != "postgres://u:${file:"+filepath.Join(dir, "db")+"}@h/d" {
		t.Errorf("for another folder: %s, %v", got.Setting, err)
	}
	for _, path := range []string{"missing", ".", "${TABLEFEED_UNSET}/db"} {
		if _, err := ParseConnection("postgres://u:${file:"+path+"}@h/d", "."); err == nil {
			t.Errorf("%s was accepted", path)
		}
	}
}
