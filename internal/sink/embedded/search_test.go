package embedded

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/tablefeed/tablefeed/document"
	"github.com/tablefeed/tablefeed/internal/config"
	"github.com/tablefeed/tablefeed/internal/sink/sinktest"
)

func hits(t testing.TB, c Config, words string, limit int) (list []Hit) {
	t.Helper()
	for hit, err := range Search(t.Context(), c, words, limit) {
		must(t, err)
		list = append(list, hit)
	}
	return list
}

func searchError(t testing.TB, c Config, words string) error {
	for _, err := range Search(t.Context(), c, words, 0) {
		if err != nil {
			return err
		}
	}
	return nil
}

func references(list []Hit) (found []string) {
	for _, hit := range list {
		found = append(found, hit.Reference)
	}
	return found
}

func wantFound(t testing.TB, c Config, words string, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(references(hits(t, c, words, 0)))); !slices.Equal(got, want) {
		t.Errorf("search %q found %q, want %q", words, got, want)
	}
}

func shop(t testing.TB) Config {
	c := fresh(t)
	sinktest.Apply(t, open(t, c),
		sinktest.Add("cafe", `{"name":"Café Crème","price":12.5,"organic":true,"gone":null}`),
		sinktest.Add("shoe", `{"name":"red running shoe","tags":["sale",{"deep" : {"er":"hidden\nline"}}]}`),
		sinktest.Add("sock", `{"name":"running sock, red AND blue","note":"O'Brien's e-mail: 27\" wide"}`),
		sinktest.Add("tokyo", `{"name":"東京都のコーヒーshop","ko":"서울에서","th":"ภาษาไทย","mood":"🥰lovely"}`),
		sinktest.Add("kyoto", `{"name":"京都と東北","ru":"МОСКВА","nfd":"re\u0301sume\u0301"}`),
	)
	return c
}

func TestWordsStayText(t *testing.T) {
	c := shop(t)
	for words, want := range map[string]string{
		"cafe CREME": "cafe", "café": "cafe", "résumé": "kyoto", "москва": "kyoto", "12.5": "cafe", "true": "cafe",
		"hidden": "shoe", "line": "shoe", "sale": "shoe", "name": "", "deep": "", "null": "",
		"red running": "shoe sock", `"red running"`: "shoe", `"running red"`: "", `"red running`: "shoe sock",
		"run*": "shoe sock", "run": "", `"red run"*`: "shoe", `"red run*"`: "shoe",
		"red AND": "sock", "red OR cafe": "", "NOT red": "", "NEAR(red": "", "red - shoe": "shoe", "-shoe": "shoe",
		"O'Brien's": "sock", "e-mail:": "sock", `27" wide`: "sock", "text:red": "", "^shoe": "shoe", "(shoe)": "shoe",
		`"`: "", `""`: "", "*": "", "-": "", "\x00": "", "\xff": "", "shoe *": "shoe",
		"東京": "tokyo", "京都": "kyoto tokyo", "コーヒー": "tokyo", "shop": "tokyo", "서울": "tokyo", "ไทย": "tokyo", "lovely": "tokyo",
		" ": "cafe kyoto shoe sock tokyo",
	} {
		wantFound(t, c, words, strings.Fields(want)...)
	}
	wantError(t, searchError(t, c, strings.Repeat("a ", maxQuery)), "fewer words")
	wantFound(t, c, strings.Repeat("z ", maxQuery/2))
}

func FuzzSearch(f *testing.F) {
	for _, words := range []string{"red", `"red run"*`, `a"b OR (`, "東京*", "\x01\x00", `""* *`} {
		f.Add(words)
	}
	c := shop(f)
	f.Fuzz(func(t *testing.T, words string) {
		for _, hit := range hits(t, c, words[:min(len(words), maxQuery)], 0) {
			for _, span := range hit.Snippet {
				if !utf8.ValidString(span.Text) || strings.ContainsFunc(span.Text, unicode.IsControl) {
					t.Errorf("span %q", span.Text)
				}
			}
		}
	})
}

func TestOrderAndLimit(t *testing.T) {
	c := fresh(t)
	sinktest.Apply(t, open(t, c),
		sinktest.Add("b", `{"t":"tea and a great many other things to eat and drink"}`),
		sinktest.Add("c", `{"t":"tea tea tea"}`), sinktest.Add("a", `{"t":"tea and cake"}`), sinktest.Add("B", `{"t":"cake"}`))
	for _, tc := range []struct {
		words string
		limit int
		want  string
	}{{"tea", 0, "c a b"}, {"tea", 2, "c a"}, {"", 0, "B a b c"}, {"", 1, "B"}} {
		if got := strings.Join(references(hits(t, c, tc.words, tc.limit)), " "); got != tc.want {
			t.Errorf("search %q, limit %d: %s, want %s", tc.words, tc.limit, got, tc.want)
		}
	}
}

