package idoltest

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func send(t *testing.T, url, body string) string {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	reply, _ := io.ReadAll(res.Body)
	return string(reply)
}

func TestOnlyWellFormedRequestsAreQueued(t *testing.T) {
	s, err := Start(Options{Databases: []string{"News"}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const (
		add, replace = "/DREADDDATA?DREDbName=News&KillDuplicates=REFERENCE", "/DREREPLACE?DatabaseMatch=News"
		open, end    = "#DREREFERENCE 1\n", "\n#DREENDDATANOOP\n\n"
		good         = open + "#DREENDDOC\n"
	)
	for name, r := range map[string][2]string{
		"no end":            {add, good},
		"two ends":          {add, "<DOCUMENT><DREREFERENCE>#DREENDDATA</DREREFERENCE></DOCUMENT>" + end},
		"open document":     {add, open + end},
		"directive in text": {add, open + "#DRECONTENT\na #dreenddoc\n#DREENDDOC\n" + end},
		"closed field":      {add, open + "#DREFIELD a=\"1\"\n2\"\n#DREENDDOC\n" + end},
		"other database":    {add, open + "#DREDBNAME Other\n#DREENDDOC\n" + end},
		"bad XML":           {add, "<DOCUMENT><DREREFERENCE>&</DREREFERENCE></DOCUMENT>" + end},
		"duplicates":        {"/DREADDDATA?DREDbName=News", good + end},
		"two lines":         {replace, "#DREDOCREF 1\n#DREFIELDNAME a\n#DREFIELDVALUE 1\n2\n" + end},
		"bare reference":    {replace, "#DREDOCREF a b\n#DREDELETEFIELD a\n" + end},
		"no database":       {"/DREDELETEREF?Docs=1", ""},
		"long list":         {"/DREDELETEREF?DREDbName=News&Docs=1" + strings.Repeat("+1", 4000), ""},
	} {
		if reply := send(t, s.URL+r[0], r[1]); strings.Contains(reply, "INDEXID") {
			t.Errorf("%s: accepted", name)
		}
	}
	if reply := send(t, s.URL+add, good+end); reply != "INDEXID=1\n" || len(s.Documents("News")) > 0 || s.Err() == nil {
		t.Fatalf("reply %q, documents %v, rejected %v", reply, s.Documents("News"), s.Err())
	}
	if reply := send(t, s.ACIURL+"/action=IndexerGetStatus&index=1", ""); !strings.Contains(reply, "<status>-1<") || len(s.Documents("News")) != 1 {
		t.Errorf("reply %q, documents %v", reply, s.Documents("News"))
	}
}
