package template

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

func TestValuesInPipelines(t *testing.T) {
	local := time.Local
	time.Local = time.FixedZone("far", 11*3600)
	t.Cleanup(func() { time.Local = local })

	for _, c := range [][2]string{
		{`{{range list .none .blank .zero .free .no}}{{if .}}T{{else}}F{{end}}{{end}}`, "FFFFF"},
		{`{{range list .small .long .yes .at .tags .blob}}{{if .}}T{{else}}F{{end}}{{end}}`, "TTTTTT"},
		{`{{not .free}} {{or .free .small}} {{and .id .free}} {{default 1 .free}} {{coalesce .none .long}}`, "true 2.50 0.00 1 123456789012345678901234567890"},
		{`{{ternary "y" "n" .zero}}{{ternary "y" "n" .none}}{{ternary "y" "n" .id}}`, "nny"},
		{`{{eq .id 7}} {{eq .id 7.0}} {{eq .small 2.5}} {{eq .id "7"}} {{eq .id 1 2}} {{eq .title 1}} {{eq .zero false}}`, "true true true true false false true"},
		{`{{lt .small 3}} {{gt .long .price}} {{ge .id 7.5}} {{lt "a" "b"}} {{eq .info.n 9007199254740992}}`, "true true false true false"},
		{`{{eq .none nil}} {{eq .none ""}} {{eq .none 0}} {{ne .none "a"}} {{lt .none 1}} {{eq .zero ""}}`, "true true false true false false"},
		{`{{gt .at "2024-01-01"}} {{lt .day .wall}} {{lt .at now}}`, "true true true"},
		{`{{printf "%d|%05d|%s|%v|%x|%.1f" .long .id .id .free 255 .id}}`, "123456789012345678901234567890|00007|7|0.00|ff|7.0"},
		{`{{printf "%.2f|%07.1f|%-5.0f|%+.1f|%d%%" .price .small .small .small .small}}`, "12345678901234567890.02|00002.5|3    |+2.5|2%"},
		{`{{printf "%s|%d|%v|%v|%s" .none .none .tags .at "100%!"}}`, `||["a,b",null,"c"]|2024-01-01T23:30:00.5Z|100%!`},
		{`{{printf "%d * %d" .id 2}}`, "7 * 2"},
		{`{{add .long 1}} {{mul .small 3}} {{sub .price 0.015}} {{div .id 2}} {{divf .id 2}} {{div .small 2}} {{add .none 1}}`, "123456789012345678901234567891 7.5 12345678901234567890 3 3.5 1.25 1"},
		{`{{round .price 2}} {{round 1.26 1 0.7}} {{ceil .small}} {{int .small}} {{max .id .small}} {{mod .id 4}}`, "12345678901234567890.02 1.2 3 2 7 3"},
		{`{{date "2006-01-02 15:04" .at}}|{{date "15:04" .wall}}|{{.day | date "2 Jan 06"}}|{{date "2006" .none}}|{{date "15" 3600}}`, "2024-01-01 23:30|02:30|21 Mar 79||01"},
		{`{{dateInZone "02 15:04" .at "Asia/Tokyo"}}|{{dateModify "1h" .at}}|{{unixEpoch .at}}|{{toDate "2.1.2006" "3.4.2020"}}`, "02 08:30|2024-01-02T00:30:00.5Z|1704151800|2020-04-03T00:00:00Z"},
		{`{{.at.Format "Jan 2"}}|{{.day.Year}}|{{.at.Month}}|{{.at.Unix}}|{{.none.Format "06"}}|{{htmlDate "2020-05-06 07:08:09"}}|{{.at.Local.Hour}}`, "Jan 1|1979|January|1704151800||2020-05-06|23"},
		{`{{.info.z}}|{{.info.a.b.c}}|{{.info.nothing}}|{{.none.x}}|{{index .tags 2}}|{{index .tags 9}}|{{dig "a" "b" "d" .info}}`, "1.10||||c||d"},
		{`{{range $k, $v := .info}}{{$k}}={{$v}};{{end}}{{range .none}}x{{else}}none{{end}}`, `a={"b":null};n=9007199254740993;z=1.10;none`},
		{`{{join "+" .tags}}|{{len .tags}}|{{len .none}}|{{first .none}}|{{has "c" .tags}}|{{keys .info}}|{{uniq (list 1 1 2)}}|{{without .tags "c" nil}}`, `a,b+c|3|0||true|["a","n","z"]|[1,2]|["a,b"]`},
		{`{{trunc 6 .title}}|{{trunc -2 "aéé"}}|{{substr 1 2 "aéb"}}|{{abbrev 5 "éééééé"}}|{{nospace "é à"}}|{{initials "Él Ño"}}|{{slice "aéb" 1}}|{{len "é"}}`, `Tea "Ü|éé|é|éé...|éà|ÉÑ|éb|1`},
		{`{{upper .id}}|{{upper .none}}|{{repeat .id "x"}}|{{b64dec "w6k="}}|{{b64enc .bad}}|{{print .id .none "a" 1 2}}|{{cat .none .free}}`, "7||xxxxxxx|é|Y2Fm6Q==|7a1 2|0.00"},
		{`{{$d := dict "a" .free}}{{$_ := set $d "b" .id}}{{merge (dict) $d}}|{{deepCopy $d}}`, `{"a":0.00,"b":7}|{"a":0.00,"b":7}`},
		{`{{$_ := set . "id" 8}}{{.id}}`, "8"},
		{`{{pick . "id" "none"}}|{{range splitList "," "a,b"}}{{if eq . "b"}}{{break}}{{end}}{{.}}{{end}}|{{range 2}}{{.}}{{end}}`, `{"id":7,"none":null}|a|01`},
		{`{{if .bad}}unprinted{{end}} {{"<!--id-->"}}`, "unprinted <!--id-->"},
	} {
		got := render(t, "#DRETITLE "+c[0], document.Add, product())
		if title := gjson.GetBytes(got.Fields, "DRETITLE").Str; title != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], title, c[1])
		}
	}
}

