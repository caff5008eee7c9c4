package document

// A Patch updates the documents that a search by key finds, and creates none.
type Patch struct {
	// Match is what a document must have, all of it. It is never empty. Values are
	// scalars, and equal if their texts are, so that 42 finds "42" but not "042".
	// A field that is an array matches if one of its elements does.
	Match []Field
	// Set is written to each matching document, and Refresh only where it has the field.
	Set, Refresh []Field
}

// A Field is a top-level member of a document.
type Field struct {
	Name  string
	Value []byte // valid JSON, on one line
}
