package meilisearch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tablefeed/tablefeed/document"
)

const (
	// idField is the primary key. Its name leaves id to the user.
	idField = "_id"
	// referenceField is in the documents whose id is not their reference.
	referenceField = "_reference"
	hashPrefix     = "sha256_"
	// maxID is the limit of the servers that have one.
	maxID = 511

	primaryKeyRemedy = "tablefeed needs the primary key " + idField + ", so name a new Index, or delete this one and run backfill"
)

// routes follow /documents/ in the server's paths, where they hide a document with that id.
var routes = []string{"delete", "delete-batch", "edit", "fetch"}

// idOf returns the reference itself if the server takes it, gives it back, and it
// cannot be mistaken for the hash of another.
func idOf(reference string) string {
	if len(reference) <= maxID && !strings.ContainsFunc(reference, notInID) && !strings.HasPrefix(reference, hashPrefix) && !slices.Contains(routes, reference) {
		return reference
	}
	sum := sha256.Sum256([]byte(reference))
	return hashPrefix + hex.EncodeToString(sum[:])
}

func notInID(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// reservedField returns the name of a field that would clash with ours, if any.
func reservedField(fields []byte) string {
	if !bytes.Contains(fields, []byte(`"_`)) && !bytes.Contains(fields, []byte(`"\u005`)) {
		return ""
	}
	for _, name := range []string{idField, referenceField} {
		if gjson.GetBytes(fields, name).Exists() {
			return name
		}
	}
	return ""
}

// appendDocument puts our fields last, since by default a match in an earlier
// field ranks higher.
func appendDocument(out []byte, reference string, fields []byte) []byte {
	fields = bytes.TrimSpace(fields)
	members := bytes.TrimSpace(fields[1 : len(fields)-1])
	if out = append(append(out, '{'), members...); len(members) > 0 {
		out = append(out, ',')
	}
	id := idOf(reference)
	out = appendID(append(out, `"`+idField+`":`...), id)
	if id != reference {
		out = document.AppendQuoted(append(out, `,"`+referenceField+`":`...), reference)
	}
	return append(out, '}')
}

func appendID(out []byte, id string) []byte {
	return append(append(append(out, '"'), id...), '"')
}

// split undoes appendDocument, and appends the fields to out.
func split(out []byte, stored gjson.Result) (reference string, fields []byte) {
	var id string
	out = append(out, '{')
	start := len(out)
	stored.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case idField:
			id = value.String()
		case referenceField:
			reference = value.Str
		default:
			if len(out) > start {
				out = append(out, ',')
			}
			out = append(append(append(out, key.Raw...), ':'), value.Raw...)
		}
		return true
	})
	if reference == "" {
		reference = id
	}
	return strings.Clone(reference), append(out, '}')
}