func TestNoHelperPrintsNil(t *testing.T) {
	row, rendered := product(), 0
	for name, function := range helpers() {
		if strings.HasPrefix(name, "gen") || isOneOf(name, "bcrypt htpasswd derivePassword typeOf fail") {
			continue
		}
		s := signatureOf(function)
		for _, arg := range []string{" .none", " .tags", " .info"} {
			source := "#DRETITLE {{" + name + strings.Repeat(arg, s.NumIn()-s.hidden) + "}}"
			got, _, err := mustBuild(t, source, row, Options{}).Render(nil, document.Add, row)
			if err == nil {
				rendered++
			}
			if strings.Contains(string(got.Fields), "<nil>") || strings.Contains(string(got.Fields), "<no value>") {
				t.Errorf("%s gave %s", source, got.Fields)
			}
		}
	}
	if rendered < 300 {
		t.Errorf("only %d calls gave a document", rendered)
	}
}

func TestRowErrorsKeepTheReferenceAndTheBuffer(t *testing.T) {
	for _, c := range [][2]string{
		{`{{.bad}}`, `column "bad" is not valid UTF-8`},
		{`{{upper .bad}}`, `column "bad" is not valid UTF-8`},
		{`{{toJson (list .bad)}}`, `column "bad" is not valid UTF-8`},
		{`{{b64dec .blob}}`, "a helper gave text that is not valid UTF-8"},
		{`{{add .title 1}}`, `t:2:12: at <add .title 1>: error calling add: "Tea \"Ü\" <1>" is not a number`},
		{`{{div 1 .zero}}`, "division by zero"},
		{`{{date "06" .title}}`, "is not a time"},
		{`{{dateInZone "06" .at "Local"}}`, "is not a time zone"},
		{`{{lt .title 1}}`, "cannot be put in order"},
		{`{{printf "%s %s" .id}}`, "does not fit"},
		{`{{range .stored}}{{end}}`, "use fromJson"},
		{`{{if .yes}}{{fail "not for sale"}}{{end}}`, "not for sale"},
		{"{{range .tags}}\n#DREENDDOC{{end}}", "second document"},
	} {
		r := mustBuild(t, "#DREREFERENCE p{{.id}}\n#DRETITLE "+c[0], product(), Options{})
		got, buf, err := r.Render([]byte("kept"), document.Add, product())
		wantError(t, err, c[1])
		if got.Reference != "p7" || got.Fields != nil || string(buf) != "kept" {
			t.Errorf("%s gave %+v and %q", c[0], got, buf)
		}
	}
}
