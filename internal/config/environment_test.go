package config

import (
	"strings"
	"testing"
)

func TestSecretsFromFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	folder(dir).put(t, map[string]string{
		"db": "p@ss/${HOME} \n", "user": "feed\r\n", "two": "a\nb\n\n",
		"big": strings.Repeat("hunter2", 10_000), "binary": "hunter2\xff",
	})
	for written, want := range map[string]string{
		"${file:db}":                          "p@ss/${HOME} ",
		"${file:" + dir + "/user}":            "feed",
		"${file:${CREDENTIALS_DIRECTORY}/db}": "p@ss/${HOME} ",
		"${file:two}":                         "a\nb\n",
		"$${file:db}":                         "${file:db}",
		"postgres://${file:./user}:${file:./db}@h/${file:user}": "postgres://feed:p%40ss%2F%24%7BHOME%7D%20@h/feed",
	} {
		if got, err := Expand(written, dir); got != want || err != nil {
			t.Errorf("%s: got %q, %v", written, got, err)
		}
	}
	for written, want := range map[string]string{
		"${file:none}": "put the secret there", "${file:.}": "not a file", "${file:big}": "64KiB", "${file:binary}": "not UTF-8",
		"${file:}": "${file:PATH}", "${file:db": "${file:PATH}", "${file:${UNSET_FOLDER}/db}": "no UNSET_FOLDER", "${file:${file:db}}": "${file:PATH}",
	} {
		if _, err := Expand(written, dir); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", written, err)
		}
	}
}

func TestNoProblemQuotesASecretFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "secret", "hunter2")
	for _, key := range []string{"BatchSize", "Schedule", "Sink", "SubTables", "IngestActions"} {
		if _, err := loadIn(t, dir, minimal+key+"=${file:secret}\n"); err == nil || !strings.Contains(err.Error(), "${file:secret}") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
