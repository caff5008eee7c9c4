package config

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func asUTF16(t *testing.T, text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(pattern, with string) string {
		return regexp.MustCompile("(?m)"+pattern).ReplaceAllString(full, with)
	}
	windows := strings.ReplaceAll(full, "\n", "\r\n")
	dir := t.TempDir()
	want := mustLoad(t, dir, full)
	for name, text := range map[string]string{
		"byte order mark":     "\ufeff" + full,
		"CRLF":                windows,
		"CR":                  strings.ReplaceAll(full, "\n", "\r"),
		"UTF-16 LE":           asUTF16(t, windows, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":           asUTF16(t, full, unicode.BigEndian, unicode.UseBOM),
		"no last line end":    strings.TrimSpace(full),
		"indent":              replace(`^`, "    "),
		"tabs":                replace(`^`, "\t"),
		"indented keys":       replace(`^\w`, "  $0"),
		"trailing blanks":     replace(`$`, " \t"),
		"spaces round =":      replace(`^(\w+)=`, "$1 = "),
		"non-breaking spaces": strings.ReplaceAll(replace(`^(\w+)=`, "\u200b $1\u00a0=\u00a0"), "  ", "\u00a0\u00a0"),
		"spaces in headers":   replace(`^\[(.*)\]$`, "[ $1 ] ; note"),
		"upper-case keys":     regexp.MustCompile(`(?m)^\w+=`).ReplaceAllStringFunc(full, strings.ToUpper),
		"other letter case": strings.NewReplacer("[FetchTasks]", "[fetchtasks]", "[Connector]", "[CONNECTOR]",
			"=Orders", "=ORDERS", "=Catalog", "=catalog", "=add", "=Add", "=server", "=Server").Replace(full),
		"comments":      replace(`^\[`, "// SQL=\"\"\"\n  # b=c\n;\n["),
		"quoted values": replace(`^(\w+)=([^"\n]*)$`, `$1="$2"`),
		"quoted items":  strings.Replace(full, "Shop, id", `"Shop", "id",`, 1),
		"triple quotes": replace(`^(\w+)=([^"\n].*)$`, "$1=\"\"\"\n  $2\n\"\"\""),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustLoad(t, dir, text), compareSchedules); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestUnreadableEncodings(t *testing.T) {
	marked := asUTF16(t, minimal, unicode.LittleEndian, unicode.UseBOM)
	for text, want := range map[string]string{
		minimal + "Group=caf\xe9":            "line 9 of",
		"\ufeff" + minimal + "Group=caf\xe9": "is not UTF-8",
		marked[2:]:                           "UTF-16 without a byte order mark",
		marked[:len(marked)-1]:               "damaged UTF-16",
	} {
		if c, err := loadIn(t, t.TempDir(), text); c != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