func TestSnippets(t *testing.T) {
	filler := strings.Repeat("filler ", 100)
	for _, tc := range []struct{ text, words, want string }{
		{"Café crème", "creme", "Café [crème]"},
		{"red running shoe", `"red run"* shoe`, "[red running] [shoe]"},
		{"東京都のコーヒー", "京都", "東[京都]のコーヒー"},
		{"\x01forged\x02 \x1b]0;real\x03", "real", " forged   ]0;[real]"},
		{filler + "needle " + filler, "needle", "… " + filler[:49] + "[needle] " + filler[:126] + "…"},
		{strings.Repeat(filler, 40) + "needle", "- needle", "… " + filler[:49] + "[needle]"},
		{strings.Repeat("x", pieceSize-2) + " two words", `"two words"`, "…"},
		{strings.Repeat("x", 500) + "-needle-" + strings.Repeat("é", 500), "needle", "…[needle]…"},
	} {
		c := fresh(t)
		sinktest.Apply(t, open(t, c), sinktest.Add("1", `{"t":`+string(document.AppendQuoted(nil, tc.text))+`}`))
		var got string
		for _, span := range hits(t, c, tc.words, 0)[0].Snippet {
			if span.Match {
				span.Text = "[" + span.Text + "]"
			}
			got += span.Text
		}
		if got != tc.want {
			t.Errorf("snippet %q, want %q", got, tc.want)
		}
	}
}

// Ids are reused within a transaction and across them, and the words must follow.
func TestWordsFollowTheDocuments(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	random := rand.New(rand.NewPCG(4, 5))
	documents := map[string]string{}
	for range 40 {
		var changes []document.Change
		for range random.IntN(12) {
			reference := fmt.Sprint(random.IntN(5))
			fields := fmt.Sprintf(`{"f%d":"w%d"}`, random.IntN(2), random.IntN(3))
			changes = append(changes, []document.Change{
				sinktest.Add(reference, fields), sinktest.Update(reference, fields), sinktest.Remove(reference),
			}[random.IntN(3)])
		}
		sinktest.Apply(t, s, changes...)
		sinktest.Replay(documents, changes...)
		for _, word := range []string{"w0", "w1", "w2"} {
			var want []string
			for reference, fields := range documents {
				if strings.Contains(fields, word) {
					want = append(want, reference)
				}
			}
			wantFound(t, c, word, slices.Sorted(slices.Values(want))...)
		}
	}
	var entries int
	must(t, s.db.QueryRowContext(t.Context(), `SELECT count(*) FROM words`).Scan(&entries))
	if entries != len(documents) {
		t.Errorf("%d entries for %d documents", entries, len(documents))
	}
}

func TestSearchDoesNotHoldUpTheWriter(t *testing.T) {
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, sinktest.Add("1", `{}`), sinktest.Add("2", `{}`))
	var found []string
	for hit, err := range Search(t.Context(), c, "", 0) {
		must(t, err)
		found = append(found, hit.Reference)
		sinktest.Apply(t, s, sinktest.Remove("2"))
	}
	if !slices.Equal(found, []string{"1", "2"}) {
		t.Errorf("listed %q, want the state when the listing began", found)
	}
}

func TestAnotherProcessDuringAWrite(t *testing.T) {
	const variable = "TABLEFEED_TEST_INDEX"
	if path := os.Getenv(variable); path != "" {
		c := Config{Path: config.Path(path)}
		wantFound(t, c, "confirmed", "1")
		must(t, Check(t.Context(), c))
		_, err := Open(c)
		wantError(t, err, "in use by another")
		return
	}
	c := fresh(t)
	s := open(t, c)
	sinktest.Apply(t, s, sinktest.Add("1", `{"a":"confirmed"}`))
	tx, err := s.db.BeginTx(t.Context(), nil)
	must(t, err)
	defer tx.Rollback()
	must(t, inBatch(t.Context(), tx, live, func(b *batch) error { return b.store(t.Context(), sinktest.Remove("1")) }))

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+string(c.Path))
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v: %s", err, output)
	}
}
